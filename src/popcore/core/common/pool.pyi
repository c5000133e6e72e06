from collections.abc import Callable
from typing import final

@final
class WorkspacePool:
    def __init__(self, create_workspace: Callable[[], object]) -> None: ...
