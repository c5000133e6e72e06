"""The exception and warning classes of popcore."""

from collections.abc import Iterator
from contextlib import contextmanager


class PopcoreError(Exception):
    """The base class of popcore's exceptions.

    Invalid arguments raise the built-in `TypeError` or `ValueError` instead.

    >>> import popcore
    >>> try:
    ...     popcore.load("missing.pop")
    ... except popcore.PopcoreError as error:
    ...     type(error).__name__
    'ModelError'
    """


class InputError(PopcoreError):
    """An input, such as a text, corpus or treebank, is unreadable or invalid."""


class LimitError(InputError):
    """An input exceeds a documented size limit. The message states the limit."""


class ModelError(PopcoreError):
    """A model or analyser is unreadable, corrupt or incompatible, or a file cannot be written."""


class ClusterError(PopcoreError):
    """A Dask scheduler is unreachable, or the cluster failed to complete a task."""


class MissingExtraError(PopcoreError, ImportError):
    """An optional dependency is not installed. The message gives the `pip install` command."""


class PopcoreWarning(UserWarning):
    """The operation succeeded, but its input or options are probably not the intended ones."""


@contextmanager
def require_extra(extra: str, *requirements: str) -> Iterator[None]:
    """Convert an `ImportError` in the `with` block to a `MissingExtraError`.

    Args:
        extra: The name of the popcore extra that provides the dependency.
        *requirements: The requirement specifiers to show in the `pip install` command.
    """
    try:
        yield
    except ImportError as error:
        pip_arguments = " ".join(f'"{requirement}"' for requirement in requirements)
        raise MissingExtraError(
            f"the optional dependency {error.name} is required: run `pip install {pip_arguments}`, "
            f"or install popcore with its extra [{extra}]"
        ) from error
