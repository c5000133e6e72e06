"""Reader of MediaWiki XML dumps.

`read_articles` yields unparsed wikitext, so that the slow `extract_plain_text` can run in workers.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from popcore.errors import LimitError, require_extra
from popcore.formats.corpus import templates
from popcore.formats.lines import RECORD_LIMIT, LineReader

_MAX_PAGE_ELEMENTS = 100_000
_HIDDEN_NAMESPACE_KEYS = ("-2", "6", "14")  # Media, File and Category.
# Every wiki accepts the English names. 그림 is a Korean alias of File that dumps do not declare.
_DEFAULT_HIDDEN_NAMESPACES = frozenset({"media", "file", "image", "category", "그림"})
# Dumps do not declare aliases such as Bild, so a file link is also recognised by its extension.
_MEDIA_FILE_SUFFIX = re.compile(
    r"\.(?:jpe?g|png|gif|svg|tiff?|webp|xcf|pdf|djvu|og[gav]|opus|webm|mp3|mpe?g|wav|flac|midi?|stl)$",
    re.IGNORECASE,
)
_FORMULA_TAGS = frozenset({"ce", "chem", "code", "math"})
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(?:-[a-z]+)*|simple")
_LINE_BREAK_TAGS = frozenset({"br", "dd", "dt", "hr", "li"})
_VISIBLE_TAGS = _LINE_BREAK_TAGS | frozenset(
    "abbr b big blockquote center cite del div em font i ins nowiki noinclude onlyinclude p poem "  # noqa: SIM905
    "q s section small span strike strong sub sup u".split()
)
_REDIRECT = re.compile(r"\s*#\s*(?:redirect|넘겨주기)", re.IGNORECASE)
_EMPHASIS_OR_MAGIC_WORD = re.compile(r"'{2,}|__[A-Z]{1,30}__")
_TABLE_ROW = re.compile(r"^[ \t:]*(?:\{\||[|!]).*", re.MULTILINE)


@dataclass(frozen=True)
class Wikitext:
    """The source of an article.

    Attributes:
        text: The wiki markup.
        hidden_namespaces: The lower-case namespaces whose links are not rendered as text.
    """

    text: str
    hidden_namespaces: frozenset[str]


def _import_parser() -> Any:
    with require_extra("mediawiki", "mwparserfromhell>=0.6.6"):
        import mwparserfromhell
    return mwparserfromhell


def _is_hidden_link(link: Any, hidden_namespaces: frozenset[str]) -> bool:
    """Return whether `link` is a file, category or interlanguage link."""
    prefix, colon, name = str(link.title).strip().partition(":")
    if not colon:
        return False
    if prefix and _MEDIA_FILE_SUFFIX.search(name):
        return True
    return prefix.strip().lower() in hidden_namespaces or (
        link.text is None and _LANGUAGE_CODE.fullmatch(prefix) is not None
    )


def _iter_visible_text(wikicode: Any, hidden_namespaces: frozenset[str]) -> Iterator[str]:
    """Yield the body text of `wikicode`, with markers in place of templates and formulas."""
    for node in wikicode.nodes:
        match type(node).__name__:
            case "Text":
                yield node.value
            case "HTMLEntity":
                yield node.normalize()
            case "Template":
                yield templates.get_template_replacement(str(node.name))
            case "Tag" if str(node.tag).lower() in _FORMULA_TAGS:
                yield templates.UNKNOWN_MARKER
            case "Wikilink" if not _is_hidden_link(node, hidden_namespaces):
                yield from _iter_visible_text(node.text or node.title, hidden_namespaces)
            case "ExternalLink" if node.title:
                yield from _iter_visible_text(node.title, hidden_namespaces)
            case "Tag" if (tag := str(node.tag).lower()) in _VISIBLE_TAGS:
                if tag in _LINE_BREAK_TAGS:
                    yield "\n"
                yield from _iter_visible_text(node.contents, hidden_namespaces)


def extract_plain_text(article: Wikitext) -> str:
    """Return the body text of `article`, without markup."""
    # Without skip_style_tags, unbalanced '' makes the enclosing table or template parse as text.
    wikicode = _import_parser().parse(article.text, skip_style_tags=True)
    text = "".join(_iter_visible_text(wikicode, article.hidden_namespaces))
    text = templates.remove_incomplete_sentences(_EMPHASIS_OR_MAGIC_WORD.sub("", text))
    # Table rows remain in the text if a template opens or closes their table.
    return _TABLE_ROW.sub("", text)


def _get_article_text(page: ElementTree.Element) -> str | None:
    """Return the wikitext of `page`, or None if it is not a non-empty wikitext article."""
    if page.findtext("{*}ns", "0") != "0" or page.find("{*}redirect") is not None:
        return None
    if page.findtext("{*}revision/{*}model", "wikitext") != "wikitext":
        return None
    text = page.findtext("{*}revision/{*}text")
    return text if text and not _REDIRECT.match(text) else None


def _remove_earlier_revisions(page: ElementTree.Element, latest: ElementTree.Element) -> None:
    for revision in page.findall("{*}revision"):
        if revision is latest:
            break
        page.remove(revision)


def read_articles(source: LineReader) -> Iterator[Wikitext]:
    """Yield the latest revision of each article in the dump."""
    _import_parser()  # Report a missing dependency before any worker starts.
    parser: ElementTree.XMLPullParser[Any] = ElementTree.XMLPullParser(("start", "end"))
    hidden_namespaces = _DEFAULT_HIDDEN_NAMESPACES
    ancestors: list[ElementTree.Element] = []
    element_count = 0
    source.set_size_limit("a revision", RECORD_LIMIT)
    try:
        for lines in source.iter_raw_blocks():
            parser.feed("\n".join(lines) + "\n")
            events: Iterator[Any] = parser.read_events()
            for event, element in events:
                if event == "start":
                    ancestors.append(element)
                    element_count += 1
                    if element_count > _MAX_PAGE_ELEMENTS:
                        raise LimitError(
                            f"{source.name}: a page is over the limit of "
                            f"{_MAX_PAGE_ELEMENTS:,} XML elements"
                        )
                    continue
                ancestors.pop()
                tag = element.tag.rpartition("}")[2]
                if tag == "namespace" and element.get("key") in _HIDDEN_NAMESPACE_KEYS:
                    hidden_namespaces |= {(element.text or "").lower()} - {""}
                elif tag in ("revision", "page") and ancestors:
                    source.reset_size_counter()
                    element_count = 0
                    if tag == "revision":
                        _remove_earlier_revisions(ancestors[-1], element)
                    else:
                        ancestors[-1].remove(element)
                        if text := _get_article_text(element):
                            yield Wikitext(text, hidden_namespaces)
        parser.close()
    except ElementTree.ParseError as error:
        reason = str(error).partition(":")[0]
        message = f"the XML is malformed or truncated: {reason}"
        raise source.create_error(error.position[0], message) from None
