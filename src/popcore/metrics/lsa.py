"""Semantic similarity in a model's latent semantic space."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from popcore.analysers.compiled import CompiledAnalyser
from popcore.metrics._kernels.analyser_tokenizers import KeyTokenizer
from popcore.metrics._kernels.cosine import CosineKernel
from popcore.metrics._kernels.tokens import TokenBatch
from popcore.metrics.base import Floats, References, TokenizeFunction
from popcore.metrics.model_based import ModelMetric
from popcore.metrics.reference_sets import group_references
from popcore.scoring.scorer import get_pipeline
from popcore.storage.container import translate_format_errors


@dataclass(frozen=True, repr=False)
class LSA(ModelMetric):
    """The cosine of two texts' LSA vectors, from -1 to 1. The corpus score is the mean cosine.

    Word order is ignored. The score is 0 if either text has no key with a vector. See `Metric` for
    the methods.

    Args:
        model: A starter model's name, or the path or `Scorer` of a model built with `lsa`. By
            default it is "ko" if most references contain Hangul, and otherwise "en".

    Raises:
        ModelError: `model` cannot be loaded or has no LSA vectors.

    >>> hyps = ["A singer recorded songs.", "The army crossed a river."]
    >>> related, unrelated = LSA().sentences(hyps, ["The band released an album."] * 2)
    >>> bool(related > unrelated)
    True
    """

    name = "lsa"

    def readability(
        self,
        hyps: Iterable[str],
        contexts: Iterable[str | Iterable[str]],
        threads: int | None = 1,
    ) -> Floats:
        """Score the similarity of each sentence to its surrounding text.

        Args:
            hyps: The sentences.
            contexts: For each sentence, a string, or a list of strings to concatenate.
            threads: The number of threads, or `None` for all cores.

        Returns:
            A float64 array of cosines.

        Raises:
            TypeError: A sentence or a context is not a string.
            InputError: `hyps` and `contexts` differ in length, or a context is an empty list.
        """
        texts, offsets = group_references(contexts)
        joined_contexts = ["\n".join(texts[start:end]) for start, end in pairwise(offsets)]
        return self.sentences(hyps, joined_contexts, threads)

    @cached_property
    def _tokenizer(self) -> TokenizeFunction:
        input_analyser = get_pipeline(self._scorer).input
        if isinstance(input_analyser.analyser, CompiledAnalyser) and input_analyser.is_validated:
            return KeyTokenizer(input_analyser.analyser.kernel)

        def extract_keys(texts: tuple[str, ...], first_index: int) -> TokenBatch:
            keys, _, offsets = input_analyser.analyse(texts, first_index).get_content_word_graph()
            return TokenBatch.from_arrays(keys, offsets)

        return extract_keys

    def _create_kernel(self, references: References | None) -> CosineKernel:
        model = get_pipeline(self._scorer).model
        with translate_format_errors(model.file.path):
            return CosineKernel(model.keys, *model.lsa_vectors)

    def _get_model_digest(self) -> str:
        return get_pipeline(self._scorer).model.file.digest
