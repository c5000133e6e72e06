"""Simple string accuracy over noun and prepositional phrases."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import NamedTuple

from popcore.analysers import load_compiled_analyser
from popcore.analysers.compiled import CompiledAnalyser
from popcore.languages.registry import get_language
from popcore.metrics._kernels.alignment import EditDistanceKernel
from popcore.metrics._kernels.analyser_tokenizers import WORD_CLASS_COUNT, ChunkTokenizer
from popcore.metrics._kernels.tokenizers import normalize_nfc
from popcore.metrics.alignment import LengthSource, create_accuracy_kernel
from popcore.metrics.base import References
from popcore.metrics.model_based import ModelMetric
from popcore.scoring.scorer import get_pipeline


class Chunk(NamedTuple):
    """A phrase, or a word outside any phrase.

    Attributes:
        text: The chunk's substring of the NFC-normalised text.
        start: Its start offset in that text.
        end: Its end offset, exclusive.
        is_phrase: Whether it is a noun or prepositional phrase.
    """

    text: str
    start: int
    end: int
    is_phrase: bool


@dataclass(frozen=True, repr=False)
class ChunkSSA(ModelMetric):
    """Simple string accuracy in which each phrase is one token. Case and punctuation are ignored.

    A segment may have up to 20,000 chunks. See `Metric` for the methods.

    Args:
        model: A starter model's name, a path or a `Scorer`, whose parser finds the phrases. By
            default it is "ko" if most references contain Hangul, and otherwise "en".
        length: The text whose length divides the edit distance: "reference" or "candidate".

    Raises:
        ValueError: `length` is invalid.
        ModelError: `model` cannot be loaded or has no compiled analyser.

    >>> [chunk.text for chunk in ChunkSSA().chunks("I bought new tickets for the show.")]
    ['I', 'bought', 'new tickets', 'for the show']
    """

    length: LengthSource = field(default="reference", kw_only=True)

    name = "chunk-ssa"

    def __post_init__(self) -> None:
        create_accuracy_kernel(self.length)  # Validates `length` even if `model` is None.
        super().__post_init__()

    def chunks(self, text: str) -> list[Chunk]:
        """Split a text into the chunks that this metric compares.

        Args:
            text: The text to split.

        Returns:
            The chunks, in text order.

        Raises:
            TypeError: `text` is not a string.
            LimitError: `text` exceeds a limit of the analyser.
        """
        metric = self._resolve_for_texts((text,))
        spans = metric._analyser.get_spans(
            text, metric._analyser.analyse((text,), for_scoring=False)
        )
        flags = metric._tokenizer.get_chunk_flags(text)
        normalized = normalize_nfc(text)
        chunks: list[Chunk] = []
        for (start, end), (starts_chunk, in_phrase) in zip(spans, flags, strict=True):
            start = start if starts_chunk else chunks.pop().start
            chunks.append(Chunk(normalized[start:end], start, end, in_phrase))
        return chunks

    @cached_property
    def _analyser(self) -> CompiledAnalyser:
        return load_compiled_analyser(get_pipeline(self._scorer).model.file)

    @cached_property
    def _tokenizer(self) -> ChunkTokenizer:
        language = get_language(self._analyser.identity.language)
        inventory = self._analyser.feature_encoder
        chunk_roles = bytearray(WORD_CLASS_COUNT)
        for tag, suffix_class in product(inventory.names["tag"], ["", *inventory.names["role"]]):
            word_class = inventory.encode_morphology(tag, suffix_class, ()) % WORD_CLASS_COUNT
            chunk_roles[word_class] = language.get_chunk_roles(tag, suffix_class)
        return ChunkTokenizer(self._analyser.kernel, bytes(chunk_roles))

    def _is_quadratic(self) -> bool:
        return True

    def _create_kernel(self, references: References | None) -> EditDistanceKernel:
        return create_accuracy_kernel(self.length)

    def _get_model_digest(self) -> str:
        return self._analyser.identity.name

    def _get_settings(self) -> dict[str, object]:
        return super()._get_settings() | {"length": self.length}
