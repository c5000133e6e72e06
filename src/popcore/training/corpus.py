"""The input corpus of `build` and `learn`, as a stream of documents."""

import logging
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from popcore.errors import PopcoreWarning
from popcore.formats.corpus.reader import CorpusReader, Document, ReadDiagnostics
from popcore.formats.lines import STDIN, list_files
from popcore.storage.container import StrPath

Paths = StrPath | Iterable[StrPath]

log = logging.getLogger("popcore")


def list_paths(paths: Paths) -> list[Path]:
    """Return one path or several as a list."""
    return list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def list_sources(paths: list[Path], files: list[Path]) -> list[Path]:
    """Return `files`, which `paths` expand to, and their directories that are within `paths`."""
    roots = set(paths)
    directories = {
        directory
        for parent in {file.parent for file in files}
        for directory in (parent, *parent.parents)
    }
    return [*files, *(path for path in directories if roots & {path, *path.parents})]


class Corpus:
    """A single-pass stream of documents, from files or from an iterable of texts."""

    def __init__(
        self,
        paths: Paths | None,
        documents: Iterable[str] | None,
        reader: CorpusReader,
        progress: bool | None,
    ) -> None:
        """If `progress` is `None`, a progress bar is shown only if stderr is a terminal."""
        if (paths is None) == (documents is None):
            raise TypeError(
                "pass either corpus (paths) or documents= (an iterable of texts), "
                f"got {'neither' if paths is None else 'both'}"
            )
        if isinstance(documents, str | bytes):
            raise TypeError("documents must be an iterable of texts, not one text")
        roots = [] if paths is None else list_paths(paths)
        self.files = [] if paths is None else list_files(roots)
        self.sources = list_sources(roots, self.files)
        self.reader = replace(reader, has_multiple_files=len(self.files) > 1)
        self._documents = documents
        if not sys.stderr or getattr(sys.stderr, "closed", False):
            progress = False
        self._disable_progress = None if progress is None else not progress
        self._report = ReadDiagnostics()

    def create_progress_bar(self, label: str) -> "tqdm[Any]":
        """Return a progress bar whose total is the size of `files` in bytes."""
        total = None if STDIN in self.files else sum(file.stat().st_size for file in self.files)
        return tqdm(
            desc=label, total=total, unit="B", unit_scale=True, disable=self._disable_progress
        )

    def add_diagnostics(self, report: ReadDiagnostics) -> None:
        """Accumulate `report`, and log each newly detected file format."""
        for description in sorted(report.detected_formats - self._report.detected_formats):
            log.info("reading %s", description)
        self._report.add(report)

    def warn_about_skipped_records(self) -> None:
        """Issue a `PopcoreWarning` if invalid records were skipped."""
        if self._report.skipped_count:
            warnings.warn(
                f"skipped {self._report.skipped_count:,} bad records; "
                f"the first was {self._report.first_skip_message}",
                PopcoreWarning,
                stacklevel=3,
            )

    def read(self, label: str) -> Iterator[Document]:
        """Yield the documents in order. `label` is the description of the progress bar."""
        if self._documents is not None:
            for index, text in enumerate(
                tqdm(self._documents, label, unit=" docs", disable=self._disable_progress)
            ):
                if not isinstance(text, str):
                    raise TypeError(f"document {index} must be a str, not {type(text).__name__}")
                yield text
            return
        with self.create_progress_bar(label) as progress_bar:
            for file in self.files:
                report = ReadDiagnostics()
                documents = self.reader.read(file, report, progress_bar.update)
                self.add_diagnostics(ReadDiagnostics(report.detected_formats))
                yield from documents
                self.add_diagnostics(report)
