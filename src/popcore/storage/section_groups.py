"""The groups of sections that only some features and calls read, by their full names."""

from popcore.storage.schema import (
    PILOTS_SUFFIX,
    RAW_SUFFIX,
    SLOTS_SUFFIX,
    CountSections,
    LsaSections,
    NgramSections,
    UserSections,
)


def _list_sections(prefix: str, *names: str, tables: tuple[str, ...] = ()) -> tuple[str, ...]:
    table_names = [table + suffix for table in tables for suffix in (PILOTS_SUFFIX, SLOTS_SUFFIX)]
    return tuple(f"{prefix}/{name}" for name in (*names, *table_names))


def _list_ngram_sections(prefix: str, *names: str) -> tuple[str, ...]:
    return _list_sections(
        prefix,
        NgramSections.SYMBOL_ROWS,
        NgramSections.CLASS_ROWS,
        NgramSections.INITIAL_BACKOFFS,
        *names,
        tables=(*NgramSections.NGRAM_TABLES, NgramSections.ARC_TABLE),
    )


NGRAM_GROUP = (
    *_list_ngram_sections(NgramSections.PREFIX),
    *_list_ngram_sections(UserSections.PREFIX, UserSections.KEY_SHARES),
)
VOCABULARY_GROUP = _list_sections(CountSections.PREFIX, CountSections.VOCABULARY)
LSA_GROUP = _list_sections(LsaSections.PREFIX, LsaSections.VECTORS, LsaSections.SCALES)
MERGE_GROUP = (
    *_list_sections(CountSections.PREFIX, CountSections.OUT_DEGREES, CountSections.DEPENDENTS),
    *_list_sections(NgramSections.PREFIX, *NgramSections.RAW_COUNTS),
)

DEFERRABLE_SECTIONS = frozenset(NGRAM_GROUP + VOCABULARY_GROUP + LSA_GROUP + MERGE_GROUP)


def is_deferrable(name: str) -> bool:
    """Return whether `name` need not be verified on opening, when `popularity` is prepared."""
    return name in DEFERRABLE_SECTIONS or name.endswith(RAW_SUFFIX)
