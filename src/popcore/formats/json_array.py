"""Streaming reader of a file that contains a JSON array."""

import json
import re
from collections.abc import Iterator
from typing import Any

from popcore.errors import InputError
from popcore.formats.lines import RECORD_LIMIT, LineReader

_NON_WHITESPACE = re.compile(r"[^ \t\r\n\ufeff]")
_DECODER = json.JSONDecoder(strict=False)
# A literal, number or escape that is split between blocks fails this close to the buffer's end.
_MAX_PARTIAL_TOKEN_LENGTH = 16


class _JsonScanner:
    """A cursor in a buffer that contains at least the current value."""

    def __init__(self, source: LineReader) -> None:
        self._source = source
        self._blocks = source.iter_text_blocks()
        self._buffer = ""
        self._offset = 0
        self._line_number = 1  # At `_offset`.

    def _advance(self, offset: int) -> None:
        self._line_number += self._buffer.count("\n", self._offset, offset)
        self._offset = offset

    def _refill_buffer(self) -> bool:
        """Double the unread text, so that retries take linear time. Return False at end of file."""
        parts = [self._buffer[self._offset :]]
        if RECORD_LIMIT.is_exceeded(len(parts[0]), 0):
            location = f"{self._source.name}, line {self._line_number}"
            raise RECORD_LIMIT.create_error(location, "a record")
        added_length = 0
        for text in self._blocks:
            parts.append(text)
            added_length += len(text)
            if added_length > len(parts[0]):
                break
        if added_length:
            self._buffer, self._offset = "".join(parts), 0
        return added_length > 0

    def create_error(self, reason: str) -> InputError:
        message = f"the JSON array is malformed or truncated ({reason})"
        return self._source.create_error(self._line_number, message)

    def peek_character(self) -> str:
        """Skip whitespace and return the next character, or "" at the end of the file."""
        while not (match := _NON_WHITESPACE.search(self._buffer, self._offset)):
            self._advance(len(self._buffer))
            if not self._refill_buffer():
                return ""
        self._advance(match.start())
        return match[0]

    def consume_character(self, expected: str) -> bool:
        """Consume the next character if it is `expected`, and return whether it was."""
        is_match = self.peek_character() == expected
        self._offset += is_match
        return is_match

    def read_value(self) -> tuple[int, Any, str]:
        """Consume one value, and return (its first line number, the value, its JSON text)."""
        self.peek_character()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._offset)
            except json.JSONDecodeError as error:
                is_near_end = len(self._buffer) - error.pos < _MAX_PARTIAL_TOKEN_LENGTH
                if (is_near_end or error.msg.startswith("Unterminated")) and self._refill_buffer():
                    continue
                self._advance(error.pos)
                raise self.create_error(error.msg) from None
            except (RecursionError, ValueError) as error:
                raise self.create_error(str(error)) from None
            if len(self._buffer) - end >= _MAX_PARTIAL_TOKEN_LENGTH or not self._refill_buffer():
                line_number, json_text = self._line_number, self._buffer[self._offset : end]
                self._advance(end)
                return line_number, value, json_text


def read_array_items(source: LineReader) -> Iterator[tuple[int, Any]]:
    """Iterate over the (line number, item) pairs of `scan_array_items`."""
    return ((line_number, item) for line_number, item, _ in scan_array_items(source))


def scan_array_items(source: LineReader) -> Iterator[tuple[int, Any, str]]:
    """Yield (line number, item, its JSON text) for each item. A line may have any length.

    Raises:
        InputError: If the file is not exactly one JSON array.
    """
    scanner = _JsonScanner(source)
    if not scanner.consume_character("["):
        raise scanner.create_error("expected '['")
    if not scanner.consume_character("]"):
        yield scanner.read_value()
        while scanner.consume_character(","):
            yield scanner.read_value()
        if not scanner.consume_character("]"):
            raise scanner.create_error("expected ',' or ']'")
    if scanner.peek_character():
        raise scanner.create_error("expected one array, or one JSON object per line")
