"""Conversion of a tokenizer's vocabulary to UTF-8 byte strings."""

import re
from collections.abc import Iterable
from typing import Any

_BYTE_FALLBACK_PATTERN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_CONTROL_TOKEN_PATTERN = re.compile(r"<.+>|\[.+\]")  # Applies to added tokens only.
_MIN_MARKED_FRACTION = 0.05  # Of the vocabulary, for a suffix to be a word boundary marker.
# Byte-level BPE maps printable bytes to themselves, and the others, in order, to U+0100 and up.
_UNPRINTABLE_BYTES = [*range(33), *range(127, 161), 173]
_BPE_TO_LATIN_1 = {256 + index: byte for index, byte in enumerate(_UNPRINTABLE_BYTES)}


def _parse_raw_token(token: str) -> bytes:
    """Return the bytes of a vocabulary entry that does not decode to complete characters."""
    if match := _BYTE_FALLBACK_PATTERN.fullmatch(token):
        return bytes.fromhex(match[1])
    try:
        return token.translate(_BPE_TO_LATIN_1).encode("latin-1")
    except UnicodeEncodeError:
        return token.encode(errors="replace")


def _decode_marked_tokens(tokens: list[str], marker: str) -> list[bytes]:
    """Decode a vocabulary in which "</w>" ends a word, or in which "@@" continues one."""
    is_byte_level = set(map(chr, _BPE_TO_LATIN_1)) <= set(tokens)
    encode = _parse_raw_token if is_byte_level else str.encode
    return [
        encode(token.removesuffix(marker)) + b" " * (token.endswith(marker) == (marker == "</w>"))
        for token in tokens
    ]


def _decode_after_prefix(tokenizer: Any, tokens: list[str]) -> list[bytes]:
    """Decode each token after a fixed prefix, so that the result includes any leading space."""
    prefix_ids = tokenizer.encode("a", add_special_tokens=False)
    sequences = [prefix_ids, *([*prefix_ids, token_id] for token_id in range(len(tokenizer)))]
    if backend := getattr(tokenizer, "backend_tokenizer", None):
        prefix, *texts = backend.decode_batch(sequences, skip_special_tokens=False)
    else:
        prefix, *texts = tokenizer.batch_decode(sequences, clean_up_tokenization_spaces=False)
    token_bytes = []
    for token_id, text in enumerate(texts):
        token_text = text.removeprefix(prefix)
        if token_text and "\ufffd" not in token_text:
            token_bytes.append(token_text.encode())
        else:
            token_bytes.append(_parse_raw_token(tokens[token_id]))
    return token_bytes


def decode_vocabulary(tokenizer: Any) -> list[bytes]:
    """Return the bytes that each token id appends to a text. Control tokens append none.

    `tokenizer` is a Hugging Face tokenizer or a `llama_cpp.Llama`.
    """
    if hasattr(tokenizer, "n_vocab"):
        return [tokenizer.detokenize([token_id]) for token_id in range(tokenizer.n_vocab())]
    tokens = [token or "" for token in tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))]
    for marker in "</w>", "@@":
        if sum(token.endswith(marker) for token in tokens) > _MIN_MARKED_FRACTION * len(tokens):
            token_bytes = _decode_marked_tokens(tokens, marker)
            break
    else:
        token_bytes = _decode_after_prefix(tokenizer, tokens)
    control_ids = [
        token_id
        for token_id, token in getattr(tokenizer, "added_tokens_decoder", {}).items()
        if token.special or _CONTROL_TOKEN_PATTERN.fullmatch(token.content)
    ]
    for token_id in *tokenizer.all_special_ids, *control_ids:
        if token_id < len(token_bytes):
            token_bytes[token_id] = b""
    return token_bytes


def get_eos_ids(
    tokenizer: Any, eos_token_id: int | Iterable[int] | None, generation_config: Any
) -> list[int]:
    """Return the sorted ids of `eos_token_id` (or of `tokenizer`) and of `generation_config`."""
    if eos_token_id is None:
        is_llama = hasattr(tokenizer, "token_eos")
        eos_token_id = tokenizer.token_eos() if is_llama else tokenizer.eos_token_id
    eos_ids: set[int] = set()
    for ids in eos_token_id, generation_config and generation_config.eos_token_id:
        if ids is not None:
            eos_ids.update(map(int, ids if isinstance(ids, Iterable) else [ids]))
    return sorted(token_id for token_id in eos_ids if token_id >= 0)
