"""Adapters that add popcore's incremental scores to a text generator's decoding loop."""

from popcore.decode.flashlight_lm import FlashlightLM
from popcore.decode.processor import PopularityLogitsProcessor
from popcore.decode.pyctcdecode_lm import PyCTCDecodeLM
from popcore.decode.word_list import list_words

__all__ = ["FlashlightLM", "PopularityLogitsProcessor", "PyCTCDecodeLM", "list_words"]
