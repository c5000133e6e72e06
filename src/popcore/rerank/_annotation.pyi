import numpy as np
from numpy.typing import NDArray

def format_feature_rows(
    names: tuple[str, ...], columns: NDArray[np.float64]
) -> list[dict[str, str]]: ...
