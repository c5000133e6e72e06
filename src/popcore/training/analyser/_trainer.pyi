import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.classifier import LinearClassifier

class ClassifierTrainer:
    def __init__(self, untrained: LinearClassifier, learning_rate: float) -> None: ...
    def fit_examples(
        self,
        contexts: NDArray[np.uint64],
        allowed_masks: NDArray[np.uint8],
        correct_masks: NDArray[np.uint8],
    ) -> None: ...
    def fit_tree(
        self,
        feature_bits: NDArray[np.uint32],
        heads: NDArray[np.int32],
        percolation_masks: tuple[int, int],
        explore: bool,
    ) -> None: ...
    def quantize_weights(self) -> LinearClassifier: ...
