"""`Reranker`, the public interface for ranking n-best lists."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from popcore.formats.nbest import NBestBatch, NBestReader
from popcore.metrics import Metric
from popcore.metrics.base import Floats
from popcore.rerank.features import DEFAULT_CONSENSUS_METRIC, ContrastModels, RerankFeatureSet
from popcore.rerank.inputs import Scores, build_nbest_batch
from popcore.rerank.ranker import BatchRanker
from popcore.rerank.ranking import Ranking
from popcore.rerank.terms import Term, TermSum
from popcore.rerank.weights import Weights, resolve_scorer_settings
from popcore.scoring.scorer import Scorer
from popcore.storage.container import StrPath
from popcore.utils.parallel import map_in_threads, resolve_thread_count

T = TypeVar("T")


class Reranker:
    """Ranks the candidates of n-best lists by a weighted sum of features.

    A reranker is immutable, so threads can share it.

    Args:
        model: A starter model's name ("en" or "ko"), the path of a model, or a `Scorer`. With
            None, the total is `consensus` alone, which is minimum Bayes risk decoding.
        weights: None for the built-in weights; a mapping from feature name to weight, which
            overrides some of them; or the `Weights` from `tune`, or the path of their file.
        consensus: The metric of the feature `consensus`, or its name. Default: chrF with beta=1.
            Passing one gives the feature a built-in weight.
        contrast: A `Contrast` or a pair of models, which adds the feature `contrast`.

    Attributes:
        scorer: The `Scorer` of `model`, or None.
        available: The names of the features that this reranker can compute.

    Raises:
        ModelError: `model` cannot be opened, or `weights` were tuned with a different `model`,
            `consensus` or `contrast`.
        InputError: The weights file cannot be read.
        ValueError: `weights` has an unavailable feature or a non-finite value.
        TypeError: `weights` has none of the types above.

    >>> texts, scores = ["she has write a book", "she has written a book"], [-4.0, -4.1]
    >>> Reranker("en").best(texts, scores)
    'she has written a book'
    >>> Reranker("en", {"score": 100}).best(texts, scores)
    'she has write a book'
    """

    def __init__(
        self,
        model: StrPath | Scorer | None,
        weights: Weights | StrPath | Mapping[str, float] | None = None,
        *,
        consensus: str | Metric = DEFAULT_CONSENSUS_METRIC,
        contrast: ContrastModels | None = None,
    ) -> None:
        if isinstance(weights, str | os.PathLike):
            weights = Weights.load(weights)
        if not isinstance(weights, Weights | Mapping | None):
            raise TypeError(f"weights must be a path, Weights or a mapping, got {weights!r:.40}")
        settings = resolve_scorer_settings(weights if isinstance(weights, Weights) else None)
        self.scorer = model if isinstance(model, Scorer | None) else Scorer(model, **settings)
        self._feature_set = RerankFeatureSet(self.scorer, consensus, contrast)
        self._ranker = BatchRanker(self._feature_set, weights or {})
        self.available = self._feature_set.available

    def rank(self, texts: Iterable[str], scores: Scores | None = None) -> Ranking:
        """Rank one n-best list.

        Args:
            texts: The candidates.
            scores: The decoder's score of each candidate, where higher is better; or a mapping
                from the name of each decoder feature to such an array. None means that `texts`
                are in the decoder's order, the best first. Equal scores mean that they have none.

        Returns:
            The candidates with their totals and input indices, the best first.

        Raises:
            InputError: `texts` is empty, or `scores` does not match `texts` or the tuned weights.
            ValueError: A score is NaN or +inf.
            TypeError: `texts` is a single string, or has an element that is not a string.

        >>> Reranker("en").rank(["he has write it", "he has written it"], [-4, -4]).indices
        [1, 0]
        """
        return self.rank_many([texts], None if scores is None else [scores])[0]

    def best(self, texts: Iterable[str], scores: Scores | None = None) -> str:
        """Select the best candidate of one n-best list.

        Args:
            texts: The candidates.
            scores: The decoder's scores or features, as for `rank`.

        Returns:
            The element of `texts` with the highest total.

        Raises:
            InputError, ValueError, TypeError: As for `rank`.
        """
        best_text = self._ranker.select_best_text(texts, scores)
        return self.rank(texts, scores).texts[0] if best_text is None else best_text

    def rank_many(
        self, lists: Iterable[Iterable[str]], scores: Iterable[Scores] | None = None
    ) -> list[Ranking]:
        """Rank several n-best lists in one batch, which is faster than one `rank` call for each.

        Args:
            lists: The candidates of each list.
            scores: For each list, the decoder's scores or features, as for `rank`.

        Returns:
            One `Ranking` per list, in input order.

        Raises:
            InputError, ValueError, TypeError: As for `rank`.
        """
        batch = build_nbest_batch(lists, scores)
        return self._ranker.rank_batch(batch) if batch.ids else []

    def rank_file(
        self, path: StrPath, threads: int | None = 1, **options: Any
    ) -> Iterator[Ranking]:
        """Rank every n-best list of a file.

        Args:
            path: A file of n-best lists in any supported format, optionally compressed.
            threads: The number of threads, or None for all cores.
            **options: `format` (default: detected), `size` (the lines per list of a file without
                ids), `id_field`, `text_field` and `score_field` (the names of JSON fields),
                `score_type` ("score" or "cost"), `encoding` (default: "utf-8") and `keep_pieces`
                (do not decode subwords).

        Returns:
            An iterator with one `Ranking` per list. Integer ids are in ascending order, and other
            ids in order of first appearance.

        Raises:
            InputError: The file is unreadable or malformed, or does not match the tuned weights.
                Iteration can raise this too.
            ValueError: `threads` or an option has an invalid value.
        """
        return _map_file_batches(self._ranker.rank_batch, path, threads, options)

    def annotate_file(
        self, path: StrPath, threads: int | None = 1, **options: Any
    ) -> Iterator[str]:
        """Add the features and the total to every candidate of a file, as `--annotate` does.

        All features in `available` are added, except that `consensus` is added only if the
        reranker was created with `consensus=`. The total of a blank candidate is -1e9.

        Args:
            path: A file of n-best lists, as for `rank_file`.
            threads: The number of threads, or None for all cores.
            **options: The reader's options, as for `rank_file`.

        Returns:
            An iterator with one record per candidate, in the file's format and without a final
            newline. Lists are ordered as by `rank_file`, and candidates keep their input order.

        Raises:
            InputError, ValueError: As for `rank_file`.

        >>> import json, pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = pathlib.Path(directory, "nbest.jsonl")
        ...     _ = path.write_text('{"id": 0, "text": "a good book"}')
        ...     [record] = Reranker("en").annotate_file(path)
        >>> json.loads(record)["popcore"]["length"]
        3.0
        """
        return _map_file_batches(self._ranker.annotate_batch, path, threads, options)

    def features(
        self, texts: Iterable[str], names: Sequence[str] | None = None
    ) -> dict[str, Floats]:
        """Compute the unweighted features of one n-best list.

        Args:
            texts: The candidates.
            names: The features to compute. Default: all in `available` but `perplexity`.

        Returns:
            For each feature name, a float64 array with one value per candidate.

        Raises:
            InputError: `texts` is empty.
            ValueError: An element of `names` is not in `available`.
            TypeError: `texts` or `names` is a single string.

        >>> Reranker("en").features(["a book", "a good book."], ["length", "unfinished"])
        {'length': array([2., 3.]), 'unfinished': array([1., 0.])}
        """
        self._feature_set.validate_feature_names(names or ())
        reported_terms = list(map(Term, names or self._feature_set.reported_names))
        term_sum = TermSum(self._feature_set, [], reported_terms)
        return term_sum.evaluate_batch(build_nbest_batch([texts], None)).features


def _map_file_batches(
    function: Callable[[NBestBatch], list[T]],
    path: StrPath,
    threads: int | None,
    options: Mapping[str, Any],
) -> Iterator[T]:
    """Apply `function` to each batch of lists in `path`, and concatenate the results."""
    batches = NBestReader(**options).read(Path(path))
    return chain.from_iterable(map_in_threads(function, batches, resolve_thread_count(threads)))
