"""A suffix trie that predicts the edit rules of out-of-vocabulary words, trained on rare words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from popcore.core.analysis.lexicon import MAX_CANDIDATES, MAX_SUFFIX_LENGTH
from popcore.training.analyser.annotations import EditRule, KeyEdit

_SMOOTHING_COUNT = 1.5  # The pseudo-count of the parent suffix's distribution.
_MIN_LOG_LIKELIHOOD_GAIN = 3.0  # A suffix that gains less over its parent is pruned.
_MIN_PROBABILITY = 0.0005

_LabelledForm = tuple[str, EditRule]


class ScoredRule(NamedTuple):
    """A rule, and the probability of its edit given a suffix."""

    rule: EditRule
    probability: float


def _estimate_candidates(
    examples: list[_LabelledForm], suffix_length: int, parent_candidates: list[ScoredRule]
) -> list[ScoredRule]:
    """Return the most probable edits that strip at most `suffix_length` characters.

    Each edit is represented by its most frequent rule.
    """
    edit_counts: dict[KeyEdit, float] = defaultdict(float)
    rules: dict[KeyEdit, EditRule] = {}
    for rule, count in Counter(rule for _, rule in examples).most_common():
        if rule.strip_length <= suffix_length:
            edit_counts[rule.edit] += count
            rules.setdefault(rule.edit, rule)
    for rule, probability in parent_candidates:
        edit_counts[rule.edit] += _SMOOTHING_COUNT * probability
        rules.setdefault(rule.edit, rule)
    total = len(examples) + _SMOOTHING_COUNT
    candidates = [ScoredRule(rules[edit], count / total) for edit, count in edit_counts.items()]
    return sorted(candidates, key=lambda candidate: -candidate.probability)[:MAX_CANDIDATES]


def _compute_log_likelihood(edits: list[KeyEdit], candidates: list[ScoredRule]) -> float:
    log_probabilities = {
        rule.edit: math.log(max(probability, _MIN_PROBABILITY)) for rule, probability in candidates
    }
    min_log_probability = math.log(_MIN_PROBABILITY)
    return sum(log_probabilities.get(edit, min_log_probability) for edit in edits)


def _expand_suffix(
    suffix: str,
    examples: list[_LabelledForm],
    parent_candidates: list[ScoredRule],
    suffix_table: dict[str, list[ScoredRule]],
) -> bool:
    """Add `suffix` and its extensions to `suffix_table`, and return whether `suffix` was kept.

    A suffix is kept if it has one character, if it improves the log-likelihood of `examples`
    over `parent_candidates`, or if one of its extensions is kept.
    """
    length = len(suffix)
    edits = [rule.edit for _, rule in examples]
    candidates = _estimate_candidates(examples, length, parent_candidates)
    log_likelihood = _compute_log_likelihood(edits, candidates)
    gain = log_likelihood - _compute_log_likelihood(edits, parent_candidates)
    is_kept = length == 1 or gain > _MIN_LOG_LIKELIHOOD_GAIN
    if length < MAX_SUFFIX_LENGTH and edits.count(candidates[0].rule.edit) < len(edits):
        examples_by_character = defaultdict(list)
        for example in examples:
            form, _ = example
            if len(form) > length:
                examples_by_character[form[-length - 1]].append(example)
        for character, group in examples_by_character.items():
            if len(group) > 1:
                is_kept |= _expand_suffix(character + suffix, group, candidates, suffix_table)
    if is_kept and suffix:
        suffix_table[suffix] = [
            candidate for candidate in candidates if candidate.probability >= _MIN_PROBABILITY
        ]
    return is_kept


def train_suffix_table(
    examples: Iterable[_LabelledForm], identity_rule: EditRule
) -> dict[str, list[ScoredRule]]:
    """Map suffixes to their most probable rules. `identity_rule` is the prior at the root."""
    suffix_table: dict[str, list[ScoredRule]] = {}
    _expand_suffix("", list(examples), [ScoredRule(identity_rule, 1)], suffix_table)
    return suffix_table
