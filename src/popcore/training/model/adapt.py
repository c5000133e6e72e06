"""Adapts a model to a user's text. See docs/adapting.md."""

import dataclasses
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from popcore.analysers import COMPILED, resolve_analyser_spec
from popcore.analysers.annotated import get_treebank_source
from popcore.core.scoring import bindings
from popcore.core.scoring.ngram_model import dequantize_probabilities, quantize_probabilities
from popcore.core.scoring.symbols import LAYOUT
from popcore.errors import ModelError, PopcoreWarning
from popcore.formats.corpus.reader import CorpusReader
from popcore.scoring.input import InputAnalyser
from popcore.scoring.model import Model
from popcore.storage import container, section_groups
from popcore.storage.container import Arrays, StrPath
from popcore.storage.schema import (
    AdaptationMetadata,
    AdaptedCorpus,
    CountSections,
    NgramSections,
    UserSections,
)
from popcore.storage.tables import add_prefix
from popcore.training.corpus import Corpus, Paths, log
from popcore.training.model.adapt_counts import CountAdapter
from popcore.training.model.adapt_ngrams import UserEstimator
from popcore.training.model.adapt_weights import LIST_WEIGHTS, MixtureWeights, is_list, tune_weights
from popcore.training.model.build import count_shards, select_shard_size
from popcore.training.model.combine import Pruning, merge_shards
from popcore.training.model.counter import ShardCounter
from popcore.training.model.counts import ShardCounts, ShardLoader, remap_symbols
from popcore.training.model.freeze import ModelWriter
from popcore.training.model.resources import open_work_directory
from popcore.training.output import validate_container_output
from popcore.utils.cluster import Scheduler
from popcore.utils.parallel import resolve_thread_count

_MAX_TUNING_SHARDS = 8  # With more text than this, the tuned weight hardly changes.
_MIN_LIST_SCALE = 2  # A count or a document frequency of 1 gives a cmc_df of 0.
_BOUNDARY_STREAM = np.array([LAYOUT["boundary"]], np.uint32)


class _Adapter:
    """Combines a base with the counted shards of one corpus."""

    def __init__(
        self, base: Model, shards: Sequence[ShardLoader], writer: ModelWriter, work_directory: Path
    ) -> None:
        self._base, self._pruning = base, writer.pruning
        self._user = user = merge_shards(
            shards, writer.pruning, work_directory, writer.memory_limit, writer.threads
        )
        self._counts = CountAdapter(base, user)
        self._estimator = UserEstimator(base, self._counts.key_count, writer, work_directory)
        self._key_shares = np.zeros(self._counts.key_count + 1)
        self._key_shares[self._counts.key_ids[1:]] = user.occurrences / user.occurrences.sum()
        self._shards = [partial(self._load_with_key_ids, load_shard) for load_shard in shards]
        if not user.source_analyser.has_sequences:
            self._shards = [partial(self._estimator.count_stream, _BOUNDARY_STREAM)]

    def _load_with_key_ids(self, load_shard: ShardLoader) -> ShardCounts:
        shard, model = load_shard(), self._base.ngram_model
        key_ids = self._counts.key_table.find(shard.key_hashes)
        if model:  # A key that is pruned from the user's counts may have a symbol in the base.
            base_ids = bindings.get_symbol_key_ids(model, self._base.keys.find(shard.key_hashes))
            key_ids = np.where(key_ids, key_ids, base_ids)
        return dataclasses.replace(shard, symbols=remap_symbols(shard.symbols, key_ids))

    def _sample_stream(self) -> NDArray[np.uint32]:
        stride = -(-len(self._shards) // _MAX_TUNING_SHARDS)
        shards = (load_shard() for load_shard in self._shards[::stride])
        streams = [shard.symbols.astype(np.uint32)[shard.stream] for shard in shards]
        return np.concatenate([*streams, _BOUNDARY_STREAM])

    def _build_user_sections(
        self, corpora: list[AdaptedCorpus], weights: MixtureWeights
    ) -> tuple[Arrays, float]:
        """Return the user component of `corpora`, and its unseen class arc ratio."""
        sections, ratio = self._estimator.estimate_ngrams(self._shards, self._pruning)
        raw_counts = {name: sections[name] for name in NgramSections.RAW_COUNTS if name in sections}
        key_shares = weights.keys * self._key_shares
        if len(corpora) > 1:
            sections, ratio = self._estimator.fold_corpora(corpora, self._shards)
            codes = self._base.file.arrays[f"{UserSections.PREFIX}/{UserSections.KEY_SHARES}"]
            earlier_weight = sum(corpus.key_weight for corpus in corpora[:-1])
            # The earlier keys keep their symbols, even if their weight has become 0.
            earlier_shares = max(earlier_weight, 1e-6) * dequantize_probabilities(codes)
            key_shares[: len(codes)] += earlier_shares * (codes > 0)
        key_codes = quantize_probabilities(key_shares / key_shares.sum()).astype(np.uint16)
        sections = {name: array for name, array in sections.items() if name not in raw_counts}
        return {
            **add_prefix(UserSections.PREFIX, {**sections, UserSections.KEY_SHARES: key_codes}),
            **add_prefix(UserSections.get_corpus_prefix(len(corpora) - 1), raw_counts),
        }, ratio

    def write_model(self, output: Path, weight: float | None, credit: str) -> None:
        base, user, stream = self._base, self._user, self._sample_stream()
        is_name_list = is_list(stream)
        if not is_name_list and 2 * user.foreign_word_count > user.word_count:
            language = base.corpus.source_analyser.language
            message = f"most words of the corpus are foreign to the base's language, {language}"
            warnings.warn(message, PopcoreWarning, stacklevel=3)
        weights = LIST_WEIGHTS if is_name_list else tune_weights(self._estimator, stream)
        weights = weights if weight is None else weights.rescale(weight)
        log.info("the %s has weight %.3g", "list" if is_name_list else "text", weights.total)

        earlier, remainder = base.file.metadata.adaptation, max(1 - weights.total, 0)
        corpora = [
            replace(c, ngram_weight=remainder * c.ngram_weight, key_weight=remainder * c.key_weight)
            for c in (earlier.corpora if earlier else ())
        ]
        corpora.append(
            AdaptedCorpus(
                word_count=user.word_count,
                symbol_count=sum(int(load().symbol_counts.sum()) for load in self._shards),
                ngram_weight=weights.ngrams,
                key_weight=weights.keys,
                is_pruned=self._pruning.is_enabled,
            )
        )
        count_sections, corpus = self._counts.build_sections(
            weights.total, _MIN_LIST_SCALE if is_name_list else 0
        )
        sections: dict[str, NDArray[Any]] = {
            name: array
            for name, array in base.file.arrays.items()
            if name not in section_groups.MERGE_GROUP
        }
        sections |= add_prefix(CountSections.PREFIX, count_sections)
        unseen_ratio = 0.0
        if base.ngram_model:
            user_sections, unseen_ratio = self._build_user_sections(corpora, weights)
            sections |= user_sections
        metadata = replace(
            base.file.metadata,
            corpus=replace(corpus, credit=" ".join(filter(None, (corpus.credit, credit)))),
            adaptation=AdaptationMetadata(
                base_digest=earlier.base_digest if earlier else base.file.digest,
                base_key_count=earlier.base_key_count if earlier else base.corpus.key_count,
                corpora=corpora,
                unseen_class_arc_ratio=unseen_ratio,
            ),
        )
        container.write(output, metadata, sections)


def _load_base(name: StrPath) -> Model:
    base = Model(container.read(container.resolve_model_path(name)))
    adaptation = base.file.metadata.adaptation
    if base.ngram_model and adaptation and any(corpus.is_pruned for corpus in adaptation.corpora):
        raise ModelError(
            f"{name} was adapted with pruning, so it lacks the counts to be adapted again: "
            "adapt its base to all the corpora at once"
        )
    return base


def adapt(
    base: StrPath,
    corpus: Paths | None = None,
    output: StrPath | None = None,
    *,
    documents: Iterable[str] | None = None,
    weight: float | None = None,
    analyser: StrPath | None = None,
    format: str | None = None,
    field: str = "text",
    unit: str | None = None,
    encoding: str = "utf-8",
    skip_bad: bool = False,
    min_count: int = 1,
    min_pair_count: int = 1,
    min_gram_count: int = 1,
    threads: int | None = None,
    memory: int | str | None = None,
    work_dir: StrPath | None = None,
    scheduler: "Scheduler | None" = None,
    credit: str = "",
    progress: bool | None = None,
) -> Path:
    """Mix a model with a corpus, or with a list of names, into one self-contained model.

    Pass either `corpus` or `documents`. As in `build`, private strings are not counted, the model
    is no more readable than any input file, and an interrupted call resumes.

    Args:
        base: The name of a starter model, or the path of any model.
        corpus: A file or directory, or several, in any format that `build` reads.
        output: Path of the model to write; required. It is replaced atomically, and may be `base`.
        documents: The corpus as strings, one per document. It is iterated once.
        weight: The corpus's share of the mixture, from 0 to 1. By default it is tuned on held-out
            sentences, or is 0.02 for a list of names.
        analyser: "compiled", "kiwi", "spacy:NAME" or a file. Defaults to the analyser of `base`.
        format: The corpus format, as for `build`. By default it is detected for each file.
        field: The field or column that has the text, in JSON Lines and Parquet.
        unit: What a document is in plain text: "file", "paragraph" or "line".
        encoding: Text encoding of the files.
        skip_bad: Skip invalid records with a warning, instead of raising `InputError`.
        min_count: Drop the corpus's keys, and their pairs and n-grams, that occur fewer times.
        min_pair_count: Drop its dependency pairs that occur fewer times.
        min_gram_count: Drop its n-grams that occur fewer times.
        threads: Number of threads. Defaults to the number of available CPUs.
        memory: Memory limit for counting, in bytes or as a size such as "2G". Defaults to 4G.
        work_dir: Existing directory for temporary files. Defaults to that of `output`.
        scheduler: A Dask `Client`, or its scheduler's address, to count on a cluster.
        credit: Attribution for the corpus, which is appended to that of `base`.
        progress: Whether to show a progress bar. By default, only if stderr is a terminal.

    Returns:
        The path `output`.

    Raises:
        InputError: The corpus is missing, malformed or without content words.
        LimitError: A line, a record or the model exceeds a documented limit.
        ModelError: `base` or the analyser cannot be loaded, `base` was itself adapted with
            pruning, or `output` cannot be written.
        ClusterError: The cluster is unreachable, or its workers cannot access `work_dir`.
        TypeError: `output` is missing, or not exactly one of `corpus` and `documents` is given.
        ValueError: An argument is out of range.

    Example:
        >>> import popcore, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = popcore.adapt("en", documents=["Zorblax"], output=f"{directory}/shop.pop")
        ...     popcore.load(path).features(["We sell the Zorblax."], ["unknown"])
        {'unknown': array([0])}
    """
    if output is None:
        raise TypeError("output is required: pass the path of the model to write")
    if weight is not None and not 0 <= weight <= 1:
        raise ValueError(f"weight must be from 0 to 1, got {weight}")
    output, threads = Path(output), resolve_thread_count(threads)
    writer = ModelWriter(Pruning(min_count, min_pair_count, min_gram_count), memory, threads)
    source = Corpus(
        corpus, documents, CorpusReader(format, encoding, field, unit, skip_bad), progress
    )
    validate_container_output(output, "a model", source.files)
    model = _load_base(base)
    loaded_analyser = InputAnalyser(model, base, analyser).analyser
    counted_by = model.corpus.source_analyser
    # Trees are analysed again, unless the base too was counted from their annotations.
    uses_trees = analyser is None and (
        loaded_analyser is None or counted_by.name == get_treebank_source(counted_by.language).name
    )
    if uses_trees:
        source.reader = dataclasses.replace(source.reader, tree_language=counted_by.language)
    shard_size = select_shard_size(loaded_analyser, writer)
    spec = base if analyser in (None, COMPILED) else analyser or base
    model_files = {Path(name) for name in (base, spec) if name not in container.get_starter_names()}

    with open_work_directory(output, work_dir, [*source.sources, *model_files]) as work_directory:
        if weight == 0:
            container.write(output, model.file.metadata, model.file.arrays)
            return output
        counter = ShardCounter(
            analyser_spec=resolve_analyser_spec(spec, loaded_analyser),
            analyser_name=loaded_analyser.identity.name if loaded_analyser else None,
            language=counted_by.language,
            use_gold_annotations=uses_trees,
            reader=source.reader,
            work_directory=work_directory,
            shard_size=shard_size,
            keep_term_documents=False,
        )
        results = list(count_shards(counter, source, threads, scheduler))
        source.warn_about_skipped_records()
        shards = [partial(ShardCounts.load, result.path) for result in results]
        _Adapter(model, shards, writer, work_directory).write_model(output, weight, credit)
    return output
