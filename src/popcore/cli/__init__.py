"""The `popcore` command.

Each subcommand's module defines `add_arguments(parser)` and `run_command(arguments)`.
"""

import argparse
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from popcore.cli.streams import configure_streams, flush_or_discard_stdout
from popcore.errors import PopcoreError
from popcore.version import __version__

_COMMAND_SUMMARIES = {
    "score": "print the popularity of each line",
    "explain": "show the analysis and score of each word of a text",
    "rerank": "select the best candidates of n-best lists",
    "tune": "fit reranking weights to references",
    "metrics": "score generated text against references",
    "compare": "test whether systems differ significantly from a baseline",
    "study": "correlate scores with human ratings",
    "attribute": "rank author or domain models for each text",
    "build": "build a model from a corpus",
    "adapt": "adapt a model to a corpus or a list of names",
    "merge": "merge unpruned models into one",
    "learn": "train an analyser from a teacher and a treebank",
    "info": "describe a model or an analyser",
}
_OVERRIDABLE_OPTIONS = ("encoding", "lang", "memory")


class _StoreOnce(argparse.Action):
    """Stores a value, and rejects a second file, model or name instead of dropping the first."""

    _previous_value: Any = None

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        is_name = self.type in (None, str, Path) and not self.choices
        if option_string and is_name and self.dest not in _OVERRIDABLE_OPTIONS:
            if self._previous_value not in (None, values):
                message = f"can be given only once, got {self._previous_value} and {values}"
                raise argparse.ArgumentError(self, message)
            self._previous_value = values
        setattr(namespace, self.dest, values)


def _import_command(name: str) -> ModuleType:
    module_name = f"popcore.cli.{name}"
    if "numpy" in sys.modules or not gc.isenabled():  # The caller is a program with its own heap.
        return import_module(module_name)
    # Imported objects live until exit, so no collection needs to traverse them, even the last.
    gc.disable()
    try:
        return import_module(module_name)
    finally:
        gc.freeze()
        gc.enable()


def _dispatch_command(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="popcore", description="Score how popular the wording of text is."
    )
    parser.add_argument("--version", action="version", version=f"popcore {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMAND_SUMMARIES.items():
        command = commands.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if argv and argv[0] == name:  # Import only the selected command, for fast startup.
            module = _import_command(name)
            command.register("action", None, _StoreOnce)
            module.add_arguments(command)
            arguments = command.parse_intermixed_args(argv[1:])
            if name != "score" or arguments.scheduler:  # Local scoring logs nothing.
                from popcore.cli.logs import configure_logging

                configure_logging()
            module.run_command(arguments)
            return
    parser.parse_args(argv)  # Prints the help, the version or an error.


def _print_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"popcore: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a `popcore` command.

    Args:
        argv: The arguments after the program name. Default: `sys.argv[1:]`.

    Returns:
        The exit status: 0 on success, 1 after an error, or 128 plus the signal number after an
        interrupt or a broken pipe.

    Raises:
        SystemExit: With status 2 for a usage error, or 0 after `--help` or `--version`.
    """
    # The matrices are small, and starting OpenBLAS threads is a large part of numpy's import time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_streams()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _print_warning
            try:
                _dispatch_command(sys.argv[1:] if argv is None else argv)
            except SystemExit:
                sys.stdout.flush()  # argparse ignores a failure to write the help.
                raise
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        flush_or_discard_stdout()
        return 128 + signal.SIGPIPE
    except (PopcoreError, OSError, ValueError, MemoryError) as error:
        flush_or_discard_stdout()
        print(f"popcore: error: {str(error) or 'out of memory'}", file=sys.stderr)
        return 1
    return 0
