"""Reader of dependency trees in CoNLL-U format."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from popcore.errors import InputError
from popcore.formats.lines import LineReader, SizeLimit, SkipCallback
from popcore.languages.registry import get_language

COLUMN_COUNT = 10

_SENTENCE_LIMIT = SizeLimit(max_characters=50_000_000, max_lines=500_000)
_ORIGINAL_LEMMA = re.compile(r"(?:^|\|)OrigLemma=([^|]+)")


class Token(NamedTuple):
    """A word of a `Tree`.

    Attributes:
        start: The offset of the word in `Tree.text`. The words of a contraction that is not their
            concatenation, such as `im` for `in dem`, each span the whole contraction.
        end: The offset after its last character.
        lemma: The LEMMA column in NFC, or the OrigLemma attribute of MISC if present.
        upos: The universal part-of-speech tag.
        xpos: The language-specific part-of-speech tag.
        features: The FEATS column.
        head: The index of the word's head in `Tree.tokens`, or -1 for a root.
    """

    start: int
    end: int
    lemma: str
    upos: str
    xpos: str
    features: str
    head: int


class Tree(NamedTuple):
    """A sentence with its dependency annotation.

    Attributes:
        text: The sentence in NFC, reconstructed from its word forms.
        tokens: Its words, in order.
        starts_document: Whether a `# newdoc` comment precedes the sentence.
    """

    text: str
    tokens: list[Token]
    starts_document: bool = False


# Equivalent to Token(*fields), in a third of the time.
_create_token: Callable[[tuple[int, int, str, str, str, str, int]], Token] = partial(
    tuple.__new__, Token
)


def is_newdoc_comment(line: str) -> bool:
    """Return whether the comment `line` marks the start of a document."""
    return line.lstrip("# ").startswith("newdoc")


def _find_cycle(heads: list[int]) -> int | None:
    """Return the index of a word on a cycle of `heads`, or None if there is no cycle."""
    visited_from = [-1] * len(heads)
    for start in range(len(heads)):
        index = start
        while index >= 0 and visited_from[index] < 0:
            visited_from[index] = start
            index = heads[index]
        if index >= 0 and visited_from[index] == start:
            return index
    return None


def _validate_heads(source: LineReader, heads: list[int], line_numbers: list[int]) -> None:
    if (max_head := max(heads, default=-1)) >= len(heads):
        raise source.create_error(
            line_numbers[heads.index(max_head)],
            f"head {max_head + 1} is out of range in a sentence of {len(heads)} words",
        )
    if (index := _find_cycle(heads)) is not None:
        raise source.create_error(line_numbers[index], "the heads form a cycle")


class _MultiwordToken(NamedTuple):
    """A row whose ID is a range, such as 1-2."""

    line_number: int
    first_index: int
    last_id: str
    form: str
    misc: str


class _TagValidator:
    """Checks each distinct XPOS value once against the key scheme of a language."""

    def __init__(self, source: LineReader, language: str) -> None:
        self._source = source
        self._language = get_language(language)
        self._valid_tags: set[str] = set()

    def validate_tree(self, tree: Tree, line_numbers: list[int]) -> None:
        for token, line_number in zip(tree.tokens, line_numbers, strict=True):
            if token.xpos in self._valid_tags:
                continue
            form = tree.text[token.start : token.end]
            if any(map(str.isalnum, form)):  # The tags of punctuation are not used.
                try:
                    self._language.analyse_token(
                        form, token.lemma, token.upos, token.xpos, token.features
                    )
                except InputError as error:
                    raise self._source.create_error(line_number, str(error)) from None
                self._valid_tags.add(token.xpos)


def _apply_multiword_form(
    multiword: _MultiwordToken, tokens: list[Token], text_parts: list[str]
) -> None:
    """Make the form of `multiword` the text of its words, which are the last of `tokens`."""
    first_index, form = multiword.first_index, normalize("NFC", multiword.form)
    if form not in ("_", "".join(text_parts[first_index:])):
        start = tokens[first_index].start
        words = tokens[first_index:]
        tokens[first_index:] = [word._replace(start=start, end=start + len(form)) for word in words]
        text_parts[first_index:] = [""] * (len(words) - 1) + [form]


def _parse_tree(
    source: LineReader,
    rows: list[tuple[int, str]],
    starts_document: bool,
    validator: _TagValidator | None,
) -> Tree:
    """Parse `rows`, the (line number, line) pairs of one sentence."""
    text_parts: list[str] = []  # One for each token.
    tokens: list[Token] = []
    line_numbers = []
    offset = 0
    multiword: _MultiwordToken | None = None
    for line_number, row in rows:
        columns = row.split("\t")
        if len(columns) != COLUMN_COUNT:
            raise source.create_error(
                line_number,
                f"CoNLL-U has {COLUMN_COUNT} columns separated by tabs, got {len(columns)}",
            )
        word_id, form, lemma, upos, xpos, features, head, _, _, misc = columns
        if word_id != str(len(tokens) + 1):
            if "-" in word_id:
                last_id = word_id.partition("-")[2]
                multiword = _MultiwordToken(line_number, len(tokens), last_id, form, misc)
            elif "." not in word_id:
                message = f"expected word {len(tokens) + 1}, got the ID {word_id!r}"
                raise source.create_error(line_number, message)
            continue
        if not (head.isdecimal() and len(head) < 10):
            raise source.create_error(line_number, f"the head must be a number, got {head!r}")
        # Recent releases of the Korean treebanks store a word's morphemes in OrigLemma.
        if "OrigLemma=" in misc and (match := _ORIGINAL_LEMMA.search(misc)):
            lemma = match[1]
        if not (form.isascii() and lemma.isascii()):
            form, lemma = normalize("NFC", form), normalize("NFC", lemma)
        start, offset = offset, offset + len(form)
        tokens.append(_create_token((start, offset, lemma, upos, xpos, features, int(head) - 1)))
        line_numbers.append(line_number)
        text_parts.append(form)
        if multiword:
            if multiword.last_id != word_id:
                continue
            _apply_multiword_form(multiword, tokens, text_parts)
            offset, misc, multiword = tokens[-1].end, multiword.misc, None
        if "SpaceAfter=No" not in misc or "SpaceAfter=No" not in misc.split("|"):
            text_parts[-1] += " "
            offset += 1
    if multiword:
        message = f"the range ends at word {multiword.last_id!r}, which does not follow it"
        raise source.create_error(multiword.line_number, message)
    _validate_heads(source, [token.head for token in tokens], line_numbers)
    tree = Tree("".join(text_parts).rstrip(" "), tokens, starts_document)
    if validator:
        validator.validate_tree(tree, line_numbers)
    return tree


def read_trees(
    source: LineReader, on_invalid: SkipCallback | None = None, language: str | None = None
) -> Iterator[Tree]:
    """Yield each sentence. Multiword ranges (1-2) and empty nodes (2.1) produce no token.

    An invalid sentence raises `InputError`, or is passed to `on_invalid` and skipped. If `language`
    is given, a sentence with tags that its key scheme rejects is invalid.
    """
    source.set_size_limit("a sentence", _SENTENCE_LIMIT)
    validator = _TagValidator(source, language) if language else None
    rows: list[tuple[int, str]] = []
    starts_document = False
    for line_number, raw_line in chain(source, [(0, "")]):  # A blank line ends the last sentence.
        line = raw_line.strip()
        if line.startswith("#"):
            starts_document |= is_newdoc_comment(line)
        elif line:
            rows.append((line_number, line))
        elif rows:
            try:
                tree = _parse_tree(source, rows, starts_document, validator)
            except InputError as error:
                if on_invalid is None:
                    raise
                on_invalid(error)
            else:
                yield tree
                starts_document = False
            rows = []
            source.reset_size_counter()


def read_conllu(path: str | os.PathLike[str], encoding: str = "utf-8") -> Iterator[Tree]:
    r"""Read the sentences of a CoNLL-U file.

    A `Scorer` accepts the trees wherever it accepts texts, and uses their lemmas, tags and heads
    instead of running its analyser. The file is read lazily, so iteration raises the errors.

    Args:
        path: The file, or "-" for standard input. A .gz, .bz2, .xz or .zst file is decompressed.
        encoding: The text encoding of the file.

    Returns:
        An iterator with one `Tree` per sentence.

    Raises:
        InputError: If the file cannot be read or decoded, or a sentence is malformed.
        LimitError: If a line or a sentence exceeds the size limit.

    Examples:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = pathlib.Path(directory, "example.conllu")
        ...     _ = path.write_text(
        ...         "1\tDogs\tdog\tNOUN\tNNS\t_\t2\tnsubj\t_\t_\n"
        ...         "2\tbark\tbark\tVERB\tVBP\t_\t0\troot\t_\t_\n"
        ...     )
        ...     [tree] = read_conllu(path)
        >>> tree.text
        'Dogs bark'
        >>> [(token.lemma, token.head) for token in tree.tokens]
        [('dog', 1), ('bark', -1)]
    """
    return read_trees(LineReader(Path(path), encoding))
