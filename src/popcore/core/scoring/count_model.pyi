import numpy as np
from numpy.typing import NDArray

from popcore.core.common.hash_table import HashTable
from popcore.core.common.mapping_guard import MappingGuard
from popcore.core.scoring.feature_set import FeatureSet
from popcore.core.scoring.ngram_model import NgramModel
from popcore.scoring.batch import Batch

class ScoringWorkspace: ...

class CountModel:
    def __init__(
        self,
        *,
        keys: HashTable,
        pairs: HashTable,
        count_class_ids: NDArray[np.uint32],
        count_classes: NDArray[np.uint64],
        pair_counts: NDArray[np.uint64],
        total: int,
        ngram_model: NgramModel | None = ...,
        means: tuple[float, float, float] = ...,
        guard: MappingGuard | None = ...,
        user_pairs: HashTable | None = ...,
    ) -> None: ...
    def score(self, batch: Batch, features: FeatureSet) -> NDArray[np.float64]: ...
