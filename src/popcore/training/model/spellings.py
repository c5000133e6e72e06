"""Counts the properties of words' spellings that `fluency` scores and symbols omit."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import astuple

from popcore.analysers.parse import AnalysedBatch
from popcore.core.analysis.lexicon import SpellingField
from popcore.core.scoring.bindings import OOV_WORD_RATIO
from popcore.storage.schema import SpellingCounts


def count_spellings(parse: AnalysedBatch) -> SpellingCounts:
    """Return the counts for the keyed words of `parse`."""
    spellings = parse.words["spelling"] * (parse.words["key"] != 0)
    foreign_indices = np.flatnonzero(spellings & SpellingField.IS_FOREIGN.value)
    balances = OOV_WORD_RATIO * np.diff(np.searchsorted(foreign_indices, parse.offsets))
    balances -= np.diff(parse.offsets)
    return SpellingCounts(
        unattested_count=int(np.count_nonzero(spellings & SpellingField.IS_UNATTESTED.value)),
        foreign_count=len(foreign_indices),
        foreign_balance=int(np.maximum(balances, 0).sum()),
    )


def sum_spelling_counts(counts: Iterable[SpellingCounts]) -> SpellingCounts:
    return SpellingCounts(*map(sum, zip(*map(astuple, counts), strict=True)))
