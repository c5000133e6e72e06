"""Removes private strings from training data, before anything is counted or learned from it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from popcore.formats.conllu import Tree
from popcore.storage.schema import AnalyserMetadata
from popcore.training._privacy_scan import find_candidates
from popcore.training.private_numbers import CONTEXT_LENGTH, iter_private_numbers

# Not the empty string, which an inventory uses for a word with no suffix or no key.
_REDACTED_ENTRY = "<redacted>"

# Maps each character to one character, so that offsets are preserved.
_ASCII_FOLDING = (
    {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF5F)}
    | dict.fromkeys([0x09, 0x0D, 0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], ord(" "))
    | dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0x2500, 0x30FC, 0x3161, 0xFE63], ord("-"))
    | dict.fromkeys([0xAD, *range(0x200B, 0x2010), 0x2060, 0xFEFF], ord("_"))
    | dict.fromkeys([0xB7, 0x2022, 0x2027, 0x30FB, 0x318D], ord("."))
    | dict.fromkeys(range(0x300, 0x370), ord("a"))  # A combining accent is part of a word.
)
_YEAR_RANGE = re.compile(r"(1\d{3}|20\d\d) ?[-–~] ?(1\d{3}|20\d\d)")

_LETTER = r"[^\W가-힣]"  # A Korean particle follows an address without a space.
_LABEL = rf"{_LETTER}(?:{_LETTER}|-){{0,62}}+"
_MAILBOX = rf"(?<!{_LETTER})(?:{_LETTER}|['%+.-]){{1,64}}+"
_TOP_LEVEL_DOMAIN = r"(?:com|org|net|edu|gov|mil|info|biz|io|co|kr|uk|jp|cn|de|fr|ca|au|eu|한국)"
_SPACED_DOT = r"(?: ?\. ?| dot | ?[\[({]dot[\])}] ?)"
_SPACED_DOMAIN = rf"(?:{_LABEL}{_SPACED_DOT}){{1,5}}{_TOP_LEVEL_DOMAIN}(?!{_LETTER})"
_DOMAIN = rf"{_LABEL}(?:\.{_LABEL})+"
_ADDRESS = re.compile(
    rf"(?<=://)[^\s/@]{{1,128}}+@{_LABEL}(?:\.{_LABEL})*"  # The credentials of a URL.
    rf"|(?:{_MAILBOX}|(?<![가-힣])[가-힣]{{1,16}}+)@"
    rf"(?:{_DOMAIN}|{_SPACED_DOMAIN}|[가-힣]+\.{_TOP_LEVEL_DOMAIN}|(?=[a-z]){_LABEL})"
    rf"|{_MAILBOX}(?:(?: [._] | dot ){_MAILBOX}){{0,3}}"
    rf"(?: ?(?:@|[\[({{]at[\])}}]) ?{_SPACED_DOMAIN}(?:\.{_LABEL})*"
    rf"|(?: @ | ?[\[({{]at[\])}}] ?)(?=[a-z]){_DOMAIN}"
    rf"| at (?={_LABEL} dot ){_SPACED_DOMAIN})",
    re.IGNORECASE,
)
_LOCATION = re.compile(
    r"(?<![a-z])(?:[a-z]{2,10}://|www\.|mailto:|[a-z]:\\)\S+"
    r"|(?<!\S)(?:~?/|\\\\)[\w.-]++[/\\]\S+"
    # A host or file name: unlike an abbreviation, it ends in several letters after a period.
    r"|(?<![\w./\\-])(?:[\w/\\-]++\.){1,16}(?!(?:sc|phil|eng|ed)\b)[a-z][a-z0-9]{1,7}(?![a-z0-9])"
    r"(?:[/?:]\S+)?"
    r"|(?<![\w-])[\w-]{2,}+\.(?:[ch]|7z)\b(?!\.\w)",
    re.IGNORECASE,
)


def _iter_private_spans(text: str, include_locations: bool) -> Iterator[tuple[int, int]]:
    number_spans, address_spans = find_candidates(text)
    for start, end in number_spans:
        # Most candidates in prose are ranges of years.
        if (years := _YEAR_RANGE.fullmatch(text, start, end)) and years[1] <= years[2]:
            continue
        offset = max(start - CONTEXT_LENGTH, 0)
        window = text[offset : end + CONTEXT_LENGTH].translate(_ASCII_FOLDING)
        for number_start, number_end in iter_private_numbers(window, start - offset, end - offset):
            yield offset + number_start, offset + number_end
    for start, end in address_spans:
        for match in _ADDRESS.finditer(text[start:end].translate(_ASCII_FOLDING)):
            yield start + match.start(), start + match.end()
    if include_locations:
        yield from (match.span() for match in _LOCATION.finditer(text))


def _blank_spans(text: str, spans: list[tuple[int, int]]) -> str:
    """Replace each character in `spans`, which may overlap, by a space."""
    parts, index = [], 0
    for start, end in sorted(spans):
        if end > index:
            parts += [text[index:start], " " * (end - max(start, index))]
            index = end
    return "".join([*parts, text[index:]])


def redact_text(text: str, *, include_locations: bool = False) -> str:
    """Replace e-mail addresses, URL credentials and private numbers in `text` by spaces.

    If `include_locations` is true, also replace URLs, host names and file names. That search has no
    prefilter, so it is much slower.
    """
    spans = list(_iter_private_spans(text, include_locations))
    return _blank_spans(text, spans) if spans else text


def redact_tree(tree: Tree, *, include_locations: bool = False) -> Tree:
    """Blank each token that `redact_text` would change. Like punctuation, it then has no word."""
    redacted = redact_text(tree.text, include_locations=include_locations)
    if redacted is tree.text:
        return tree
    tokens, spans = [], []
    for token in tree.tokens:
        if redacted[token.start : token.end] == tree.text[token.start : token.end]:
            tokens.append(token)
        else:
            tokens.append(token._replace(lemma="_", upos="PUNCT", xpos="_", features="_"))
            spans.append((token.start, token.end))
    return tree._replace(text=_blank_spans(redacted, spans), tokens=tokens)


def _redact_entries(entries: list[str]) -> list[str]:
    return [
        entry if redact_text(entry, include_locations=True) == entry else _REDACTED_ENTRY
        for entry in entries
    ]


def redact_inventory(metadata: AnalyserMetadata) -> AnalyserMetadata:
    """Replace the private strings in an analyser's inventory, preserving its ids and its name."""
    inventory = replace(
        metadata.inventory,
        suffixes=_redact_entries(metadata.inventory.suffixes),
        lemmas=_redact_entries(metadata.inventory.lemmas),
    )
    return replace(metadata, inventory=inventory)
