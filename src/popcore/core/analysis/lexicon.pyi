from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.classifier import LinearClassifier
from popcore.core.common.hash_table import HashTable

MAX_CANDIDATES: int
MAX_FORM_LENGTH: int
MAX_SUFFIX_LENGTH: int
SUFFIX_FIELDS: dict[str, int]
CONTEXT_FIELDS: dict[str, int]

class EntryField(IntEnum):
    INDEX_MASK = ...
    SPLIT = ...
    AMBIGUOUS = ...
    IS_CLITIC = ...

class LexiconTask(IntEnum):
    SUFFIX_SPLIT = ...
    PARTICLE_ATTACHMENT = ...
    DISAMBIGUATION = ...

class RuleFlag(IntEnum):
    HAS_KEY = ...
    IS_ABBREVIATION = ...

class SpellingField(IntEnum):
    KEY_LENGTH_MASK = ...
    IS_FOREIGN = ...
    IS_UNATTESTED = ...

class SegmentPosition(IntEnum):
    LAST = ...
    ANYWHERE = ...

class Lexicon:
    def __init__(
        self,
        *,
        forms: HashTable,
        suffixes: HashTable,
        keys: HashTable,
        frequent_forms: HashTable,
        rules: NDArray[np.uint32],
        append_characters: NDArray[np.uint32],
        candidate_sets: NDArray[np.uint32],
        classifiers: tuple[LinearClassifier, ...],
    ) -> None: ...
