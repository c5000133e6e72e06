"""Streaming line reader for plain and compressed text files. Only LF terminates a line."""

import codecs
import io
import os
import sys
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from popcore.core.analysis.analyser import MAX_TEXT_LENGTH
from popcore.errors import InputError, LimitError

STDIN = Path("-")
BOM = "\ufeff"

_BLOCK_BYTES = 1 << 18
_PREFIX_CHARACTERS = 1 << 12
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
# Spark, Hadoop, Dask and Databricks write these next to the data files of a data set.
_DATA_SET_METADATA_NAMES = ("_SUCCESS", "_metadata", "_common_metadata", "_temporary")
_HIDDEN_PREFIXES = (".", "_committed_", "_started_", "_spark_metadata")
# Used only to explain a decoding error.
_BINARY_FILE_DESCRIPTIONS = {
    (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): (
        "compressed data, not text; decompress it, or read it from a file whose name ends in "
        ".gz, .bz2, .xz or .zst"
    ),
    (b"PK\x03\x04",): "a ZIP archive, not text; extract it first",
    (b"PAR1",): "a Parquet file, not text; give it the suffix .parquet",
    (b"mmap lm ",): "a KenLM binary language model, not text",
}

ProgressCallback = Callable[[int], object]
"""Receives the number of bytes read since the previous call."""

SkipCallback = Callable[[InputError], object]
"""Receives the error of each invalid record that a reader skips."""


class SizeLimit(NamedTuple):
    """The maximum amount of input that a reader may keep in memory."""

    max_characters: int
    max_lines: int

    def is_exceeded(self, character_count: int, line_count: int) -> bool:
        return character_count > self.max_characters or line_count > self.max_lines

    def create_error(self, location: str, description: str) -> LimitError:
        """Create the error for the oversized item `description`, such as "a sentence"."""
        return LimitError(
            f"{location}: {description} is over the limit of {self.max_characters:,} characters "
            f"or {self.max_lines:,} lines"
        )


RECORD_LIMIT = SizeLimit(max_characters=200_000_000, max_lines=2_000_000)
FILE_LIMIT = SizeLimit(max_characters=1_000_000_000, max_lines=20_000_000)


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix of `path`, ignoring a final compression suffix."""
    # pandas suggests names such as data.parquet.gzip for Parquet's internal compression.
    if path.suffix.lower() in _COMPRESSION_SUFFIXES or path.name.lower().endswith(".parquet.gzip"):
        path = path.with_suffix("")
    return path.suffix.lower()


def get_display_name(path: Path) -> str:
    """Return the name that messages use for `path`."""
    return "standard input" if path == STDIN else str(path)


def is_seekable(path: Path) -> bool:
    """Return whether `path` is a regular file, whose reads never wait for a writer."""
    return sys.stdin.seekable() if path == STDIN else path.is_file()


def list_files(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Expand the directories in `paths` recursively, omitting hidden entries and duplicates.

    Metadata that accompanies a data set, such as `_SUCCESS`, counts as hidden.

    Raises:
        InputError: If a path does not exist, or a directory is unreadable or has no files.
    """
    files_by_real_path: dict[Path, Path] = {}
    for path in map(Path, paths):
        if path.is_dir():
            files = sorted(_walk_directory(path))
            if not files:
                raise InputError(f"the directory {path} contains no files")
        elif path == STDIN or path.exists():
            files = [path]
        else:
            raise InputError(f"{path} does not exist")
        for file in files:
            files_by_real_path.setdefault(file.resolve(), file)
    return list(files_by_real_path.values())


def _is_hidden(name: str) -> bool:
    return name.startswith(_HIDDEN_PREFIXES) or name in _DATA_SET_METADATA_NAMES


def _walk_directory(directory: Path) -> Iterator[Path]:
    """Yield the non-hidden files under `directory`, following symbolic links but not cycles."""

    def raise_read_error(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    visited = set()
    for parent, subdirectories, file_names in os.walk(
        directory, onerror=raise_read_error, followlinks=True
    ):
        real_path = os.path.realpath(parent)
        if real_path in visited:
            subdirectories.clear()
        visited.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not _is_hidden(name))
        yield from (Path(parent, name) for name in file_names if not _is_hidden(name))


def read_byte_blocks(path: Path) -> Generator[tuple[bytes, int]]:
    """Yield (decompressed block, file bytes consumed), then (b"", 0) at the end of `path`."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            read_block = file.read1  # Returns what a pipe has available, without filling a block.
            if path.suffix.lower() in _COMPRESSION_SUFFIXES:
                from xopen import xopen  # Imported here to keep the start-up time low.

                read_block = stack.enter_context(xopen(file, "rb", threads=0)).read
            offset = 0
            while block := read_block(_BLOCK_BYTES):
                byte_count = file.tell() - offset if file.seekable() else len(block)
                offset += byte_count
                yield block, byte_count
    except MemoryError:
        raise
    except Exception as error:  # The decompressors' exceptions have no other common base class.
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {get_display_name(path)}: {reason}") from error
    yield b"", 0


def _describe_decoding_error(first_block: bytes, encoding: str) -> str:
    for signatures, description in _BINARY_FILE_DESCRIPTIONS.items():
        if first_block.startswith(signatures):
            return f"this is {description}"
    return (
        f"this is not {encoding} text; "
        "specify the file's encoding with --encoding (such as cp949 or utf-16)"
    )


def _create_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # Rejects binary codecs, such as "hex".
    except LookupError:
        raise InputError(f"there is no text encoding called {encoding!r}") from None
    return codecs.getincrementaldecoder(encoding)()


class LineReader:
    """Single-pass reader of a text file. Iteration yields (line number, line) pairs.

    Args:
        path: The file, or `STDIN`. A .gz, .bz2, .xz or .zst file is decompressed.
        encoding: The text encoding of the file.
        progress: Called with the number of file bytes consumed by each block.

    Attributes:
        name: The name of the file in messages.
    """

    def __init__(
        self, path: Path, encoding: str = "utf-8", progress: ProgressCallback | None = None
    ) -> None:
        self.name = get_display_name(path)
        self._size_limit: SizeLimit | None = None
        self._limit_description = ""
        self._character_count = self._line_count = 0
        self._prefix: str | None = None
        byte_blocks = read_byte_blocks(path)
        self._encoding, self._first_block, self._undecoded_bytes = encoding, b"", b""
        self._byte_blocks = self._report_progress(byte_blocks, progress)
        self._text_blocks = self._decode_blocks()
        self._blocks = self._split_lines()
        # `self._blocks` refers back to `self`. Without a finalizer, the cycle collector would
        # destroy a partially read file before closing it.
        weakref.finalize(self, byte_blocks.close).atexit = False

    def create_error(self, line_number: int, message: str) -> InputError:
        """Create an error that prefixes `message` with the file name and `line_number`."""
        return InputError(f"{self.name}, line {line_number}: {message}")

    def set_size_limit(self, description: str = "the file", limit: SizeLimit = FILE_LIMIT) -> Self:
        """Limit the input read between calls of `reset_size_counter`, and return `self`.

        `limit` is checked once per block. `description` names the oversized item in the error.
        """
        self._limit_description, self._size_limit = description, limit
        return self

    def reset_size_counter(self) -> None:
        """Stop counting the input read so far towards the size limit."""
        self._character_count = self._line_count = 0

    def _update_size_counter(self, line_number: int, character_count: int, line_count: int) -> None:
        self._character_count += character_count
        self._line_count += line_count
        limit = self._size_limit
        if limit and limit.is_exceeded(self._character_count, self._line_count):
            raise limit.create_error(f"{self.name}, line {line_number}", self._limit_description)

    def create_decoding_error(self, line_number: int, error: UnicodeError) -> InputError:
        """Create the error for undecodable bytes, where `error.object` starts in `line_number`."""
        if isinstance(error, UnicodeDecodeError):
            line_number += error.object[: error.start].decode(error.encoding, "replace").count("\n")
        message = _describe_decoding_error(self._first_block, self._encoding)
        return self.create_error(line_number, message)

    def _report_progress(
        self, byte_blocks: Iterator[tuple[bytes, int]], progress: ProgressCallback | None
    ) -> Iterator[bytes]:
        for block, byte_count in byte_blocks:
            self._first_block = self._first_block or block
            if progress and block:
                progress(byte_count)
            yield block

    def _decode_blocks(self) -> Iterator[str]:
        decoder = _create_decoder(self._encoding)
        line_number = 1
        for block in self._byte_blocks:
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeError as error:
                raise self.create_decoding_error(line_number, error) from None
            self._undecoded_bytes = decoder.getstate()[0]
            line_number += text.count("\n")
            yield text

    def _reject_cr_line_endings(self, only_line: str, max_cr_count: int) -> None:
        if only_line.rstrip("\r").count("\r") > max_cr_count:
            raise self.create_error(1, "lines end in CR alone; use LF or CRLF")

    def check_line_length(self, line_number: int, line: str) -> None:
        """Raise `InputError` if `line`, which may be incomplete, is over the length limit."""
        if len(line) > MAX_TEXT_LENGTH:
            if line_number == 1:
                self._reject_cr_line_endings(line, max_cr_count=1)
            raise LimitError(
                f"{self.name}, line {line_number}: "
                f"over the limit of {MAX_TEXT_LENGTH:,} characters per line"
            )

    def check_line_endings(self, line_number: int, first_line: str, partial_line: str) -> None:
        """Raise `InputError` if lines end in CR alone. `partial_line` follows the last LF."""
        if line_number == 1:
            self._reject_cr_line_endings(first_line, max_cr_count=0)
        elif line_number == 2 and not partial_line:  # An editor may have appended the only LF.
            self._reject_cr_line_endings(first_line, max_cr_count=1)

    def _split_lines(self) -> Iterator[list[str]]:
        self.peek_prefix()
        line_number = 1
        first_line = partial_line = ""
        for text in self._text_blocks:
            lines = text.split("\n")
            self._update_size_counter(line_number, len(text), len(lines) - 1)
            lines[0] = partial_line + lines[0]
            if line_number == 1:
                first_line = lines[0]
            self.check_line_length(line_number, lines[0])  # Only it can be longer than a block.
            partial_line = lines.pop()
            if lines:
                line_number += len(lines)
                yield lines
        self.check_line_endings(line_number, first_line, partial_line)
        if partial_line.lstrip(BOM):
            yield [partial_line]

    def peek_prefix(self) -> str:
        """Return the start of the file without consuming it, omitting a BOM and leading whitespace.

        The result may end inside a line. On a pipe, this waits for no more than the first line.
        """
        if self._prefix is None:
            prefix = ""
            for text in self._text_blocks:
                prefix += text
                if "\n" in text or len(prefix) >= _PREFIX_CHARACTERS:
                    break
            self._text_blocks = chain([prefix], self._text_blocks)
            self._prefix = prefix.lstrip(BOM).lstrip()
        return self._prefix

    def iter_text_blocks(self) -> Iterator[str]:
        """Iterate over the decoded text, with no limit on line length. Do not call `peek` first."""
        return self._text_blocks

    @property
    def codec_name(self) -> str:
        """The canonical name of the encoding, which the first read has validated."""
        return codecs.lookup(self._encoding).name

    def iter_utf8_blocks(self) -> Iterator[bytes]:
        """Iterate over the text as UTF-8, with no limit on line length. Do not call `peek` first.

        A block may end inside a character. A UTF-8 file is validated only as far as `peek_prefix`
        reads it.
        """
        self.peek_prefix()
        if self.codec_name == "utf-8":
            yield next(self._text_blocks).encode() + self._undecoded_bytes
            yield from self._byte_blocks
        else:
            yield from (text.encode(errors="surrogatepass") for text in self._text_blocks)

    def peek(self, line_count: int) -> list[str]:
        """Return up to `line_count` upcoming lines, stripped, without consuming them."""
        lines: list[str] = []
        character_count = 0
        while (
            len(lines) < line_count
            and character_count < 4 * MAX_TEXT_LENGTH
            and (block := next(self._blocks, None))
        ):
            lines += block
            character_count += sum(map(len, block))
        if lines:
            self._blocks = chain([lines], self._blocks)
        return [line.lstrip(BOM).strip() for line in lines[:line_count]]

    def iter_raw_blocks(self) -> Iterator[list[str]]:
        """Iterate over blocks of lines. LF is removed; CR and byte order marks are kept."""
        return self._blocks

    def iter_blocks(self) -> Iterator[tuple[int, list[str]]]:
        """Yield (first line number, lines), without leading byte order marks or trailing CR."""
        line_number = 1
        for lines in self._blocks:
            if "\r" in (text := "".join(lines)) or BOM in text:
                lines = [line.lstrip(BOM).rstrip("\r") for line in lines]
            yield line_number, lines
            line_number += len(lines)

    def read_lines(self) -> list[str]:
        """Return all lines, cleaned as by `iter_blocks`."""
        return [line for _, lines in self.iter_blocks() for line in lines]

    def __iter__(self) -> Iterator[tuple[int, str]]:
        """Yield (line number, line) for each line, cleaned as by `iter_blocks`."""
        for first_line_number, lines in self.iter_blocks():
            yield from enumerate(lines, first_line_number)
