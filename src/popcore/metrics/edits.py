"""The result of aligning hypotheses with references: counts, confusions and the aligned view."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from popcore.metrics.reference_sets import Offsets
from popcore.utils.tables import get_display_width

COUNT_NAMES = ("substitutions", "deletions", "insertions", "hits")

_OPERATION_NAMES = {"=": "hit", "S": "substitution", "D": "deletion", "I": "insertion"}
_ROW_LABELS = ("REF: ", "HYP: ", "     ")
_DEFAULT_WIDTH = 100


class Edit(NamedTuple):
    """One column of an alignment.

    Attributes:
        operation: "hit", "substitution", "deletion" or "insertion".
        reference: The reference's token, or `None` for an insertion.
        hypothesis: The hypothesis's token, or `None` for a deletion.
    """

    operation: str
    reference: str | None
    hypothesis: str | None


class TokenFormat(NamedTuple):
    """How a metric splits a text into token strings, and what separates them in a view."""

    split: Callable[[str], list[str]]
    separator: str


class _OperationCounts:
    """The counts in `_operations`, which has a key of `_OPERATION_NAMES` for each column."""

    __slots__ = ("_operations", "_token_format")
    _operations: str
    _token_format: TokenFormat

    @property
    def substitutions(self) -> int:
        """The number of reference tokens that are aligned with a different token."""
        return self._operations.count("S")

    @property
    def deletions(self) -> int:
        """The number of reference tokens that the hypothesis lacks."""
        return self._operations.count("D")

    @property
    def insertions(self) -> int:
        """The number of hypothesis tokens that the reference lacks."""
        return self._operations.count("I")

    @property
    def hits(self) -> int:
        """The number of reference tokens that are aligned with an equal token."""
        return self._operations.count("=")

    @property
    def errors(self) -> int:
        """The edit distance: the sum of the substitutions, deletions and insertions."""
        return len(self._operations) - self.hits

    @property
    def error_rate(self) -> float:
        """The metric's score: `errors` divided by the number of reference tokens, or by 1."""
        return self.errors / max(len(self._operations) - self.insertions, 1)

    def __repr__(self) -> str:
        counts = " ".join(f"{name}={getattr(self, name)}" for name in COUNT_NAMES)
        return f"<popcore.metrics.{type(self).__name__} {counts}>"


class Alignment(_OperationCounts):
    """A minimum-cost alignment of two texts, as returned by `align`. `str()` draws it.

    It has the counts `substitutions`, `deletions`, `insertions`, `hits` and `errors`, and
    `error_rate`.

    Attributes:
        hypothesis: The hypothesis.
        reference: The reference; of several, the first with the lowest error rate.
    """

    __slots__ = ("hypothesis", "reference")

    def __init__(
        self, hypothesis: str, reference: str, _operations: str, _token_format: TokenFormat
    ) -> None:
        self.hypothesis, self.reference = hypothesis, reference
        self._operations, self._token_format = _operations, _token_format

    @property
    def edits(self) -> list[Edit]:
        """Each column in order, including hits. Its tokens are normalised as they were compared."""
        references = iter(self._token_format.split(self.reference))
        hypotheses = iter(self._token_format.split(self.hypothesis))
        return [
            Edit(
                _OPERATION_NAMES[code],
                None if code == "I" else next(references),
                None if code == "D" else next(hypotheses),
            )
            for code in self._operations
        ]

    def format_view(self, width: int = _DEFAULT_WIDTH) -> str:
        """Draw the reference above the hypothesis, with S, D or I under each error.

        Asterisks fill a gap. Unprintable characters are written as Python escapes.

        Args:
            width: The number of terminal columns at which to wrap. A token is never split.

        Returns:
            Blocks of up to three lines, separated by blank lines.
        """
        separator = self._token_format.separator
        blocks: list[list[list[str]]] = [[]]
        line_width = len(_ROW_LABELS[0])
        for cells in self._create_cells():
            widths = list(map(get_display_width, cells))
            column_width = max(*widths, 1)
            if blocks[-1] and line_width + column_width > width:
                blocks.append([])
                line_width = len(_ROW_LABELS[0])
            fills = ["*" if not cell else " " for cell in cells[:2]] + [" "]
            blocks[-1].append(
                [
                    cell + fill * (column_width - cell_width)
                    for cell, fill, cell_width in zip(cells, fills, widths, strict=True)
                ]
            )
            line_width += column_width + len(separator)
        return "\n\n".join(
            "\n".join(
                (label + separator.join(column[row] for column in block)).rstrip()
                for row, label in enumerate(_ROW_LABELS)
            ).rstrip()
            for block in blocks
        )

    def _create_cells(self) -> list[list[str]]:
        """Return the reference, hypothesis and operation cells of each column of the view."""
        columns: list[list[str]] = []
        is_unspaced = not self._token_format.separator
        for code, (_, reference, hypothesis) in zip(self._operations, self.edits, strict=True):
            token = reference or ""
            if code != "=":
                columns.append([format_token(reference), format_token(hypothesis), code])
            elif is_unspaced and columns and not columns[-1][2] and _is_mark(token):
                columns[-1][:2] = [columns[-1][0] + token] * 2
            else:
                cell = token if token == " " else format_token(token)
                columns.append([cell, cell, ""])
        return columns

    def __str__(self) -> str:
        return self.format_view()


class CorpusAlignment(_OperationCounts):
    """The `Alignment` of each segment, as returned by `align_corpus`. Index it or iterate over it.

    It has the same counts as an `Alignment`, summed over the segments, and their `error_rate`.
    """

    __slots__ = ("_hypotheses", "_offsets", "_references")

    def __init__(
        self,
        _hypotheses: Sequence[str],
        _references: Sequence[str],
        _operations: str,
        _offsets: Offsets,
        _token_format: TokenFormat,
    ) -> None:
        self._hypotheses, self._references, self._offsets = _hypotheses, _references, _offsets
        self._operations, self._token_format = _operations, _token_format

    def __len__(self) -> int:
        return len(self._hypotheses)

    def __getitem__(self, index: int) -> Alignment:
        hypothesis, reference = self._hypotheses[index], self._references[index]
        index %= len(self)
        operations = self._operations[self._offsets[index] : self._offsets[index + 1]]
        return Alignment(hypothesis, reference, operations, self._token_format)

    def __iter__(self) -> Iterator[Alignment]:
        return map(self.__getitem__, range(len(self)))

    def count_confusions(self) -> Counter[Edit]:
        """Count each distinct substitution, deletion and insertion.

        Returns:
            A `Counter` of `Edit`s, whose `most_common(n)` lists the commonest.
        """
        return Counter(
            edit
            for alignment in self
            if alignment.errors
            for edit in alignment.edits
            if edit.operation != "hit"
        )


def _is_mark(character: str) -> bool:
    """Return whether `character` is drawn on the preceding one, as a combining mark or jamo."""
    return unicodedata.category(character)[0] == "M" or "\u1160" <= character <= "\u11ff"


def format_token(token: str | None) -> str:
    """Return `token` in a form that is visible on a terminal and has no control characters."""
    if token is None:
        return ""
    if token == " ":
        return "␣"
    if not token.isprintable():
        token = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in token)
    return "◌" + token if _is_mark(token[0]) else token
