"""Counts shards of a corpus into files, on a local thread or on a Dask worker.

A shard's file name is a hash of its documents and the settings, so a resumed build reuses exactly
the shards that are unchanged.
"""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from popcore.analysers import COMPILED, load_analyser
from popcore.analysers.annotated import convert_trees, get_treebank_source
from popcore.analysers.compiled import CompiledAnalyser
from popcore.analysers.parse import Analyser
from popcore.errors import ClusterError, ModelError
from popcore.formats.corpus.frequencies import FrequencyList
from popcore.formats.corpus.reader import (
    CorpusReader,
    Document,
    ReadDiagnostics,
    estimate_document_size,
    get_document_text,
)
from popcore.storage.container import StrPath
from popcore.training.model.aggregation import make_empty_column
from popcore.training.model.counts import (
    ShardCounts,
    count_frequency_list,
    count_parse,
    count_texts,
)
from popcore.training.model.resources import SHARD_SUFFIX
from popcore.training.privacy import redact_tree
from popcore.utils.parallel import batch_by_size
from popcore.utils.permissions import restrict_permissions
from popcore.version import __version__


class ShardResult(NamedTuple):
    """A shard's file, and whether it already existed."""

    path: Path
    reused: bool


@lru_cache(maxsize=1)
def _load_analyser(counter: "ShardCounter") -> Analyser:
    if counter.analyser_name is None:
        # Raises the error that the language has no built-in analyser.
        return load_analyser(COMPILED, counter.language)
    analyser = load_analyser(counter.analyser_spec, counter.language)
    if analyser.identity.name != counter.analyser_name:
        raise ModelError(
            f"a worker loaded the analyser {analyser.identity.name}, expected "
            f"{counter.analyser_name}: every machine needs the same files and versions"
        )
    return analyser


@dataclass(frozen=True)
class ShardCounter:
    """The map task of a build. It is pickled and sent to each worker."""

    analyser_spec: StrPath
    """An `analyser=` argument that is valid in any working directory."""
    analyser_name: str | None
    """`None` if the language has no analyser, so that only CoNLL-U can be counted."""
    language: str
    use_gold_annotations: bool
    """Whether CoNLL-U is counted by its lemmas and heads instead of being analysed."""
    reader: CorpusReader
    work_directory: Path
    shard_size: int
    """In characters."""
    keep_term_documents: bool

    def split_into_shards(self, documents: Iterable[Document]) -> Iterator[list[Document]]:
        """Group `documents` into shards, each with documents of one type."""
        for _, same_type in groupby(documents, type):
            yield from batch_by_size(same_type, self.shard_size, estimate_document_size)

    def count_shard(self, shard: Sequence[Any]) -> ShardCounts:
        """Return the counts of a shard of texts, treebank documents or a frequency list."""
        if isinstance(shard[0], FrequencyList):
            return count_frequency_list(_load_analyser(self), shard[0])
        if isinstance(shard[0], list) and self.use_gold_annotations:
            analyser = _load_analyser(self) if self.analyser_name else None
            trees = (redact_tree(tree) for document in shard for tree in document)
            encoder = analyser.feature_encoder if isinstance(analyser, CompiledAnalyser) else None
            parse = convert_trees(trees, self.language, encoder)
            return count_parse(get_treebank_source(self.language), parse, list(map(len, shard)))
        return count_texts(_load_analyser(self), list(map(get_document_text, shard)))

    def write_shard(self, shard: Sequence[Document]) -> ShardResult:
        """Count `shard` into its file, unless a valid file exists."""
        if not self.work_directory.is_dir():
            raise ClusterError(
                f"a worker cannot access {self.work_directory}: specify a shared --work-dir"
            )
        # Hash only the text: the pickled order of a set differs between processes.
        content = [getattr(document, "text", document) for document in shard]
        settings = (
            __version__,
            self.analyser_name,
            self.language,
            self.use_gold_annotations,
            self.keep_term_documents,
        )
        digest = xxh3_128_hexdigest(pickle.dumps((settings, type(shard[0]).__name__, content)))
        path = self.work_directory / f"{digest}{SHARD_SUFFIX}"
        with suppress(ModelError):  # The file is missing, or was corrupted by a crash.
            ShardCounts.load(path)
            return ShardResult(path, reused=True)
        counts = self.count_shard(shard)
        if not self.keep_term_documents:
            empty = make_empty_column()
            counts = replace(counts, term_document_pairs=empty, term_document_counts=empty)
        with restrict_permissions([self.work_directory]):
            counts.save(path)
        return ShardResult(path, reused=False)

    def count_files(self, files: Sequence[Path]) -> tuple[list[ShardResult], ReadDiagnostics]:
        """Read `files` and write their shards. Return the results and the reader's diagnostics."""
        report = ReadDiagnostics()
        documents = (document for file in files for document in self.reader.read(file, report))
        return [self.write_shard(shard) for shard in self.split_into_shards(documents)], report
