"""Decoding of the subwords and control symbols in a decoder's output.

Ordinary text can contain any marker, so each decision uses all the candidates of a list.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from popcore.formats.detokenise import join_pieces, join_subword_nmt

# Every symbol contains one of these characters.
MARKERS = "▁@#Ġ<[_|"

_SPECIAL_TOKEN = (
    r"</?s>|<(?:pad|bos|eos|sos|sos/eos|eps|end_of_turn)>|\[(?:CLS|SEP|PAD)\]|<\|[\w.]{1,30}\|>"
)
_LEADING_SPECIAL_TOKENS = re.compile(rf"(?:\s*(?:{_SPECIAL_TOKEN}))++\s*")
_SPECIAL_TOKEN_RUN = re.compile(rf"(?:(?:{_SPECIAL_TOKEN})\s*)++")
_SCRIPTS = (
    "Arab|Armn|Beng|Cyrl|Deva|Ethi|Geor|Grek|Gujr|Guru|Hang|Hans|Hant|Hebr|Jpan|Khmr|Knda|Laoo|"
    "Latn|Mlym|Mymr|Olck|Orya|Sinh|Taml|Telu|Tfng|Thai|Tibt"
)
# The tags of NLLB, mBART, M2M-100, OPUS-MT and MADLAD. Most of mBART's are also locale names.
_LANGUAGE_CODE = re.compile(
    rf"(?:[a-z]{{3}}_(?:{_SCRIPTS})|[a-z]{{2}}_XX|ko_KR|\[[a-z]{{2}}_[A-Z]{{2}}\]|__[a-z]{{2}}__"
    r"|[a-z]{2}_[A-Z]{2}(?= ▁)|>>[a-z]{2,3}(?:_\w{4})?<<|<2[a-z]{2,3}>)(?:\s+|$)"
)
_PHRASE_ALIGNMENT = re.compile(r"(?<!\S)\|\d+-\d+(?:,[^|]*)?\|(?: +|$)")
_BYTE_PIECES = re.compile(r"(?:<0x[0-9A-F]{2}> ?)*<0x[0-9A-F]{2}>")
_MISPLACED_SENTENCEPIECE_MARKER = re.compile(r"[▂-█]")  # The other bars of a sparkline.
_MISPLACED_BPE_MARKER = re.compile(r"@@(?:(?<!\S@@)|(?![@\s]|$))")
_BPE_PIECE = re.compile(r"(?<!\S)([^\s@]++)@@ ")
_DETACHED_PUNCTUATION = re.compile(r" [.,!?](?!\S)")
_MIN_BPE_TEXT_RATIO = 0.05
_MIN_BPE_TEXT_COUNT = 5
_MISPLACED_WORDPIECE_MARKER = re.compile(r"##(?:(?<! ##)|(?![^\s#]))")
_ATTACHED_PUNCTUATION = re.compile(r"[^\W\d]{2}(?:[,!?](?!\S)|\.$)", re.MULTILINE)

# Byte-level BPE writes a printable Latin-1 byte as itself, and the others from U+0100 upwards.
_PRINTABLE_BYTES = {*range(0x21, 0x7F), *range(0xA1, 0x100)} - {0xAD}
_BYTES_BY_CODE_POINT = dict(enumerate(sorted(set(range(0x100)) - _PRINTABLE_BYTES), 0x100))
# U+0121 would be DEL. It is excluded because it is the lower case of Maltese Ġ.
_BYTE_LEVEL_TEXT = re.compile(r"[\n -~¡-ÿĉĊčĠĢ-Ń]*")
_MIN_BYTE_LEVEL_RATIO = 1 / 3

_MARKED_TOKEN = re.compile(
    rf"[▁Ġ]\S*|\S+@@|##[^\s#]\S*|{_SPECIAL_TOKEN}|{_BYTE_PIECES.pattern}|{_LANGUAGE_CODE.pattern}"
)


def is_marked_token(token: str) -> bool:
    """Return whether `token` is a control symbol or has a subword marker."""
    return bool(_MARKED_TOKEN.fullmatch(token))


class BpeDetector:
    """Accumulates evidence that a source is segmented by subword-nmt, across its lists."""

    def __init__(self) -> None:
        self._text_count = self._marked_count = 0
        self._pieces: set[str] = set()

    def add_unmarked_texts(self, count: int) -> None:
        """Add `count` texts that have no marker."""
        self._text_count += count

    def detect_bpe(self, texts: list[str]) -> bool:
        """Add `texts`, and return whether @@ is too frequent so far to be literal text."""
        self._text_count += len(texts)
        for text in texts if "@" in "".join(texts) else ():
            if "@@ " in text and (pieces := _BPE_PIECE.findall(text)):
                self._marked_count += 1
                if len(self._pieces) < 2:
                    self._pieces.update(pieces)
        is_repeated = len(self._pieces) > 1 or self._marked_count >= _MIN_BPE_TEXT_COUNT
        return is_repeated and self._marked_count >= _MIN_BPE_TEXT_RATIO * self._text_count


def join_reference_pieces(references: list[str]) -> list[str]:
    """Join the subwords of `references` if they are segmented, and keep plain text unchanged."""
    if BpeDetector().detect_bpe(references):
        return [
            text if _MISPLACED_BPE_MARKER.search(text) else join_subword_nmt(text)
            for text in references
        ]
    return _join_subwords(references, is_prose=True, is_bpe_source=False)


def decode_lists(
    texts: list[str], bounds: Sequence[int], *, is_prose: bool, is_bpe_source: bool = False
) -> list[str]:
    """Apply `decode_list` to each list `texts[bounds[i] : bounds[i + 1]]`."""
    concatenated = "".join(texts)
    if not any(marker in concatenated for marker in MARKERS):
        return texts
    decoded = []
    for start, end in pairwise(bounds):
        decoded += decode_list(texts[start:end], is_prose=is_prose, is_bpe_source=is_bpe_source)
    return decoded


def decode_list(texts: list[str], *, is_prose: bool, is_bpe_source: bool = False) -> list[str]:
    """Return the plain text of each candidate of one list.

    Args:
        texts: The candidates.
        is_prose: Whether the source usually holds detokenised text, as JSON does. Subwords are
            then joined only on stronger evidence, and Moses markup is not recognised.
        is_bpe_source: Whether the source's other lists supply that evidence for subword-nmt.
    """
    joined = "\n".join(texts)
    if "<" in joined or "[" in joined:
        texts = list(map(_strip_special_tokens, texts))
    if "_" in joined or "<" in joined:
        texts = _strip_language_codes(texts)
    if "|" in joined and not is_prose:
        texts = _strip_moses_markup(texts)
    texts = _join_subwords(texts, is_prose=is_prose, is_bpe_source=is_bpe_source)
    if "<0x" in joined:
        texts = [_BYTE_PIECES.sub(_decode_byte_pieces, text) for text in texts]
    return texts


def _strip_special_tokens(text: str) -> str:
    if match := _LEADING_SPECIAL_TOKENS.match(text):
        remainder = text[match.end() :]
        if match[0] == "<s>" and remainder.partition("</s>")[2].lstrip()[:1] not in "<":
            return text  # An HTML element that is followed by more text.
        text = remainder
    if text.rstrip().endswith((">", "]")) and "<s>" not in text:
        for match in _SPECIAL_TOKEN_RUN.finditer(text):
            if match.end() == len(text):
                return text[: match.start()].rstrip()
    return text


def _strip_language_codes(texts: list[str]) -> list[str]:
    if all(map(_LANGUAGE_CODE.match, filter(None, texts))):
        return [_LANGUAGE_CODE.sub("", text, count=1) for text in texts]
    return texts


def _strip_moses_markup(texts: list[str]) -> list[str]:
    """Remove phrase alignments, and every factor but the first if all tokens have factors."""
    if all(text.rstrip().endswith("|") for text in texts if text):
        texts = [_PHRASE_ALIGNMENT.sub("", text).rstrip() for text in texts]
    token_lists = [text.split() for text in texts]
    if max(map(len, token_lists)) > 1 and all(
        token.find("|") > 0 for tokens in token_lists for token in tokens
    ):
        return [" ".join(token.partition("|")[0] for token in tokens) for tokens in token_lists]
    return texts


def _join_subwords(texts: list[str], *, is_prose: bool, is_bpe_source: bool) -> list[str]:
    joined = "\n".join(texts)
    if joined.count("\n") >= len(texts):  # A sequence of subwords has no line break.
        return texts
    if "▁" in joined and _is_sentencepiece(texts, joined, is_prose=is_prose):
        return join_pieces(texts)
    if "Ġ" in joined and _is_byte_level(joined):
        return list(map(_join_byte_level, texts))
    if (
        "@@" in joined
        and not _MISPLACED_BPE_MARKER.search(joined)
        and not (is_prose and _ATTACHED_PUNCTUATION.search(joined))
        and (
            not is_prose
            or is_bpe_source
            or _DETACHED_PUNCTUATION.search(joined)
            or BpeDetector().detect_bpe(texts)
        )
    ):
        return list(map(join_subword_nmt, texts))
    if (
        "##" in joined
        and not _MISPLACED_WORDPIECE_MARKER.search(joined)
        and not _ATTACHED_PUNCTUATION.search(joined)
    ):
        return [text.replace(" ##", "") for text in texts]
    return texts


def _is_sentencepiece(texts: list[str], joined: str, *, is_prose: bool) -> bool:
    """Return whether most `texts` start with ▁ or, unless `is_prose`, have words that do."""
    if _MISPLACED_SENTENCEPIECE_MARKER.search(joined):
        return False
    if is_prose and joined.count("▁") == joined.count("▁ ") == 1 and "<0x" not in joined:
        return False  # One isolated bar is a symbol of the text.
    marked_count = sum(text.lstrip().startswith("▁") for text in texts)
    if 2 * marked_count > sum(map(bool, texts)):
        return True
    return not is_prose and joined.count(" ▁") > joined.count(" ▁ ")


def _is_byte_level(joined: str) -> bool:
    """Return whether Ġ starts many of the tokens, or many characters stand for non-ASCII bytes."""
    if not _BYTE_LEVEL_TEXT.fullmatch(joined):
        return False
    inner_marker_count = joined.count("Ġ") - ("\n" + joined).count("\nĠ")
    non_ascii_count = len(joined) - len(joined.encode("ascii", "ignore"))
    return inner_marker_count > 0 and (
        inner_marker_count >= _MIN_BYTE_LEVEL_RATIO * joined.count(" ")
        or non_ascii_count >= _MIN_BYTE_LEVEL_RATIO * len(joined)
    )


def _join_byte_level(text: str) -> str:
    content = text.replace(" ", "").translate(_BYTES_BY_CODE_POINT).encode("latin-1")
    return content.decode(errors="replace").strip()


def _decode_byte_pieces(match: re.Match[str]) -> str:
    """Decode a run of byte pieces. A run that is not UTF-8 is returned unchanged."""
    try:
        return bytes.fromhex(match[0].replace("<0x", "").replace(">", "")).decode()
    except UnicodeDecodeError:
        return match[0]
