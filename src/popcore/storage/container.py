"""Named arrays and JSON metadata in one checksummed, memory-mapped file. See docs/format.md."""

import json
import math
import mmap
import os
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128, xxh3_128_digest, xxh3_128_hexdigest

from popcore.core.common.mapping_guard import MappingGuard
from popcore.errors import ModelError
from popcore.storage.schema import SECTION_LAYOUTS, TRIE_SUFFIX, Count, FileMetadata
from popcore.storage.section_groups import is_deferrable
from popcore.utils.atomic import open_atomic

MAGIC = b"\x89POPCORE"
VERSION = 2
"""The version that `write` stores. `read` opens it and every earlier one."""

# Magic, checksum of the rest of the header, version, length of the JSON. Fixed for all versions.
_PREAMBLE = struct.Struct("<8s16sII")
_CHECKSUM_END = 24
_ALIGNMENT = 64
_NGRAM_MODEL_PREFIXES = (b"\\data\\", b"mmap lm ")
_STARTER_DIRECTORY = Path(__file__).parent.parent / "data"

Arrays = Mapping[str, NDArray[Any]]
StrPath = str | os.PathLike[str]
Verification = bool | Literal["lazy"]
"""Which checksums `read` verifies."""


class _SectionHeader(msgspec.Struct):
    name: str
    dtype: Literal["|u1", "<u2", "<i2", "<u4", "<i4", "<f4", "<u8"] = msgspec.field(name="type")
    shape: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)]
    checksum: str

    @property
    def size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    @property
    def padded_size(self) -> int:
        size = self.size
        return size + _get_padding_size(size)


class _FileHeader(msgspec.Struct):
    metadata: dict[str, Any]
    sections: list[_SectionHeader]


class Sections(dict[str, NDArray[Any]]):
    """A file's arrays by name. A missing one is invalid content, and so raises `ValueError`."""

    def __missing__(self, name: str) -> NoReturn:
        raise ValueError(f"section {name} is missing")


@dataclass(frozen=True)
class MappedFile:
    """An open file. The mapping stays valid while any of its arrays is referenced."""

    path: Path
    digest: str
    size: int
    metadata: FileMetadata
    arrays: Arrays
    guard: MappingGuard
    version: int
    _deferred_checksums: dict[str, tuple[memoryview, str]] = field(default_factory=dict)

    def verify_sections(self, names: Iterable[str]) -> None:
        """Verify those of the sections `names` whose checksums `read` deferred, once each.

        Raises:
            ModelError: A section fails its checksum, or the file has been overwritten.
        """
        for name in names:
            if deferred := self._deferred_checksums.get(name):
                self.guard.check()
                _verify_checksum(self.path, name, *deferred)
                self._deferred_checksums.pop(name, None)


def _verify_checksum(path: Path, name: str, data: memoryview, checksum: str) -> None:
    if xxh3_128_hexdigest(data) != checksum:
        raise ModelError(f"{path} is damaged: section {name} fails its checksum")


def get_starter_names() -> list[str]:
    """Return the names of the models that ship with the package."""
    return sorted(path.stem for path in _STARTER_DIRECTORY.glob("*.pop"))


def resolve_model_path(name: StrPath) -> Path:
    """Return the path of the starter model `name`, or else `name` as a path.

    Raises:
        ModelError: `name` is both a starter model and a model file in the working directory.
    """
    if name not in get_starter_names():  # A Path equals no name.
        return Path(name)
    if _is_popcore_file(Path(name)):
        raise ModelError(
            f"{name} is both a starter model and a file in the working directory: give ./{name} "
            f"for the file, or {get_starter_path(str(name))} for the starter"
        )
    return get_starter_path(str(name))


def get_starter_path(name: str) -> Path:
    """Return the file of the starter model `name`."""
    return _STARTER_DIRECTORY / f"{name}.pop"


def _is_popcore_file(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def make_absolute(name: StrPath) -> StrPath:
    """Return a name or path that identifies the model `name` from any working directory."""
    return name if name in get_starter_names() else Path(name).resolve()


def _encode_json(value: object) -> bytes:
    # The checksums depend on the exact output of `json`, so msgspec's encoder cannot replace it.
    return json.dumps(msgspec.to_builtins(value), sort_keys=True).encode()


def _get_padding_size(size: int) -> int:
    return -size % _ALIGNMENT


def compute_digest(metadata: msgspec.Struct | Mapping[str, Any], arrays: Arrays) -> str:
    """Return a 64-bit hexadecimal digest of `metadata` and `arrays`."""
    digest = xxh3_128(_encode_json(metadata))
    for name in sorted(arrays):
        digest.update(name.encode() + xxh3_128_digest(arrays[name].tobytes()))
    return digest.hexdigest()[:16]


def write(path: Path, metadata: FileMetadata | Mapping[str, Any], arrays: Arrays) -> None:
    """Write a file atomically. Sections are sorted by name, so equal contents give equal bytes."""
    sections = []
    chunks: list[bytes | memoryview] = []
    for name, array in sorted(arrays.items()):
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
        padding = bytes(_get_padding_size(len(data)))
        checksum = xxh3_128(data)
        checksum.update(padding)
        dtype: Any = array.dtype.str
        sections.append(_SectionHeader(name, dtype, array.shape, checksum.hexdigest()))
        chunks += [data, padding]
    header = _encode_json(_FileHeader(msgspec.to_builtins(metadata), sections))
    header += b" " * _get_padding_size(_PREAMBLE.size + len(header))
    checksummed = _PREAMBLE.pack(MAGIC, b"", VERSION, len(header))[_CHECKSUM_END:] + header
    with open_atomic(path) as file:
        file.writelines([MAGIC, xxh3_128_digest(checksummed), checksummed, *chunks])


@contextmanager
def translate_format_errors(path: Path) -> Iterator[None]:
    """Raise `ModelError` for contents of `path` that are invalid despite valid checksums.

    The schema, `Sections` and the kernels' constructors reject such contents with the exceptions
    below. Any other exception is a programming error, and propagates.
    """
    try:
        yield
    except (ValueError, msgspec.ValidationError) as error:
        raise ModelError(f"{path} is damaged: {error}") from error


def _map_file(path: Path) -> tuple[memoryview, MappingGuard]:
    try:
        with path.open("rb") as file:
            preamble = file.read(_PREAMBLE.size)
            if not preamble:
                raise ModelError(f"{path} is empty")
            if preamble.lstrip().startswith(_NGRAM_MODEL_PREFIXES):
                raise ModelError(
                    f"{path} is an ARPA or KenLM model, not a popcore file: "
                    "count its corpus with `popcore build`"
                )
            if not MAGIC.startswith(preamble[: len(MAGIC)]):
                raise ModelError(f"{path} is not a popcore file, or its first bytes are damaged")
            if len(preamble) < _PREAMBLE.size:
                raise ModelError(f"{path} is truncated: it has only {len(preamble)} bytes")
            guard = MappingGuard(
                file.fileno(),
                f"{path} was overwritten while it was open: load it again. To replace a model "
                "that is in use, rename the new file over it",
            )
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)), guard
    except FileNotFoundError:
        names = ", ".join(get_starter_names())
        raise ModelError(f"{path} does not exist, and is not a starter model ({names})") from None
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror or error}") from error


def _read_header(path: Path, view: memoryview) -> tuple[_FileHeader, int, str]:
    """Return the header, its end offset, and its checksum, which also covers every section."""
    _, checksum, version, json_size = _PREAMBLE.unpack_from(view)
    end = _PREAMBLE.size + json_size
    if end > len(view):
        raise ModelError(f"{path} is truncated or damaged: it ends inside its header")
    is_supported = 1 <= version <= VERSION
    if xxh3_128_digest(view[_CHECKSUM_END:end]) != checksum:
        detail = "" if is_supported else f", and specifies format version {version}"
        raise ModelError(f"{path} is damaged: its header fails its checksum{detail}")
    if not is_supported:
        raise ModelError(
            f"{path} has format version {version}, newer than the supported version {VERSION}: "
            "upgrade popcore"
        )
    try:
        document = json.loads(bytes(view[_PREAMBLE.size : end]))
    except RecursionError:
        raise ModelError(f"{path} is damaged: its header is nested too deeply") from None
    return msgspec.convert(document, _FileHeader), end, checksum.hex()[:16]


def _validate_layout(section: _SectionHeader) -> None:
    if (layout := SECTION_LAYOUTS.get(section.name)) is None:
        return
    dtype, shape = layout
    if section.dtype != dtype:
        raise ValueError(f"section {section.name} must have type {dtype}, got {section.dtype}")
    if len(section.shape) != len(shape) or any(
        expected not in (None, actual)
        for expected, actual in zip(shape, section.shape, strict=True)
    ):
        raise ValueError(f"section {section.name} must have shape {shape}, got {section.shape}")


def read(path: Path, *, verify: Verification = True) -> MappedFile:
    """Map a file, and validate its header and metadata.

    If `verify` is false, only the checksums of tries are verified: the kernels are memory-safe on
    arbitrary bytes, but marisa-trie is not. If it is "lazy", the `is_deferrable` sections
    are not read, and their user must call `MappedFile.verify_sections` first.
    """
    view, guard = _map_file(path)
    with translate_format_errors(path):
        header, offset, digest = _read_header(path, view)
        expected_size = offset + sum(section.padded_size for section in header.sections)
        if expected_size != len(view):
            fault = "truncated" if expected_size > len(view) else "damaged"
            raise ModelError(
                f"{path} is {fault}: it has {len(view):,} bytes, expected {expected_size:,}"
            )

        arrays, deferred_checksums = Sections(), {}
        for section in header.sections:
            _validate_layout(section)
            data = view[offset : offset + section.padded_size]
            offset += len(data)
            if verify == "lazy" and is_deferrable(section.name):
                deferred_checksums[section.name] = data, section.checksum
            elif verify or section.name.endswith(TRIE_SUFFIX):
                _verify_checksum(path, section.name, data, section.checksum)
            array = np.frombuffer(data[: section.size], section.dtype)
            arrays[section.name] = array.reshape(section.shape)
        metadata = msgspec.convert(header.metadata, FileMetadata)
    version = _PREAMBLE.unpack_from(view)[2]
    return MappedFile(path, digest, len(view), metadata, arrays, guard, version, deferred_checksums)
