"""The memory limit, the work directory and the spill files of a build."""

import ctypes
import fcntl
import logging
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.errors import ModelError, PopcoreError, PopcoreWarning
from popcore.storage.container import Arrays, StrPath
from popcore.training.output import validate_container_output
from popcore.utils.atomic import NoSpaceError, translate_write_errors
from popcore.utils.permissions import get_creation_mask, restrict_permissions, set_permissions

SHARD_SUFFIX = ".part"

_DEFAULT_MEMORY_LIMIT = 4 << 30
_MIN_MEMORY_LIMIT = 1 << 20
_MIN_SPILL_BYTES = 1 << 25
_SIZE_PATTERN = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?")
# Measured peak memory use during table construction.
_INTERPRETER_BYTES = 100 << 20
_BYTES_PER_KEY = 250
_BYTES_PER_ENTRY = {"pairs": 36, "trigrams": 20}


def parse_memory_limit(memory: int | str | None) -> int:
    """Return the limit in bytes, given a byte count, a size such as "2G", or `None` for 4 GiB."""
    if memory is None:
        return _DEFAULT_MEMORY_LIMIT
    match = _SIZE_PATTERN.fullmatch(str(memory).strip().upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if size < _MIN_MEMORY_LIMIT:
        raise ValueError(
            f"memory must be a size of at least 1M, such as 500M or 2G, got {memory!r}"
        )
    return size


def release_freed_memory() -> None:
    """Return freed memory to the OS. What glibc retains is often a third of a build's peak."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(ctypes.c_size_t(0))


def warn_if_over_memory_limit(
    memory: int | str | None, key_count: int, table_name: str, entry_count: int
) -> None:
    """Warn if constructing the table "pairs" or "trigrams" will exceed an explicit `memory`.

    The two tables are constructed one after the other, so their requirements do not add up.
    """
    required_bytes = (
        _INTERPRETER_BYTES + _BYTES_PER_KEY * key_count + _BYTES_PER_ENTRY[table_name] * entry_count
    )
    if memory is not None and required_bytes > parse_memory_limit(memory):
        warnings.warn(
            f"constructing the model needs about {required_bytes >> 20}M for its {table_name}, "
            f"above the memory limit of {memory}; to need less, prune it with --min-count, "
            "--min-pair-count and --min-gram-count",
            PopcoreWarning,
            stacklevel=4,
        )


def _lock_directory(descriptor: int, output: Path) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise ModelError(f"another process is already building {output}") from None
    except OSError as error:  # Some network file systems have no locks.
        logging.getLogger("popcore").info("continuing without a lock: %s", error.strerror)


def _count_shard_files(directory: Path) -> int:
    return sum(1 for _ in directory.glob(f"*{SHARD_SUFFIX}"))


@contextmanager
def open_work_directory(
    output: Path, parent: StrPath | None, inputs: Iterable[Path] = ()
) -> Iterator[Path]:
    """Create and lock the work directory for the model `output`, in `parent` or else next to it.

    The directory, and a model written in the block, are no more readable than any of `inputs`.
    The directory is deleted on exit, unless the build has failed and can be resumed.
    """
    validate_container_output(output, "a model")
    directory = Path(parent or output.resolve().parent).resolve() / f".{output.name[:100]}.parts"
    with restrict_permissions(inputs), ExitStack() as stack:
        try:
            directory.mkdir(mode=0o770 & get_creation_mask(directory.parent), exist_ok=True)
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            set_permissions(descriptor)
        except OSError as error:
            raise ModelError(
                f"cannot create the work directory {directory}: {error.strerror}"
            ) from error
        _lock_directory(descriptor, output)
        is_resumed, is_resumable = _count_shard_files(directory) > 0, False
        try:
            yield directory
        except NoSpaceError:
            raise  # Deleting the directory frees the disk space.
        except BaseException as error:
            # A rejected corpus of one shard leaves nothing behind.
            min_count = 2 if isinstance(error, PopcoreError) and not is_resumed else 1
            if is_resumable := _count_shard_files(directory) >= min_count:
                logging.getLogger("popcore").log(
                    logging.WARNING if isinstance(error, KeyboardInterrupt) else logging.INFO,
                    "the counted shards are in %s: repeat the build to resume, or delete them",
                    directory,
                )
            raise
        finally:
            if not is_resumable:
                shutil.rmtree(directory, ignore_errors=True)


class SpillStore:
    """Named tables whose columns are stored in files in `directory`, to free their memory."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._dtypes: dict[str, dict[str, np.dtype[Any]]] = {}

    def _get_path(self, table_name: str, column_name: str) -> Path:
        return self._directory / f"{table_name}.{column_name}"

    def append_columns(self, table_name: str, columns: Arrays) -> None:
        """Append each array of `columns` to the column of the same name."""
        dtypes = self._dtypes.setdefault(table_name, {})
        for name, array in columns.items():
            path = self._get_path(table_name, name)
            with translate_write_errors(path), path.open("ab" if name in dtypes else "wb") as file:
                file.write(np.ascontiguousarray(array).data if array.size else b"")
            dtypes[name] = array.dtype

    def pop_column(self, table_name: str, column_name: str) -> NDArray[Any]:
        """Read a column, and delete its file."""
        path = self._get_path(table_name, column_name)
        column = np.fromfile(path, self._dtypes[table_name].pop(column_name))
        path.unlink()
        return column

    def pop_table(self, table_name: str) -> dict[str, NDArray[Any]]:
        """Read all columns of a table, and delete their files."""
        return {name: self.pop_column(table_name, name) for name in list(self._dtypes[table_name])}

    def spill_to_mmap(self, arrays: Arrays) -> dict[str, NDArray[Any]]:
        """Return `arrays` with each large array replaced by a read-only mapping of a file."""
        result = dict(arrays)
        for name, array in arrays.items():
            if array.nbytes > _MIN_SPILL_BYTES:
                self.append_columns("mapped", {name: array})
                path = self._get_path("mapped", name)
                result[name] = np.memmap(path, array.dtype, "r", shape=array.shape)
        return result
