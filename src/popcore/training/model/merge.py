"""Merges unpruned models into the model of their combined corpora."""

import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.compiled import CompiledAnalyser
from popcore.core.common.hash_table import hash_strings
from popcore.core.scoring.symbols import LAYOUT
from popcore.errors import ModelError, PopcoreWarning
from popcore.scoring.model import Model
from popcore.storage import container
from popcore.storage.container import StrPath
from popcore.storage.schema import CorpusMetadata, LsaSections, NgramSections
from popcore.storage.tables import select_prefix
from popcore.training.model import _varint
from popcore.training.model.aggregation import pack_pairs
from popcore.training.model.combine import Pruning, check_compatible
from popcore.training.model.counts import (
    ShardCounts,
    encode_keys,
    load_weighted_shard,
    remap_pairs,
    remap_symbols,
)
from popcore.training.model.freeze import ModelWriter
from popcore.training.model.resources import open_work_directory
from popcore.training.model.weighting import validate_weight
from popcore.utils.atomic import validate_output_path
from popcore.utils.parallel import resolve_thread_count


def extract_sequence_counts(model: Model, key_indices: NDArray[np.uint32]) -> dict[str, Any]:
    """Return the n-gram fields of `ShardCounts`. `key_indices` maps a key id to its index."""
    if not (sections := select_prefix(NgramSections.PREFIX, model.file.arrays)):
        return {}
    symbols, class_bits = sections[NgramSections.RAW_SYMBOLS], LAYOUT["class_bits"]
    trigrams, trigram_counts = _varint.decode(sections[NgramSections.RAW_TRIGRAMS])
    class_ngrams, class_ngram_counts = _varint.decode(sections[NgramSections.RAW_CLASS_NGRAMS])
    arcs, arc_counts = _varint.decode(sections[NgramSections.RAW_ARCS])
    high, middle, low = class_ngrams.astype(np.uint64).T
    symbol_counts = np.bincount(trigrams[:, 2], trigram_counts.astype(np.float64), len(symbols))
    return {
        "symbols": remap_symbols(symbols.astype(np.uint64), key_indices),
        "symbol_counts": symbol_counts.astype(np.uint64),
        "stream": trigrams[:, [1, 0, 2]].ravel(),  # From the stored order (v, u, w).
        "stream_counts": trigram_counts,
        "class_ngrams": (((high << class_bits) | middle) << class_bits) | low,
        "class_ngram_counts": class_ngram_counts,
        "arcs": pack_pairs(arcs[:, 0], arcs[:, 2]),
        "arc_counts": arc_counts,
    }


def _extract_counts(model: Model, corpus: CorpusMetadata) -> ShardCounts:
    """Recover the raw counts of an unpruned model, as one shard."""
    keys = list(model.iter_keys(""))
    hashes = hash_strings(keys)
    order = np.argsort(hashes)
    key_ids = model.keys.find(hashes[order])
    key_indices = np.zeros(len(keys) + 1, np.uint32)
    key_indices[key_ids] = np.arange(len(keys))
    key_bytes, key_lengths = encode_keys([keys[i] for i in order.tolist()])
    pairs, pair_counts = model.list_pairs()
    occurrences, document_frequencies = model.get_counts(key_ids).T
    return ShardCounts(
        source_analyser=corpus.source_analyser,
        document_count=corpus.document_count,
        foreign_word_count=0,
        spelling_counts=corpus.spelling_counts,
        key_hashes=hashes[order],
        key_bytes=key_bytes,
        key_lengths=key_lengths,
        occurrences=occurrences,
        document_frequencies=document_frequencies,
        pairs=remap_pairs(pairs, key_indices),
        pair_counts=pair_counts,
        **extract_sequence_counts(model, key_indices),
    )


def _load_unpruned_model(path: Path) -> tuple[Model, CorpusMetadata]:
    file = container.read(path)
    model, corpus = Model(file), file.metadata.corpus
    if corpus is None or not model.is_mergeable:
        raise ModelError(f"{path} is pruned, weighted or adapted, so its counts cannot be merged")
    return model, corpus


def merge(
    models: Iterable[StrPath],
    output: StrPath,
    *,
    weights: Sequence[float] | None = None,
    min_count: int = 1,
    min_pair_count: int = 1,
    min_gram_count: int = 1,
    min_gain: float = 0,
    threads: int | None = None,
    memory: int | str | None = None,
    work_dir: StrPath | None = None,
    credit: str | None = None,
) -> Path:
    """Merge unpruned models into the model that `build` would write for all their corpora.

    A document that is in two corpora is counted twice. LSA vectors cannot be merged: they are
    dropped with a warning. Merging a single model with thresholds prunes it.

    Args:
        models: Paths of models that were built without pruning, with the same analyser, from the
            same type of source.
        output: Path of the model to write. It is replaced atomically, and may be one of `models`.
        weights: How many times each model's corpus counts, from 0.01 to 1000. Thresholds apply to
            the weighted counts. Like a pruned model, the result cannot be merged again.
        min_count: Drop keys, and their pairs and n-grams, that occur fewer times in total.
        min_pair_count: Drop dependency pairs that occur fewer times in total.
        min_gram_count: Drop n-grams that occur fewer times in total.
        min_gain: Drop pairs and n-grams that add fewer nats to the corpus's log likelihood. For a
            given size, this keeps a better model than the thresholds on their counts do.
        threads: Number of threads. Defaults to the number of available CPUs.
        memory: Memory limit for merging counts, in bytes or as a size such as "2G". Defaults
            to 4G. Data beyond it is spilled to disk.
        work_dir: Existing directory for temporary files. Defaults to that of `output`.
        credit: Attribution to store in the model. Defaults to those of `models`, joined.

    Returns:
        The path `output`.

    Raises:
        ModelError: A model is missing, damaged, pruned or incompatible with the others, or
            `output` cannot be written.
        InputError: `min_count` would prune every key.
        LimitError: The merged model exceeds a limit of the file format.
        TypeError: `models` is a single path.
        ValueError: `models` is empty, or a numeric argument is out of range.

    Example:
        >>> import popcore, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     a = popcore.build(documents=["밥을 먹었다", "밥"], output=f"{directory}/a.pop")
        ...     b = popcore.build(documents=["책을 읽었다", "밥"], output=f"{directory}/b.pop")
        ...     popcore.load(popcore.merge([a, b], f"{directory}/all.pop")).counts("밥")
        (3, 3)
    """
    if isinstance(models, str | Path):
        raise TypeError(f"models must be a list of paths, got the single path {models!r}")
    output = Path(output)
    pruning = Pruning(min_count, min_pair_count, min_gram_count, min_gain)
    writer = ModelWriter(pruning, memory, resolve_thread_count(threads))
    paths = [container.resolve_model_path(model) for model in models]
    if not paths:
        raise ValueError("models must not be empty")
    if weights is not None:
        if len(weights) != len(paths):
            raise ValueError(
                f"weights must have one item per model: {len(paths)}, got {len(weights)}"
            )
        for weight in weights:
            validate_weight(weight)
        weights = None if set(weights) == {1} else weights
    validate_output_path(output)
    first_model, first_corpus = _load_unpruned_model(paths[0])

    with open_work_directory(output, work_dir, paths) as work_directory:
        credits = set()
        shards = []
        for index, path in enumerate(paths):
            model, corpus = _load_unpruned_model(path)
            try:
                check_compatible(first_corpus.source_analyser, corpus.source_analyser)
            except ModelError as error:
                raise ModelError(f"cannot merge {paths[0]} and {path}: {error}") from None
            if select_prefix(LsaSections.PREFIX, model.file.arrays):
                message = f"the LSA space of {path} does not merge, so {output} will have none"
                warnings.warn(message, PopcoreWarning, stacklevel=2)
            credits.add(corpus.credit)
            shard_path = work_directory / f"model-{index}"
            with container.translate_format_errors(path):
                _extract_counts(model, corpus).save(shard_path)
            shards.append(
                partial(
                    load_weighted_shard, shard_path, None if weights is None else weights[index]
                )
            )
        first_file = first_model.file
        analyser = CompiledAnalyser(first_file) if first_file.metadata.analyser else None
        credit = " ".join(sorted(filter(None, credits))) if credit is None else credit
        writer.write_model(output, shards, work_directory, analyser, credit)
    return output
