from typing import final

@final
class WordResolver: ...
