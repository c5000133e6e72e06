import numpy as np
from numpy.typing import NDArray

def find_line_ends(data: bytes) -> NDArray[np.int64]: ...
