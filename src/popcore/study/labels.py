"""Unique labels for the files, models and metrics of a study."""

from collections.abc import Container, Sequence
from pathlib import Path

from popcore.formats.cells import escape_name
from popcore.formats.lines import get_format_suffix


def make_unique(label: str, used_labels: Container[str]) -> str:
    """Return the first of `label`, `label#2`, `label#3`, ... that is not in `used_labels`."""
    unique_label, number = label, 1
    while unique_label in used_labels:
        number += 1
        unique_label = f"{label}#{number}"
    return unique_label


def _get_stem(path: Path) -> str:
    suffix = get_format_suffix(path)
    return path.name[: path.name.lower().rindex(suffix)] if suffix else path.name


def label_paths(paths: Sequence[Path]) -> list[str]:
    """Label each of `paths` by its stem, or by its path if different files share a stem.

    The stem omits the format and compression suffixes. A repeated path is numbered.
    """
    stems = list(map(_get_stem, paths))
    labels: dict[str, None] = {}  # Used as an ordered set.
    for name in stems if len(set(stems)) == len(set(paths)) else map(str, paths):
        labels[make_unique(escape_name(name), labels)] = None
    return list(labels)
