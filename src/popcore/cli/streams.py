"""The standard streams of a command, which may be closed, unbuffered or unwritable."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn


class _ClosedStream(io.RawIOBase):
    """Replaces a closed standard stream, so that only a command that uses it fails."""

    def __init__(self, name: str) -> None:
        self._name = name

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def readinto(self, _: Any) -> NoReturn:
        raise OSError(errno.EBADF, f"{self._name} is closed")

    def write(self, data: Any) -> NoReturn:
        self.readinto(data)


class _DiagnosticStream(io.FileIO):
    """Discards what it cannot write, so that a lost message does not abort a command."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


def configure_streams() -> None:
    """Make the output streams UTF-8, and make every failed write to standard output raise."""
    # Occupy closed descriptors, or a file that is opened later would receive their output.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    streams: Any = sys  # The annotations of the streams exclude `None`.
    if streams.stdin is None:
        sys.stdin = io.TextIOWrapper(io.BufferedReader(_ClosedStream("standard input")), "utf-8")
    if streams.stdout is None:
        closed_stream: Any = _ClosedStream("standard output")
        sys.stdout = io.TextIOWrapper(closed_stream, "utf-8", write_through=True)
    elif sys.stdout is sys.__stdout__ and isinstance(streams.stdout.buffer, io.RawIOBase):
        # Under PYTHONUNBUFFERED, the text layer ignores a short write. A buffer retries it.
        buffer = io.BufferedWriter(io.FileIO(1, "w", closefd=False))
        sys.stdout = io.TextIOWrapper(buffer, "utf-8", line_buffering=True)
    if streams.stderr is sys.__stderr__:
        raw_stream = _DiagnosticStream(2, "w", closefd=False)
        sys.stderr = io.TextIOWrapper(raw_stream, "utf-8", write_through=True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def flush_or_discard_stdout() -> None:
    """Flush standard output. If that fails, redirect it so that the flush at exit succeeds."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
