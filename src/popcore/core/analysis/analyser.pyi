from collections.abc import Callable
from typing import final

from popcore.core.analysis.lexicon import Lexicon
from popcore.core.analysis.parser import TransitionModel
from popcore.core.analysis.scanner import CharClassTable
from popcore.core.common.mapping_guard import MappingGuard

MAX_TEXT_LENGTH: int
STATE_BYTES: int

@final
class AnalysisWorkspace: ...

@final
class AnalyserKernel:
    def __init__(
        self,
        char_table: CharClassTable,
        lexicon: Lexicon,
        parser: TransitionModel,
        normalize_for_scoring: Callable[[str], str],
        guard: MappingGuard | None = ...,
    ) -> None: ...

def check_text(text: object, index: int = ...) -> int: ...
def check_texts(texts: tuple[object, ...], first_index: int = ...) -> int: ...
