"""Reversal of decoder preprocessing: subword segmentation, escaping and clitic splitting."""

import re
from collections.abc import Callable, Mapping
from functools import partial

_MOSES_ENTITIES = {
    "&apos;": "'",
    "&quot;": '"',
    "&#124;": "|",
    "&#91;": "[",
    "&#93;": "]",
    "&lt;": "<",
    "&gt;": ">",
    "&amp;": "&",
}
_MOSES_ENTITY = re.compile("|".join(_MOSES_ENTITIES))
_SPACE_BEFORE_CLITIC = re.compile(
    r" (?=(?:['’](?:s|t|d|m|re|ve|ll)|n['’]t)(?![\w'’]))", re.IGNORECASE
)
# A prefilter for _SPACE_BEFORE_CLITIC, ten times faster to search for.
_DETACHED_APOSTROPHE = re.compile(r"'(?:(?<= ')|(?<= [nN]'))")


def _apply_transforms(
    transforms: Mapping[str, Callable[[str], str]], texts: list[str]
) -> list[str]:
    """Apply each transform to the `texts` that contain its key, a marker character.

    Most batches contain no marker, which one search of the concatenated texts establishes.
    """
    concatenated = "".join(texts)
    for marker, transform in transforms.items():
        if marker in concatenated:
            texts = [transform(text) if marker in text else text for text in texts]
    return texts


def _join_sentencepiece(text: str) -> str:
    return text.replace(" ", "").replace("▁", " ").strip()


def join_subword_nmt(text: str) -> str:
    """Join the subwords of subword-nmt ("un@@ able")."""
    return text.replace("@@ ", "").removesuffix("@@")


def _replace_entities(text: str) -> str:
    return _MOSES_ENTITY.sub(lambda match: _MOSES_ENTITIES[match[0]], text)


def _join_hyphens(text: str) -> str:
    return text.replace(" @-@ ", "-")


def _attach_clitics(text: str) -> str:
    return _SPACE_BEFORE_CLITIC.sub("", text) if _DETACHED_APOSTROPHE.search(text) else text


def join_pieces(texts: list[str]) -> list[str]:
    """Join the subwords of SentencePiece ("▁un able") and subword-nmt ("un@@ able")."""
    return _apply_transforms({"▁": _join_sentencepiece, "@": join_subword_nmt}, texts)


def unescape_moses(texts: list[str]) -> list[str]:
    """Reverse the Moses tokeniser's entity escapes and its " @-@ " hyphen splitting."""
    return _apply_transforms({"&": _replace_entities, "@": _join_hyphens}, texts)


def join_clitics(texts: list[str]) -> list[str]:
    """Reattach English clitics, as in "it 's" and "do n't".

    Other tokenisation needs no reversal, because it does not change the analyser's output.
    """
    transforms: dict[str, Callable[[str], str]] = {
        "'": _attach_clitics,
        "’": partial(_SPACE_BEFORE_CLITIC.sub, ""),
    }
    return _apply_transforms(transforms, texts)
