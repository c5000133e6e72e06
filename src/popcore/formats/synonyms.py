"""Readers of synonym sets (synsets) from a WordNet database or a delimited text file."""

from pathlib import Path

from popcore.errors import InputError
from popcore.formats.delimited import detect_delimiter, split_line
from popcore.formats.lines import LineReader

_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_SAMPLE_LINES = 10_000


def _read_wordnet(directory: Path) -> list[list[str]]:
    """Group the lemmas of WordNet's index files by synset.

    An index line starts with the lemma, its part of speech and its synset count, and ends with
    the offsets of those synsets.
    """
    if (directory / "dict").is_dir():
        directory /= "dict"
    paths = [path for pos in _PARTS_OF_SPEECH if (path := directory / f"index.{pos}").exists()]
    if not paths:
        raise InputError(f"{directory} is not a WordNet directory: it has no index.noun")
    synsets: dict[str, list[str]] = {}
    for path in paths:
        source = LineReader(path).set_size_limit()
        for line_number, line in source:
            if not line[:1].strip():  # The lines of the licence header are indented.
                continue
            fields = line.split()
            if len(fields) < 7 or not fields[2].isdecimal():
                raise source.create_error(line_number, "invalid WordNet index entry")
            lemma, pos, synset_count = fields[0].replace("_", " "), fields[1], int(fields[2])
            for offset in fields[-synset_count:]:
                synsets.setdefault(pos + offset, []).append(lemma)
    return list(synsets.values())


def _count_synsets(rows: list[list[str]], delimiter: str) -> tuple[float]:
    """Count the rows with several cells. Spaces count half, since entries may contain them."""
    return (sum(len(row) > 1 for row in rows) * (0.5 if delimiter == " " else 1),)


def _read_delimited_synsets(source: LineReader) -> list[list[str]]:
    lines = [line for line in source.read_lines() if line.strip() and not line.startswith("#")]
    delimiter = detect_delimiter(lines[:_SAMPLE_LINES], _count_synsets, allow_space=True)
    return [list(filter(None, map(str.strip, split_line(line, delimiter)))) for line in lines]


def read_synonyms(path: Path, encoding: str = "utf-8") -> list[list[str]]:
    """Return the synsets in `path` that have at least two words.

    Args:
        path: A WordNet directory, or a text file with one synset per line. The delimiter is the
            tab, semicolon, comma or `|` that splits the most lines, or else a space.
        encoding: The encoding of a text file.

    Raises:
        InputError: If `path` is unreadable or malformed, or contains no such synset.
    """
    if path.is_dir():
        synsets = _read_wordnet(path)
    else:
        synsets = _read_delimited_synsets(LineReader(path, encoding).set_size_limit())
    if not (synsets := [words for words in synsets if len(words) > 1]):
        raise InputError(f"{path} contains no synonyms: expected two or more words per line")
    return synsets
