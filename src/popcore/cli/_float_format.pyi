import numpy as np
from numpy.typing import NDArray

def format_table(columns: NDArray[np.float64], is_integer: bytes) -> str: ...
