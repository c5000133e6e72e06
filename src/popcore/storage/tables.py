"""Conversion between sections and the kernels' hash tables and classifiers."""

from popcore.core.analysis.classifier import LinearClassifier
from popcore.core.common.hash_table import HashTable
from popcore.storage.container import Arrays, Sections
from popcore.storage.schema import MASKS_SUFFIX, PILOTS_SUFFIX, ROWS_SUFFIX, SLOTS_SUFFIX


def dump_hash_table(name: str, table: HashTable) -> Arrays:
    """Return the sections that store `table` as `name`."""
    return {name + PILOTS_SUFFIX: table.pilots, name + SLOTS_SUFFIX: table.slots}


def load_hash_table(arrays: Arrays, name: str) -> HashTable:
    """Return the hash table `name`, which borrows its memory from `arrays`."""
    return HashTable(arrays[name + PILOTS_SUFFIX], arrays[name + SLOTS_SUFFIX])


def dump_classifier(name: str, classifier: LinearClassifier) -> Arrays:
    """Return the sections that store `classifier` as `name`."""
    return {name + MASKS_SUFFIX: classifier.masks, name + ROWS_SUFFIX: classifier.rows}


def load_classifier(arrays: Arrays, name: str) -> LinearClassifier:
    """Return the classifier `name`, which borrows its memory from `arrays`."""
    return LinearClassifier(arrays[name + MASKS_SUFFIX], arrays[name + ROWS_SUFFIX])


def add_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return `arrays` with `prefix/` prepended to each name."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def select_prefix(prefix: str, arrays: Arrays) -> Arrays:
    """Return the arrays whose names start with `prefix/`, with that prefix removed."""
    start = f"{prefix}/"
    return Sections(
        (name.removeprefix(start), array)
        for name, array in arrays.items()
        if name.startswith(start)
    )
