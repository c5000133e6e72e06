from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.core.scoring.batch_scorer import BatchScorer
from popcore.core.scoring.feature_set import FeatureSet

def compute_scores(
    scorer: BatchScorer, texts: object, features: FeatureSet
) -> NDArray[np.float64] | None: ...
def compute_features(
    scorer: BatchScorer,
    texts: object,
    features: FeatureSet,
    names: tuple[str, ...],
    count_names: frozenset[str],
) -> dict[str, NDArray[Any]] | None: ...
