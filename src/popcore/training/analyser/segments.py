"""Estimation of the costs with which `popcore.core.analysis.segmenter` splits unspaced text."""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.core.analysis.segmenter import (
    MAX_SUFFIX_LENGTH,
    MAX_WORD_LENGTH,
    SUFFIX_MARKER,
    SegmentField,
    SegmentState,
)
from popcore.languages.korean import MODIFIER_TAGS, PREDICATE_TAGS
from popcore.training.analyser.annotations import EditRule, TeacherAnnotations

_NATS_PER_COST = 0.6
_MAX_COST = (1 << SegmentField.COST_BITS) - 1
_MIN_SEGMENT_COUNT = 2
_MIN_PREDICATE_KEY_COUNT = 40  # Every known inflection of such a predicate is a segment.
_GENERATED_FORM_COUNT = 0.3  # The pseudo-count of an inflection that the corpus lacks.
_SMOOTHING_COUNT = 4.0  # The pseudo-count of the distribution of states before a word's class.
_STATE_BY_SUFFIX_CLASS = {
    "adnominal": SegmentState.ADNOMINAL,
    "serial": SegmentState.CONNECTIVE,
    "coordinate": SegmentState.CONNECTIVE,
}


class _Settings(NamedTuple):
    """The fields of `SegmenterSettings`, in order."""

    unknown_word_cost: int = 5
    unknown_letter_cost: int = 10
    short_boundary_cost: int = 2
    min_long_length: int = 7
    min_unspaced_length: int = 15


_SETTINGS = _Settings()


def _get_state(rule: EditRule) -> SegmentState:
    """Return the state after a word with `rule`."""
    if rule.suffix_class or rule.append_suffix is None or rule.tag in PREDICATE_TAGS:
        return _STATE_BY_SUFFIX_CLASS.get(rule.suffix_class, SegmentState.PHRASE_END)
    return SegmentState.MODIFIER if rule.tag in MODIFIER_TAGS else SegmentState.NOUN


def _get_flags(rule: EditRule) -> int:
    """Return the bits above the costs for a word with `rule`."""
    predicate_flag = SegmentField.IS_PREDICATE if rule.tag in PREDICATE_TAGS else 0
    return SegmentField.HAS_COSTS | predicate_flag | (_get_state(rule) << SegmentField.STATE_SHIFT)


def _pack_fields(fields: NDArray[np.int64]) -> NDArray[np.int64]:
    """Pack the last axis of `fields`, COST_BITS for each item."""
    shifts = int(SegmentField.COST_BITS) * np.arange(fields.shape[-1])
    return np.asarray((fields << shifts).sum(axis=-1))


def _quantize_costs(probabilities: NDArray[np.float64]) -> NDArray[np.int64]:
    costs = np.rint(-np.log(probabilities) / _NATS_PER_COST).astype(np.int64)
    return np.clip(costs, 0, _MAX_COST)


def _count_preceding_states(annotations: TeacherAnnotations) -> NDArray[np.float64]:
    """Return how often each pair follows each state, with a row for each pair id."""
    states = np.array([_get_state(rule) for _, rule in annotations.form_rule_pairs])
    pair_ids, starts_line = annotations.get_pair_sequence()
    preceding = np.where(starts_line, SegmentState.PHRASE_END, np.roll(states[pair_ids], 1))
    counts = np.bincount(
        pair_ids * len(SegmentState) + preceding, minlength=len(states) * len(SegmentState)
    )
    return counts.reshape(len(states), -1).astype(np.float64)


class _Occurrences(NamedTuple):
    """The segments that pairs contribute, as parallel lists with one item a contribution."""

    segments: list[str]
    flags: list[int]
    pair_ids: list[int]

    def add(self, segment: str, flags: int, pair_id: int) -> None:
        self.segments.append(segment)
        self.flags.append(flags)
        self.pair_ids.append(pair_id)


def _collect_segments(annotations: TeacherAnnotations) -> _Occurrences:
    """List each word, and the stem and the suffix of each inflected noun."""
    occurrences = _Occurrences([], [], [])
    noun_flags = _get_flags(EditRule(0, ""))
    flags_by_rule: dict[EditRule, int] = {}
    for pair_id, (form, rule) in enumerate(annotations.form_rule_pairs):
        if rule.is_split or rule.is_clitic:
            continue
        flags = flags_by_rule.get(rule) or flags_by_rule.setdefault(rule, int(_get_flags(rule)))
        if len(form) <= MAX_WORD_LENGTH:
            occurrences.add(form, flags, pair_id)
        if rule.append_suffix == "" and rule.strip_length and rule.tag not in PREDICATE_TAGS:
            if len(form) - rule.strip_length <= MAX_WORD_LENGTH:
                occurrences.add(form[: -rule.strip_length], noun_flags, pair_id)
            if rule.strip_length <= MAX_SUFFIX_LENGTH:
                occurrences.add(form[-rule.strip_length :] + SUFFIX_MARKER, flags, pair_id)
    return occurrences


def _find_frequent_inflections(annotations: TeacherAnnotations) -> set[str]:
    """Return the forms of frequent predicates."""
    inflections = [
        (form, rule.compute_key(form), count)
        for form, rule, count in annotations.iter_pair_counts()
        if rule.tag in PREDICATE_TAGS
    ]
    key_counts: Counter[str | None] = Counter()
    for _, key, count in inflections:
        key_counts[key] += count
    return {form for form, key, _ in inflections if key_counts[key] >= _MIN_PREDICATE_KEY_COUNT}


def estimate_segment_values(annotations: TeacherAnnotations) -> dict[str, int]:
    """Return the segment table: each segment's negative log probability after each state."""
    pair_counts = _count_preceding_states(annotations)
    state_totals = pair_counts.sum(axis=0) + 1
    pair_totals = np.maximum(pair_counts.sum(axis=1), _GENERATED_FORM_COUNT)
    occurrences = _collect_segments(annotations)
    segment_ids: dict[str, int] = {}
    rows = np.array(
        [segment_ids.setdefault(segment, len(segment_ids)) for segment in occurrences.segments],
        np.intp,
    )
    flag_values, flag_ids = np.unique(occurrences.flags, return_inverse=True)

    counts = np.zeros((len(segment_ids), len(SegmentState)))
    np.add.at(counts, rows, pair_counts[occurrences.pair_ids])
    flag_counts = np.zeros((len(segment_ids), len(flag_values)))
    np.add.at(flag_counts, (rows, flag_ids), pair_totals[occurrences.pair_ids])
    totals, classes = flag_counts.sum(axis=1, keepdims=True), flag_counts.argmax(axis=1)
    priors = np.ones((len(flag_values), len(SegmentState)))
    np.add.at(priors, classes, counts / totals)
    priors /= priors.sum(axis=1, keepdims=True)
    smoothed = counts + _SMOOTHING_COUNT * priors[classes]
    probabilities = totals * smoothed / smoothed.sum(axis=1, keepdims=True) / state_totals

    is_suffix = np.array([segment.endswith(SUFFIX_MARKER) for segment in segment_ids], bool)
    noun_count = totals[is_suffix].sum() + state_totals[SegmentState.NOUN]
    probabilities[is_suffix] = totals[is_suffix] / noun_count
    values = flag_values[classes] | _pack_fields(_quantize_costs(probabilities))
    inflections = _find_frequent_inflections(annotations)
    table = {
        segment: value
        for segment, value, total in zip(
            segment_ids, values.tolist(), totals[:, 0].tolist(), strict=True
        )
        if total >= _MIN_SEGMENT_COUNT or segment in inflections
    }
    table[SUFFIX_MARKER] = SegmentField.HAS_COSTS | int(_pack_fields(np.array(_SETTINGS)))
    return table
