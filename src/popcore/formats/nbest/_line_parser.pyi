from typing import final

import numpy as np
from numpy.typing import NDArray

MAX_MAGNITUDE: float

class LineParser:
    def parse_lines(
        self, data: bytes
    ) -> tuple[bytes, NDArray[np.float64], NDArray[np.int64], NDArray[np.int64]] | None: ...

@final
class MosesLineParser(LineParser):
    def __init__(self, field_count: int, features_index: int, score_index: int) -> None: ...

@final
class JsonLineParser(LineParser):
    def __init__(self, id_name: bytes, text_name: bytes, score_name: bytes) -> None: ...
