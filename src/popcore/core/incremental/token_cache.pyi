from typing import final

@final
class TokenCache: ...
