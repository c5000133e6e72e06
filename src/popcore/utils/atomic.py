"""Atomic replacement of files."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from popcore.errors import ModelError
from popcore.utils.permissions import get_creation_mask, set_permissions

_NO_SPACE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNSUPPORTED_ERRNOS = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EBADF)
_HEADER_SIZE = 1024


class NoSpaceError(ModelError):
    """A write exceeded the free space, the quota or the file size limit."""


class OutputType(NamedTuple):
    """A type of file, such as "a model", and bytes that its first kilobyte always contains."""

    name: str
    signature: bytes


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Convert an `OSError` in the block, which writes `path`, to a `ModelError`."""
    try:
        yield
    except OSError as error:
        error_type = NoSpaceError if error.errno in _NO_SPACE_ERRNOS else ModelError
        raise error_type(f"cannot write {path}: {error.strerror or error}") from error


def validate_output_path(
    path: Path, inputs: Iterable[Path] = (), output_type: OutputType | None = None
) -> None:
    """Raise `ModelError` if `path` is not a writable regular file path, or is one of `inputs`.

    Also raise it if `path` has contents that are not of `output_type`.
    Call this before a long computation, so that an invalid output path fails early.
    """
    directory = path.resolve().parent
    if not directory.is_dir():
        raise ModelError(f"cannot write {path}: the directory {directory} does not exist")
    if not os.access(directory, os.W_OK):
        raise ModelError(f"cannot write {path}: the directory {directory} is not writable")
    if not path.exists():
        return
    if not path.is_file():
        raise ModelError(f"cannot write {path}: it is not a regular file")
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise ModelError(f"cannot overwrite {path}: it is one of the inputs")
    if output_type:
        with translate_write_errors(path), path.open("rb") as file:
            header = file.read(_HEADER_SIZE)
        if header and output_type.signature not in header:
            raise ModelError(
                f"cannot overwrite {path}: it is not {output_type.name}; "
                "delete it, or choose another output"
            )


def _sync_file(descriptor: int) -> None:
    """Call `fsync`, unless the file system does not support it."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED_ERRNOS:
            raise


def _open_anonymous_file(directory_fd: int, mode: int) -> int | None:
    """Open an `O_TMPFILE` file, which the operating system deletes if the process is killed.

    Return its file descriptor, or `None` if the platform or file system does not support it.
    """
    if not hasattr(os, "O_TMPFILE") or not Path("/proc/self/fd").is_dir():
        return None
    try:
        return os.open(".", os.O_TMPFILE | os.O_WRONLY, mode, dir_fd=directory_fd)
    except OSError:
        return None


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file that is synced and renamed to `path` if the block succeeds.

    A process that has `path` open or mapped continues to read the previous contents. The file
    keeps the permissions of the one that it replaces, subject to `restrict_permissions`.

    Raises:
        ModelError: If an `OSError` occurs, including in the `with` block.
    """
    target = path.resolve()
    temporary_path = target.with_name(f".popcore-{os.urandom(8).hex()}.tmp")
    with translate_write_errors(path), ExitStack() as stack:
        directory_fd = os.open(target.parent, os.O_RDONLY)
        stack.callback(os.close, directory_fd)
        stack.callback(temporary_path.unlink, missing_ok=True)
        mode = 0o666 & get_creation_mask(target.parent)
        descriptor = anonymous_fd = _open_anonymous_file(directory_fd, mode)
        if descriptor is None:
            descriptor = os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with os.fdopen(descriptor, "wb") as file:
            set_permissions(descriptor, target.stat().st_mode & 0o777 if target.exists() else None)
            yield file
            file.flush()
            _sync_file(descriptor)
            if anonymous_fd is not None:
                os.link(f"/proc/self/fd/{descriptor}", temporary_path.name, dst_dir_fd=directory_fd)
        temporary_path.replace(target)
        _sync_file(directory_fd)
