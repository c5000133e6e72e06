"""Reader of wikiextractor's output: `<doc>` elements or JSON, with or without links and HTML."""

import html
import re
from collections.abc import Iterator, Mapping

from popcore.formats.lines import RECORD_LIMIT, LineReader

START_TAGS = ("<doc ", "<doc>")

_TITLE = re.compile(r'\btitle="(.*)"')
# Quantifiers are bounded or possessive, so that unclosed markup cannot cause quadratic matching.
_ATTRIBUTES = r"""(?:\s+[\w:-]{1,30}\s*=\s*(?:"[^"<>]{0,300}"|[^\s<>]{0,300})){0,20}\s*"""
_NON_TEXT_ELEMENT = re.compile(
    rf"<(ce|chem|gallery|mapframe|math|ref|score|syntaxhighlight|timeline){_ATTRIBUTES}>"
    r"(?:[^<]|<(?!/?\1)){0,5000}+</\1>"
)
# Korean encloses titles in angle brackets, so <The Wall> and <Help> are not tags.
_TAG = re.compile(
    rf"</[A-Za-z]\w{{0,20}}\s*>|<(?:[a-z][a-z0-9]{{0,20}}|B[Rr]|REF|SU[BP]){_ATTRIBUTES}/?\s*>"
)
# These tags can be inside a word, as in <a href="dog">dog</a>s.
_INLINE_TAG = re.compile(r'<a href="[^"<>\n]*+">|</a>|</?[biu]>')
# The headings and lists that only --html writes. Unlike tags from the article, they are unescaped.
_HTML_ONLY_LINE = re.compile(r"^(?:<h\d>|<li>|<d[dt]>|</?[uod]l>).*\n?", re.MULTILINE)
_NAMESPACED_LINK = re.compile(r"\[\[[^\s\[\]|:]{1,20}:(?:[^\[\]\n]|\[\[[^\[\]\n]*+\]\])*+(?:\]\])?")
_LINK = re.compile(r"\[\[(?:[^\[\]|\n]*+\|)?([^\[\]\n]*+)\]\]")
_PLACEHOLDER = re.compile(r"(?:formula|codice)_\d+|__[A-Z]{1,30}__")


def strip_markup(text: str) -> str:
    """Remove the entities, tags, links and placeholders that wikiextractor leaves in `text`."""
    if "&" in text:
        text = html.unescape(text.replace("&amp;", "&"))
    if "<" in text:
        text = _TAG.sub(" ", _NON_TEXT_ELEMENT.sub(" ", _INLINE_TAG.sub("", text)))
    if "[[" in text:
        text = _LINK.sub(r"\1", _NAMESPACED_LINK.sub(" ", text))
    if "_" in text:
        text = _PLACEHOLDER.sub(" ", text)
    return text


def is_json_record(record: Mapping[str, object]) -> bool:
    """Return whether `record` has the fields that `wikiextractor --json` writes."""
    return "title" in record and (
        "?curid=" in str(record.get("url")) or ("revid" in record and "url" in record)
    )


def extract_body(title: str, lines: list[str]) -> str:
    """Join `lines` and strip their markup, omitting a first line that repeats `title`."""
    has_title = bool(lines) and html.unescape(lines[0]) == html.unescape(title).strip()
    text = "\n".join(lines[has_title:])
    if "<" in text:
        text = _HTML_ONLY_LINE.sub("", text)
    return strip_markup(text)


def read_documents(source: LineReader) -> Iterator[str]:
    """Yield the body text of each non-empty document, without its title."""
    start_tag = ""
    start_line_number = 0  # 0 between documents.
    lines: list[str] = []
    for line_number, raw_line in source.set_size_limit("a document", RECORD_LIMIT):
        line = raw_line.strip()
        if not line:
            continue
        if line.startswith(START_TAGS):
            if start_line_number:
                break
            start_tag, start_line_number, lines = line, line_number, []
        elif not start_line_number:
            message = f"expected wikiextractor's <doc ...>, got {line[:40]!r}"
            raise source.create_error(line_number, message)
        elif line == "</doc>":
            start_line_number = 0
            source.reset_size_counter()
            title = _TITLE.search(start_tag)
            if body := extract_body(title[1] if title else "", lines):
                yield body
        else:
            lines.append(line)
    if start_line_number:
        message = "this <doc> has no </doc>; the file may be truncated"
        raise source.create_error(start_line_number, message)
