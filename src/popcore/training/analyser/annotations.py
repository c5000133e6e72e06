"""A teacher's analyses of a corpus, stored as edit rules that map each form to its key."""

import os
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.teachers.base import Teacher, TokenizedText, tokenize_for_teacher
from popcore.core.analysis.analyser import AnalyserKernel
from popcore.languages.base import AnalysedSpan, WordAnalysis

SPLIT_MARKER = " "

# Edited text has few spacing errors, so one line in this many is also annotated with such errors.
_AUGMENTATION_INTERVAL = 50
# An occurrence is packed as (position << _PAIR_ID_BITS) | pair_id.
_PAIR_ID_BITS = 32
_PAIR_ID_MASK = (1 << _PAIR_ID_BITS) - 1

KeyEdit = tuple[int, str | None]


class EditRule(NamedTuple):
    """A word's analysis, with the key expressed as an edit of the form.

    Attributes:
        strip_length: The number of characters to remove from the end of the form.
        append_suffix: The string to append after that. It is `None` for a stop word, and
            `SPLIT_MARKER` if the removed characters are a separate word.
        tag: The part-of-speech tag.
        suffix_class: The coarse class of the functional morphemes.
        suffix_morphemes: The last functional morphemes, at most two.
        is_clitic: Whether the word attaches to the preceding word.
        is_abbreviation: Whether a following period is part of the word.
    """

    strip_length: int
    append_suffix: str | None
    tag: str = ""
    suffix_class: str = ""
    suffix_morphemes: tuple[str, ...] = ()
    is_clitic: bool = False
    is_abbreviation: bool = False

    @classmethod
    def from_analysis(cls, form: str, analysis: WordAnalysis) -> Self:
        """Return the rule with the shortest edit from `form` to `analysis.key`."""
        if analysis.key is None:
            return cls(0, None, *analysis[1:])
        prefix_length = len(os.path.commonprefix([form, analysis.key]))  # noqa: RUF071
        return cls(len(form) - prefix_length, analysis.key[prefix_length:], *analysis[1:])

    @property
    def edit(self) -> KeyEdit:
        """`strip_length` and `append_suffix`, which determine the key."""
        return self[:2]

    @property
    def is_split(self) -> bool:
        return self.append_suffix == SPLIT_MARKER

    def compute_key(self, form: str) -> str | None:
        """Apply the edit to `form`. Return `None` for a stop word."""
        if self.append_suffix is None:
            return None
        return form[: len(form) - self.strip_length] + self.append_suffix


class TeacherAnnotations:
    """Lines annotated by a teacher, with the count of each (form, rule) pair.

    A position is a character offset into the scanner's output for all of `lines`, as in
    `popcore.core.analysis.bindings`.

    Attributes:
        lines: The annotated lines, in order.
        line_starts: The position of each line, followed by the end position.
        form_rule_pairs: The distinct (form, rule) pairs. A pair id is an index into this list.
        pair_counts: The number of occurrences of each pair.
        language: The teacher's language.
    """

    def __init__(self, teacher: Teacher, kernel: AnalyserKernel) -> None:
        self.lines: list[str] = []
        self.line_starts = array("Q", [0])
        self.form_rule_pairs: list[tuple[str, EditRule]] = []
        self.pair_counts: list[int] = []
        self.language = teacher.language
        self._teacher = teacher
        self._kernel = kernel
        self._interned_rules: dict[EditRule, EditRule] = {}
        self._pair_ids: dict[tuple[str, EditRule], int] = {}
        self._occurrences = array("Q")  # One for each word, sorted by position.

    @property
    def word_count(self) -> int:
        return len(self._occurrences)

    def _count_pair(self, form: str, rule: EditRule) -> int:
        """Increment the count of (`form`, `rule`), and return its pair id."""
        pair_id = self._pair_ids.get((form, rule))
        if pair_id is None:
            pair_id = len(self.form_rule_pairs)
            pair = form, self._interned_rules.setdefault(rule, rule)
            self._pair_ids[pair] = pair_id
            self.form_rule_pairs.append(pair)
            self.pair_counts.append(0)
        self.pair_counts[pair_id] += 1
        return pair_id

    def _record_line(
        self, line: str, text: TokenizedText, analyses: list[tuple[AnalysedSpan, ...]]
    ) -> None:
        line_start = self.line_starts[-1]
        for (token_start, _, _), segments in zip(text.tokens, analyses, strict=True):
            start = token_start
            for length, analysis in segments:
                end = start + length
                form = text.lowercase_text[start:end]
                pair_id = self._count_pair(form, EditRule.from_analysis(form, analysis))
                self._occurrences.append(((line_start + start) << _PAIR_ID_BITS) | pair_id)
                if start > token_start:
                    self._count_pair(
                        text.lowercase_text[token_start:end], EditRule(length, SPLIT_MARKER)
                    )
                start = end
        self.lines.append(line)
        self.line_starts.append(line_start + len(text.lowercase_text) + 1)

    def annotate_lines(self, lines: Sequence[str], *, augment: bool = True) -> None:
        """Run the teacher on `lines`. If `augment` is true, add variants with spacing errors."""
        augment = augment and self.language.has_variable_spacing
        texts = [tokenize_for_teacher(self._kernel, line) for line in lines]
        variants: list[str] = []
        for line, text, analyses in zip(
            lines, texts, self._teacher.annotate_texts(texts), strict=True
        ):
            self._record_line(line, text, analyses)
            if augment and len(self.lines) % _AUGMENTATION_INTERVAL == 0:
                variants += _augment_spacing(text, analyses)
        if variants:
            self.annotate_lines(variants, augment=False)

    def replace_rules(self, corrections: Mapping[int, EditRule]) -> None:
        """Relabel every occurrence of each pair id in `corrections` with the mapped rule."""
        occurrences = np.frombuffer(self._occurrences, np.uint64)
        id_map = np.arange(len(self.form_rule_pairs))
        for pair_id, rule in corrections.items():
            id_map[pair_id] = self._count_pair(self.form_rule_pairs[pair_id][0], rule)
        old_ids = (occurrences & _PAIR_ID_MASK).astype(np.intp)
        new_ids = id_map[old_ids]
        occurrences ^= (old_ids ^ new_ids).astype(np.uint64)
        new_counts = np.bincount(new_ids, minlength=len(self.form_rule_pairs)).tolist()
        # Split rules have no entries in `_occurrences`, so they keep their counts.
        self.pair_counts = [
            old_count if rule.is_split else new_count
            for (_, rule), old_count, new_count in zip(
                self.form_rule_pairs, self.pair_counts, new_counts, strict=True
            )
        ]

    def iter_line_words(self, line_index: int) -> Iterator[tuple[int, int]]:
        """Yield (offset within the line, pair id) for each word of `lines[line_index]`."""
        start, end = self.line_starts[line_index : line_index + 2]
        first_index = bisect_left(self._occurrences, start << _PAIR_ID_BITS)
        for index in range(first_index, len(self._occurrences)):
            position, pair_id = divmod(self._occurrences[index], 1 << _PAIR_ID_BITS)
            if position >= end:
                return
            yield position - start, pair_id

    def get_pair_sequence(self) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return the pair id of each word in order, and whether it is the first of its line."""
        occurrences = np.frombuffer(self._occurrences, np.uint64)
        line_indices = np.searchsorted(self.line_starts, occurrences >> _PAIR_ID_BITS, "right")
        return (occurrences & _PAIR_ID_MASK).astype(np.int64), np.diff(line_indices, prepend=0) > 0

    def iter_pair_counts(self) -> Iterator[tuple[str, EditRule, int]]:
        """Yield (form, rule, count) for each pair with a non-zero count."""
        for (form, rule), count in zip(self.form_rule_pairs, self.pair_counts, strict=True):
            if count:
                yield form, rule, count

    def add_inflections(self) -> None:
        """Add each form that the teacher generates and `lines` lack, with a count of 1."""
        lemma_counts: Counter[WordAnalysis] = Counter()
        for form, rule, count in self.iter_pair_counts():
            lemma_counts[WordAnalysis(rule.compute_key(form), rule.tag, "", ())] += count
        seen_forms = {form for form, _ in self.form_rule_pairs}
        lemmas = (lemma for lemma, _ in lemma_counts.most_common())
        for form, analysis in self._teacher.generate_inflections(lemmas):
            if form not in seen_forms:
                seen_forms.add(form)
                self._count_pair(form, EditRule.from_analysis(form, analysis))

    def find_pair_ids(
        self, positions: NDArray[np.uint64], lengths: NDArray[np.uint32]
    ) -> NDArray[np.int64]:
        """Return the pair id of the word at each (position, length), or -1 if there is none."""
        occurrences = np.frombuffer(self._occurrences, np.uint64)
        indices = np.searchsorted(occurrences, positions << _PAIR_ID_BITS)
        candidates = occurrences.take(indices, mode="clip")
        pair_ids = (candidates & _PAIR_ID_MASK).astype(np.int64)
        form_lengths = np.array([len(form) for form, _ in self.form_rule_pairs])
        matches_position = (candidates >> _PAIR_ID_BITS) == positions
        return np.where(matches_position & (form_lengths[pair_ids] == lengths), pair_ids, -1)


def _augment_spacing(
    text: TokenizedText, analyses: list[tuple[AnalysedSpan, ...]]
) -> tuple[str, str]:
    """Return two variants of `text` with spacing errors.

    The first has a space before each suffix. The second lacks the space between a suffix and a
    following word whose stem has at most one character.
    """
    with_extra_spaces, with_missing_spaces = list(text.sanitized_text), list(text.sanitized_text)
    follows_suffix = False
    for (position, length, _), start, segments in zip(
        text.tokens, text.sanitized_starts, analyses, strict=True
    ):
        (_, first_analysis), (_, last_analysis) = segments[0], segments[-1]
        rule = EditRule.from_analysis(
            text.lowercase_text[position : position + length], first_analysis
        )
        stem_length = length - rule.strip_length
        if len(segments) == 1 and rule.strip_length and rule.append_suffix == "":
            with_extra_spaces[start + stem_length - 1] += " "
        if follows_suffix and stem_length <= 1 and with_missing_spaces[start - 1] == " ":
            with_missing_spaces[start - 1] = ""
            follows_suffix = False
        else:
            follows_suffix = bool(last_analysis.suffix_class)
    return "".join(with_extra_spaces), "".join(with_missing_spaces)
