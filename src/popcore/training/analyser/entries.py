"""Encoding of edit rules in the array formats of `popcore.core.analysis.lexicon`."""

from collections.abc import Sequence

import numpy as np

from popcore.analysers.feature_encoder import FeatureEncoder
from popcore.core.analysis.lexicon import MAX_CANDIDATES, MAX_FORM_LENGTH, EntryField, RuleFlag
from popcore.errors import LimitError
from popcore.storage.container import Arrays
from popcore.storage.schema import AnalyserSections
from popcore.training.analyser.annotations import SPLIT_MARKER, EditRule

_SPLIT_FLAG = int(EntryField.SPLIT)
_AMBIGUOUS_FLAG = int(EntryField.AMBIGUOUS)
_CLITIC_FLAG = int(EntryField.IS_CLITIC)
_MAX_INDEX = int(EntryField.INDEX_MASK)
# Flags in the last column of the rule array.

# feature_bits, strip_length, append_suffix, is_abbreviation
_EncodedRule = tuple[int, int, str | None, bool]


def _validate_index(index: int) -> int:
    if index > _MAX_INDEX:
        raise LimitError(
            f"the lexicon exceeds the limit of {_MAX_INDEX:,} rules or candidate sets; "
            "reduce max_words (--max-words)"
        )
    return index


class EntryEncoder:
    """Assigns indices to distinct rules and candidate sets, in order of first use."""

    def __init__(self, feature_encoder: FeatureEncoder, identity_rule: EditRule) -> None:
        """`identity_rule` is the default for an out-of-vocabulary word."""
        self._feature_encoder = feature_encoder
        # Rule 0 is the default, which no entry refers to because a hash table cannot store 0.
        # Rule n, up to the maximum token length, splits off the last n characters.
        split_rules = (EditRule(length, SPLIT_MARKER) for length in range(1, MAX_FORM_LENGTH + 1))
        self._rules = [self._encode_rule(rule) for rule in (identity_rule, *split_rules)]
        self._rule_indices = {rule: index for index, rule in enumerate(self._rules) if index}
        self._candidate_set_indices = {((0,) * (MAX_CANDIDATES + 1), ""): 0}

    def _encode_rule(self, rule: EditRule) -> _EncodedRule:
        bits = self._feature_encoder.encode_morphology(
            rule.tag, rule.suffix_class, rule.suffix_morphemes
        )
        return bits, rule.strip_length, rule.append_suffix, rule.is_abbreviation

    def encode_entry(self, rule: EditRule, key: str | None = None) -> int:
        """Return the entry that applies `rule`. `key` is the resulting key, if it is known."""
        encoded_rule = self._encode_rule(rule)
        index = _validate_index(self._rule_indices.setdefault(encoded_rule, len(self._rules)))
        if index == len(self._rules):
            self._rules.append(encoded_rule)
        flags = (_SPLIT_FLAG if rule.is_split else 0) | (_CLITIC_FLAG if rule.is_clitic else 0)
        return index | flags | self._feature_encoder.encode_lemma(key)

    def add_candidate_set(
        self, entries: Sequence[int], particle_or_prior: int, form: str = ""
    ) -> int:
        """Return the index of a candidate set. Sets that differ in `form` are never shared."""
        row = (*entries, *[0] * (MAX_CANDIDATES - len(entries)), particle_or_prior)
        indices = self._candidate_set_indices
        return _validate_index(indices.setdefault((row, form), len(indices)))

    def encode_ambiguous_entry(
        self, form: str, rules: Sequence[EditRule], particle_rule: EditRule | None
    ) -> int:
        """Return the entry of a `form` whose context selects one of `rules` or `particle_rule`."""
        # The kernel requires all candidates of a form to strip the same number of characters.
        strip_length = max(rule.strip_length for rule in rules)
        entries = []
        for rule in rules:
            key = rule.compute_key(form)
            suffix = None if key is None else key[len(form) - strip_length :]
            aligned_rule = rule._replace(strip_length=strip_length, append_suffix=suffix)
            entries.append(self.encode_entry(aligned_rule, key))
        if particle_rule is None:
            return _AMBIGUOUS_FLAG | self.add_candidate_set(entries, 0, form)
        index = self.add_candidate_set(entries, self.encode_entry(particle_rule), form)
        return _AMBIGUOUS_FLAG | _CLITIC_FLAG | index

    def build_arrays(self) -> Arrays:
        """Return the sections for the rules, their suffixes and the candidate sets."""
        suffix_offsets: dict[str, int] = {}
        code_points: list[int] = []
        rule_rows = []
        for feature_bits, strip_length, append_suffix, is_abbreviation in self._rules:
            suffix = append_suffix or ""
            if suffix not in suffix_offsets:
                suffix_offsets[suffix] = len(code_points)
                code_points += map(ord, suffix)
            flags = 0 if append_suffix is None else RuleFlag.HAS_KEY
            flags |= RuleFlag.IS_ABBREVIATION if is_abbreviation else 0
            rule_rows.append(
                (feature_bits, strip_length, suffix_offsets[suffix], len(suffix), flags)
            )
        return {
            AnalyserSections.LEMMA_RULES: np.array(rule_rows, np.uint32),
            AnalyserSections.RULE_SUFFIXES: np.array(code_points, np.uint32),
            AnalyserSections.CANDIDATE_SETS: np.array(
                [row for row, _ in self._candidate_set_indices], np.uint32
            ),
        }
