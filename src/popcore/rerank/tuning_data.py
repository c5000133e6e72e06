"""Collection of the candidates and feature columns that `tune` trains on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

import numpy as np

from popcore.formats.nbest import NBestBatch
from popcore.metrics.base import Floats
from popcore.rerank._segments import SegmentedArray
from popcore.rerank.defaults import get_tuning_features
from popcore.rerank.features import RerankFeatureSet
from popcore.rerank.terms import TermSum, create_tunable_term
from popcore.utils.parallel import map_in_threads


@dataclass
class TuningData:
    """The eligible candidates of all lists. A list with none keeps its first candidate.

    Attributes:
        texts: The candidates, concatenated in list order.
        list_ids: The id of each list.
        list_sizes: The number of candidates in each list.
        decoder_features: A column per decoder feature, with NaN where a candidate omits it.
        popcore_features: A length-scaled column per popcore feature.
        is_unescaped: Whether the reader unescaped the texts. References must then be unescaped too.
    """

    texts: list[str]
    list_ids: list[str]
    list_sizes: list[int]
    decoder_features: dict[str, Floats]
    popcore_features: dict[str, Floats]
    is_unescaped: bool


def collect_tuning_data(
    batches: Iterator[NBestBatch],
    feature_set: RerankFeatureSet,
    names: Sequence[str] | None,
    threads: int,
) -> TuningData:
    """Compute the features `names`, or the default features if None, for all `batches`."""
    parts = list(map_in_threads(partial(_extract_batch, feature_set, names), batches, threads))
    row_counts = [len(part.texts) for part in parts]
    return TuningData(
        [text for part in parts for text in part.texts],
        [list_id for part in parts for list_id in part.list_ids],
        [size for part in parts for size in part.list_sizes],
        _concatenate_columns([part.decoder_features for part in parts], row_counts),
        _concatenate_columns([part.popcore_features for part in parts], row_counts),
        any(part.is_unescaped for part in parts),
    )


def _extract_batch(
    feature_set: RerankFeatureSet, names: Sequence[str] | None, batch: NBestBatch
) -> TuningData:
    segments, decoder_features = SegmentedArray(batch.bounds), batch.get_decoder_features()
    if names is None:
        names = get_tuning_features(feature_set, has_scores=bool(decoder_features))
    term_sum = TermSum(feature_set, [], list(map(create_tunable_term, names)))
    totals, popcore_features = term_sum.evaluate_batch(batch)
    mask = totals > -np.inf
    mask[segments.argmax(totals)] = True  # No list may become empty.
    return TuningData(
        list(compress(batch.texts, mask.tolist())),
        list(batch.ids),
        np.add.reduceat(mask, segments.starts, dtype=int).tolist(),
        {name: values[mask] for name, values in decoder_features.items()},
        {name: values[mask] for name, values in popcore_features.items()},
        batch.is_unescaped,
    )


def _concatenate_columns(
    tables: list[dict[str, Floats]], row_counts: list[int]
) -> dict[str, Floats]:
    """Concatenate `tables` by column name, with NaN for the rows of a table that lacks a column."""
    names = dict.fromkeys(name for table in tables for name in table)
    return {
        name: np.concatenate(
            [
                table.get(name, np.full(row_count, np.nan))
                for table, row_count in zip(tables, row_counts, strict=True)
            ]
        )
        for name in names
    }
