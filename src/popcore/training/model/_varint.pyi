import numpy as np
from numpy.typing import NDArray

def encode(
    first: NDArray[np.uint32],
    second: NDArray[np.uint32],
    third: NDArray[np.uint32],
    counts: NDArray[np.uint64],
) -> NDArray[np.uint8]: ...
def decode(data: NDArray[np.uint8]) -> tuple[NDArray[np.uint32], NDArray[np.uint64]]: ...
