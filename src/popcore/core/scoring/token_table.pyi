from typing import final

from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.common.hash_table import HashTable

@final
class TokenTable:
    def __init__(self, kernel: AnalyserKernel, keys: HashTable) -> None: ...
    def clear(self) -> None: ...
