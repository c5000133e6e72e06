"""Removal of the sentences that are incomplete without their MediaWiki templates.

A dump does not contain the text that a template expands to. Each template is replaced by a marker,
and `remove_incomplete_sentences` decides from the marker and its context whether words are missing.
"""

import re

# XML cannot contain these noncharacters.
CONTENT_MARKER = "\ufffe"
"""Replaces a template that is known to expand to a part of its sentence."""
UNKNOWN_MARKER = "\uffff"
"""Replaces markup that may be a part of its sentence or an annotation."""

_CONTENT_TEMPLATE = re.compile(
    r"convert|cvt|formatnum|val|s?frac|nowrap|nobr|as of|age|currency|inflation|us\$|circa"
    r"|current(?:year|month|day)\w*|pagename|#expr|단위 ?변환"
)
_ANNOTATION_TEMPLATE = re.compile(
    r"(?:sfn|efn|harv|refn|cite |citation|clarif|ref[ -]|note|출처|각주|인용).*"
    r"|.*(?: needed|[ -]inline|\?| 인용)"
    r"|cn|fact|r|rp|ref|#tag|sic|who|whom|by whom|when|where|which|why|how|vague|dubious|dead link"
    r"|according to whom|failed verification|update after|anchor|clear|-"
)
_CHARACTER_TEMPLATES = {
    **dict.fromkeys(("nbsp", "spaces", "thinsp"), " "),
    **dict.fromkeys(("snd", "spnd", "spaced ndash"), " – "),
    **{"ndash": "–", "mdash": "—", "'": "'", "'s": "'s", "·": " · "},
}
_PARENTHESIS = re.compile(r"\([^()]*+\)")
# An annotation is attached to the preceding text, or is outside a sentence.
_MISSING_PHRASE = re.compile(
    rf"""[\w,][ \xa0]["“‘$]?{UNKNOWN_MARKER}++(?!\s*+$)"""
    rf"|(?<!\S){UNKNOWN_MARKER}++(?:[,가-힣]| [a-z])"
)
# A full stop after an initial or a title does not end a sentence.
_SENTENCE_END = re.compile(
    r"(?:(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|Mt|No|vs|ca))(?<!\bMrs)(?<!\bc)[.!?]"
    rf"""["”’)]*+{UNKNOWN_MARKER}*+\s++(?![a-z])|[。！？])"""
)


def get_template_replacement(name: str) -> str:
    """Return the text or marker that replaces the template or parser function `name`."""
    name = name.strip().lower().replace("_", " ").removeprefix("template:").partition(":")[0]
    if name in _CHARACTER_TEMPLATES:
        return _CHARACTER_TEMPLATES[name]
    if _CONTENT_TEMPLATE.fullmatch(name):
        return CONTENT_MARKER
    return "" if _ANNOTATION_TEMPLATE.fullmatch(name) else UNKNOWN_MARKER


def _is_complete(sentence: str) -> bool:
    # A pronunciation or a translation in parentheses is not a constituent of the sentence.
    return CONTENT_MARKER not in sentence and not (
        UNKNOWN_MARKER in sentence and _MISSING_PHRASE.search(_PARENTHESIS.sub("()", sentence))
    )


def _filter_line(line: str) -> str:
    if CONTENT_MARKER not in line and UNKNOWN_MARKER not in line:
        return line
    ends = [match.end() for match in _SENTENCE_END.finditer(line)]
    sentences = (line[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    return "".join(filter(_is_complete, sentences)).replace(UNKNOWN_MARKER, "")


def remove_incomplete_sentences(text: str) -> str:
    """Remove the markers from `text`, and each sentence in which one stands for missing words."""
    return "\n".join(map(_filter_line, text.split("\n")))
