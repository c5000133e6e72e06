"""Format detection and dispatch: reads any corpus file as a stream of documents."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from popcore.errors import InputError
from popcore.formats import conllu, records
from popcore.formats.conllu import Tree
from popcore.formats.corpus import frequencies, mediawiki, plain, wikiextractor
from popcore.formats.corpus.frequencies import FrequencyList
from popcore.formats.corpus.mediawiki import Wikitext
from popcore.formats.detection import detect_record_format, is_conllu
from popcore.formats.lines import RECORD_LIMIT, LineReader, ProgressCallback, get_format_suffix

FORMATS = ("wikiextractor", "mediawiki", "jsonl", "parquet", "text", "conllu", "frequencies")

_STRUCTURED_SUFFIXES = (".csv", ".tsv", ".xml")  # Never detected as plain text.
_SAMPLE_LINES = 50
_TREE_COST_PER_CHARACTER = 8

Document = str | Wikitext | list[Tree] | FrequencyList


def estimate_document_size(document: Document) -> int:
    """Estimate the memory and processing cost of `document`, in characters of plain text."""
    if isinstance(document, str):
        return len(document)
    if isinstance(document, Wikitext):
        return len(document.text)
    if isinstance(document, FrequencyList):
        return sys.maxsize  # Forces a frequency list into a shard by itself.
    return _TREE_COST_PER_CHARACTER * sum(len(tree.text) for tree in document)


def get_document_text(document: Document) -> str:
    """Return the text of `document`, without markup or annotation."""
    if isinstance(document, str):
        return document
    if isinstance(document, Wikitext):
        return mediawiki.extract_plain_text(document)
    if isinstance(document, FrequencyList):
        return "\n".join(document.words)
    return "\n".join(tree.text for tree in document)


@dataclass
class ReadDiagnostics:
    """Information collected while reading, to report to the user.

    Attributes:
        detected_formats: Descriptions of the formats and units used for ambiguous files.
        skipped_count: The number of invalid records skipped.
        first_skip_message: The error message of the first skipped record.
    """

    detected_formats: set[str] = field(default_factory=set)
    skipped_count: int = 0
    first_skip_message: str = ""

    def record_skip(self, error: InputError) -> None:
        """Count one record that was skipped because of `error`."""
        self.skipped_count += 1
        self.first_skip_message = self.first_skip_message or str(error)

    def add(self, other: "ReadDiagnostics") -> None:
        """Merge `other` into this object."""
        self.detected_formats |= other.detected_formats
        self.skipped_count += other.skipped_count
        self.first_skip_message = self.first_skip_message or other.first_skip_message


def _detect_format(source: LineReader) -> str:
    """Return the member of `FORMATS` that matches the first lines of `source`."""
    lines = [line for line in source.peek(_SAMPLE_LINES) if line]
    first_line = lines[0] if lines else ""
    if first_line.startswith(wikiextractor.START_TAGS):
        return "wikiextractor"
    if any(line.startswith("<mediawiki") or "?><mediawiki" in line for line in lines[:5]):
        return "mediawiki"
    if is_conllu(lines):  # On a pipe, `detect_record_format` may have seen only comments.
        return "conllu"
    if frequencies.is_frequency_list(source):
        return "frequencies"
    return "text"


def _group_trees(trees: Iterable[Tree], unit: str, file_name: str) -> Iterator[list[Tree]]:
    """Group `trees` into documents. `unit` is "sentence", "newdoc" or "file"."""
    document: list[Tree] = []
    line_count = character_count = 0
    for tree in trees:
        if document and (unit == "sentence" or (unit == "newdoc" and tree.starts_document)):
            yield document
            document, line_count, character_count = [], 0, 0
        document.append(tree)
        line_count += len(tree.tokens) + 1
        character_count += len(tree.text)
        if RECORD_LIMIT.is_exceeded(character_count, line_count):
            raise RECORD_LIMIT.create_error(file_name, "a document (see --unit)")
    if document:
        yield document


@dataclass(frozen=True)
class CorpusReader:
    """Reads corpus files with the options described in docs/corpora.md.

    Attributes:
        format: One of `FORMATS`, or None to detect the format of each file.
        encoding: The text encoding of the files.
        field: The field that contains the text, in JSON Lines and Parquet.
        unit: The document unit, one of `plain.UNITS`, or None to detect it for each file.
        skip_bad: Whether to skip invalid records instead of raising `InputError`.
        has_multiple_files: Whether the corpus has several files, making "file" the default unit.
        tree_language: The language whose key scheme must accept the tags of CoNLL-U trees, or None
            if only their text is used.
    """

    format: str | None = None
    encoding: str = "utf-8"
    field: str = "text"
    unit: str | None = None
    skip_bad: bool = False
    has_multiple_files: bool = False
    tree_language: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}, got {self.format!r}")
        if self.unit not in (None, *plain.UNITS):
            raise ValueError(f"unit must be one of {', '.join(plain.UNITS)}, got {self.unit!r}")

    def _resolve_format(self, path: Path, source: LineReader) -> str:
        suffix = get_format_suffix(path)
        if format_name := self.format or detect_record_format(path, source):
            return format_name
        format_name = _detect_format(source)
        if format_name == "text" and suffix in _STRUCTURED_SUFFIXES and any(source.peek(9)):
            raise InputError(
                f"{path} is neither a frequency list with `word` and `count` columns nor a "
                "MediaWiki dump; to read it as plain text, pass --format text"
            )
        return format_name

    def _resolve_tree_unit(self, source: LineReader) -> str:
        if self.unit:
            return "file" if self.unit == "file" else "sentence"
        if any(map(conllu.is_newdoc_comment, source.peek(_SAMPLE_LINES))):
            return "newdoc"
        return "file" if self.has_multiple_files else "sentence"

    def read(
        self, path: Path, diagnostics: ReadDiagnostics, progress: ProgressCallback | None = None
    ) -> Iterator[Document]:
        """Detect the format of `path`, and return an iterator over its documents.

        `diagnostics` receives the detected format at once, and skipped records during iteration.
        """
        source = LineReader(path, self.encoding, progress)
        on_invalid = diagnostics.record_skip if self.skip_bad else None
        match self._resolve_format(path, source):
            case "wikiextractor":
                return wikiextractor.read_documents(source)
            case "mediawiki":
                return mediawiki.read_articles(source)
            case "jsonl":
                return records.read_json_texts(source, self.field, on_invalid)
            case "parquet":
                return records.read_parquet(path, self.field, progress, on_invalid)
            case "frequencies":
                diagnostics.detected_formats.add("a frequency list")
                return iter([frequencies.read_frequencies(source, on_invalid)])
            case "conllu":
                unit = self._resolve_tree_unit(source)
                diagnostics.detected_formats.add(f"CoNLL-U, one document per {unit}")
                trees = conllu.read_trees(source, on_invalid, self.tree_language)
                return _group_trees(trees, unit, source.name)
        unit = self.unit or ("file" if self.has_multiple_files else plain.detect_unit(source))
        if any(source.peek(plain.SAMPLE_LINES)):
            diagnostics.detected_formats.add(f"text, one document per {unit}")
        return plain.read_texts(source, unit)
