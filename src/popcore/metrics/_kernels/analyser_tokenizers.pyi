from popcore.core.analysis.analyser import AnalyserKernel
from popcore.metrics._kernels.tokens import MetricTokenizer

WORD_CLASS_COUNT: int

class KeyTokenizer(MetricTokenizer):
    def __init__(self, kernel: AnalyserKernel) -> None: ...

class MorphemeTokenizer(MetricTokenizer):
    def __init__(self, kernel: AnalyserKernel) -> None: ...

class ChunkTokenizer(MetricTokenizer):
    def __init__(self, kernel: AnalyserKernel, chunk_roles: bytes) -> None: ...
    def get_chunk_flags(self, text: str) -> list[tuple[bool, bool]]: ...
