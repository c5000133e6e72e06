from typing import final

@final
class ByteBuffer: ...
