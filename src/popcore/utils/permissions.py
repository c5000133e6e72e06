"""Limits the permissions of output files to those of the inputs that they derive from."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

# The distinct (mode, group id) of the inputs of the enclosing `restrict_permissions` blocks.
_input_permissions: ContextVar[frozenset[tuple[int, int]]] = ContextVar(
    "input_permissions", default=frozenset()
)


@contextmanager
def restrict_permissions(inputs: Iterable[Path]) -> Iterator[None]:
    """Make the outputs that this thread writes in the block no more readable than `inputs`.

    An input is a file, a directory, or `-` for standard input. Pipes and devices are ignored.
    """
    permissions = set(_input_permissions.get())
    for path in inputs:
        with suppress(OSError):  # The reader of the input reports the error.
            status = os.fstat(0) if str(path) == "-" else path.stat()
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                permissions.add((status.st_mode, status.st_gid))
    token = _input_permissions.set(frozenset(permissions))
    try:
        yield
    finally:
        _input_permissions.reset(token)


def get_permission_mask(group_id: int | None) -> int:
    """Return the permission bits that an output may have if it belongs to `group_id`."""
    mask = 0o777
    for mode, input_group_id in _input_permissions.get():
        is_public = mode & stat.S_IROTH and mode & stat.S_IRGRP
        if not is_public:
            mask &= ~stat.S_IRWXO
            if not (mode & stat.S_IRGRP and group_id == input_group_id):
                mask &= ~stat.S_IRWXG
    return mask


def get_creation_mask(directory: Path) -> int:
    """Return the permission bits that a new output in `directory` may have."""
    status = directory.stat()
    return get_permission_mask(status.st_gid if status.st_mode & stat.S_ISGID else os.getegid())


def set_permissions(descriptor: int, mode: int | None = None) -> None:
    """Set the permitted bits of `mode`, by default the current mode, on an open output."""
    status = os.fstat(descriptor)
    current_mode = stat.S_IMODE(status.st_mode)
    denied_bits = 0o777 & ~get_permission_mask(status.st_gid)
    if (new_mode := (current_mode if mode is None else mode) & ~denied_bits) != current_mode:
        os.fchmod(descriptor, new_mode)
