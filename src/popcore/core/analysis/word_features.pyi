from enum import IntEnum

WORD_FEATURE_FIELDS: dict[str, int]

class ChunkRole(IntEnum):
    HEAD = 1
    MODIFIER = 2
    OPENER = 4
    TRAILER = 8
