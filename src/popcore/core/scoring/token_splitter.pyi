from typing import final

@final
class TokenSplitter: ...
