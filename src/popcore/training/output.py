"""Validation of the output path of a model or an analyser."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from popcore.errors import ModelError
from popcore.storage import container
from popcore.utils.atomic import OutputType, validate_output_path


def validate_container_output(
    path: Path, type_name: Literal["a model", "an analyser"], inputs: Iterable[Path] = ()
) -> None:
    """Raise `ModelError` unless `path` is writable, and is new, empty or of the same type."""
    validate_output_path(path, inputs, OutputType(type_name, container.MAGIC))
    try:
        metadata = container.read(path, verify=False).metadata
    except ModelError:
        return  # A missing, empty or corrupt file can be replaced.
    actual_name = "a model" if metadata.corpus else "an analyser"
    if actual_name != type_name:
        raise ModelError(
            f"cannot overwrite {path}: it is {actual_name}, not {type_name}; "
            "delete it, or choose another output"
        )
