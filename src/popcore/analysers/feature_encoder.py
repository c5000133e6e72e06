"""Encoding of a word's tag, suffix class, suffix and lemma as packed feature bits."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, takewhile
from operator import eq
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.lexicon import SpellingField
from popcore.core.analysis.scanner import BoundaryFlag
from popcore.core.analysis.word_features import WORD_FEATURE_FIELDS
from popcore.languages.base import Language, WordAnalysis, get_base_tag
from popcore.storage.schema import FeatureInventory

_SHIFTS = dict(
    zip(WORD_FEATURE_FIELDS, accumulate(WORD_FEATURE_FIELDS.values(), initial=0), strict=False)
)
_UNKNOWN_SUFFIX_ID = 1


def _get_first_id(field: str) -> int:
    """Return the id of the first value of `field`. Id 0 means that the field is unset."""
    return _UNKNOWN_SUFFIX_ID + 1 if field == "ending" else 1


def get_field_mask(fields: Iterable[str]) -> int:
    """Return the mask of `fields` in a word's feature bits."""
    return sum((2 ** WORD_FEATURE_FIELDS[field] - 1) << _SHIFTS[field] for field in fields)


def get_field_capacity(field: str) -> int:
    """Return the number of distinct values that `field` can encode."""
    return int(2 ** WORD_FEATURE_FIELDS[field]) - _get_first_id(field)


class FeatureEncoder:
    """Packs a word's analysis into the feature bits that the classifiers read.

    Attributes:
        names: The values of the fields "tag", "role", "ending" and "stem", in order of id.
    """

    def __init__(self, names: Mapping[str, Sequence[str]]) -> None:
        self.names = {field: list(values) for field, values in names.items()}
        self._bits = {
            field: {
                value: value_id << _SHIFTS[field]
                for value_id, value in enumerate(values, _get_first_id(field))
            }
            for field, values in names.items()
        }

    @staticmethod
    def from_inventory(inventory: FeatureInventory) -> "FeatureEncoder":
        """Create the encoder for a stored `inventory`, whose stored keys are the field names."""
        return FeatureEncoder(msgspec.to_builtins(inventory))

    def encode_lemma(self, key: str | None) -> int:
        """Return the lemma field for `key`; 0 unless it is one of the most frequent keys."""
        return self._bits["stem"].get(key or "", 0)

    def encode_tag(self, tag: str) -> int:
        """Return the tag field for `tag`, or else for its base tag; 0 if both are unknown."""
        tag_bits = self._bits["tag"]
        return tag_bits.get(tag) or tag_bits.get(get_base_tag(tag), 0)

    def _encode_suffix(self, suffix: Sequence[str]) -> int:
        """Return the suffix field for `suffix`, backing off to its last morpheme."""
        suffix_bits = self._bits["ending"]
        return suffix_bits.get(" ".join(suffix)) or suffix_bits.get(
            " ".join(suffix[-1:]), _UNKNOWN_SUFFIX_ID << _SHIFTS["ending"]
        )

    def encode_morphology(self, tag: str, suffix_class: str, suffix: Sequence[str]) -> int:
        """Return all fields except the lemma. Never 0, which the kernels reserve for no word."""
        return (
            self.encode_tag(tag)
            | self._bits["role"].get(suffix_class, 0)
            | self._encode_suffix(suffix)
        )

    def encode_word(self, word: WordAnalysis) -> int:
        """Return the feature bits of `word`, without its boundary flags."""
        return self.encode_morphology(word.tag, word.suffix_class, word.suffix) | self.encode_lemma(
            word.key
        )


class HashedFeatureEncoder(FeatureEncoder):
    """The encoder for annotated input to a model with no compiled analyser: it hashes suffixes.

    Such a model stores no inventory, so its tag ids must never change. It has base tags only.
    """

    def __init__(self, language: Language) -> None:
        tags = [tag for tag in language.tags if tag == get_base_tag(tag)]
        super().__init__({"tag": tags, "role": language.suffix_classes, "ending": (), "stem": ()})

    def _encode_suffix(self, suffix: Sequence[str]) -> int:
        bucket = crc32(" ".join(suffix).encode(errors="replace")) % get_field_capacity("ending")
        return (_get_first_id("ending") + bucket) << _SHIFTS["ending"]


def encode_boundary_flags(flags: Sequence[int]) -> NDArray[np.uint32]:
    """Shift each word's boundary `flags` to their field in the feature bits."""
    return np.array(flags, np.uint32) << np.uint32(_SHIFTS["marks"])


def get_surface_suffix(form: str, key: str | None) -> str:
    """Return the lower-case `form` without its longest common prefix with `key`."""
    prefix_matches = takewhile(bool, map(eq, form, key or ""))
    return form[sum(prefix_matches) :]


def encode_spelling(key: str | None, boundary_flags: int = 0) -> int:
    """Return the `SpellingField` bits of a word that the compiled lexicon has not analysed."""
    is_foreign = bool(boundary_flags & BoundaryFlag.FOREIGN_SCRIPT)
    return (
        min(len(key or ""), SpellingField.KEY_LENGTH_MASK) | SpellingField.IS_FOREIGN * is_foreign
    )
