"""Training of the lexicon's tables and classifiers on a teacher's annotations.

The order of the stages matters. The suffix classifier is trained with an empty form table. A rare
form is added to that table only if the suffix classifier mispredicts it. The context classifiers
are trained on the examples that the complete tables generate.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from popcore.analysers.compiled import create_kernel
from popcore.analysers.feature_encoder import FeatureEncoder
from popcore.analysers.parse import AnalysedBatch
from popcore.core.analysis.bindings import analyse_texts, collect_examples
from popcore.core.analysis.classifier import LinearClassifier
from popcore.core.analysis.lexicon import (
    CONTEXT_FIELDS,
    MAX_CANDIDATES,
    SUFFIX_FIELDS,
    LexiconTask,
)
from popcore.core.common.hash_table import HashTable, hash_strings
from popcore.languages.base import Language
from popcore.storage.container import Arrays
from popcore.storage.schema import AnalyserSections
from popcore.storage.tables import dump_classifier, dump_hash_table
from popcore.training.analyser._trainer import ClassifierTrainer
from popcore.training.analyser.annotations import EditRule, KeyEdit, TeacherAnnotations
from popcore.training.analyser.entries import EntryEncoder
from popcore.training.analyser.segments import estimate_segment_values
from popcore.training.analyser.suffixes import ScoredRule, train_suffix_table
from popcore.utils.parallel import batch_by_size

_MIN_VOCABULARY_COUNT = 2  # A form or key with this count is always stored.
_MAX_RARE_COUNT = 20  # More frequent forms are not representative of unseen forms.
_HOLDOUT_INTERVAL = 8  # One in this many singleton forms is held out to simulate unseen forms.
# An alternative rule needs this count. If its key differs, it also needs this fraction of the
# form's count.
_MIN_ALTERNATIVE_COUNT = 3
_MIN_ALTERNATIVE_KEY_FRACTION = 0.02

_DEFAULT_HASH_BITS = 15
_LEARNING_RATE = 0.15
_EPOCH_COUNT = 3
# A classifier's prediction is the next word's context, so the second round has better examples.
_CONTEXT_ROUND_COUNT = 2
_BATCH_CHARACTERS = 1 << 20

_FREQUENCY_CLASS_BITS = SUFFIX_FIELDS["a.known"]
_PRIOR_BITS = SUFFIX_FIELDS["b.odds"]

_FEATURE_TEMPLATES = {
    LexiconTask.SUFFIX_SPLIT: [
        "b.odds c.odds depth",
        "a.known a.length a.role b.known b.length b.role",
        "a.known a.length a.role c.known c.length c.role",
        "a.known a.usual a.tag b.known b.usual b.tag",
        "a.known a.usual a.tag c.known c.usual c.tag",
        "a.known b.known b.odds",
        "a.known c.known c.odds",
        "choice",
    ],
    LexiconTask.PARTICLE_ATTACHMENT: [
        "choice gap",
        "choice previous.tag previous.role gap",
        "choice previous.marks marks gap",
        "choice previous.stem previous.role",
        "b previous.role previous.marks gap",
    ],
    LexiconTask.DISAMBIGUATION: [
        "choice marks",
        "choice previous.tag previous.role previous.marks",
        "choice previous.ending",
        "choice previous.stem",
        "choice next.tag next.role",
        "choice next.stem",
        "a b previous.tag previous.role next.tag",
        "a b next.stem marks",
    ],
}


class _FormRules(NamedTuple):
    """The rules that the lexicon keeps for one form.

    Attributes:
        total_count: The number of occurrences of the form.
        rules: The candidate rules, most frequent first.
        particle_rule: The rule for the form as a particle, if it is one only in some contexts.
    """

    total_count: int
    rules: tuple[EditRule, ...]
    particle_rule: EditRule | None


def _get_rule_group(rule: EditRule) -> tuple[object, ...]:
    """Return a value that is equal for rules that the classifiers do not distinguish."""
    if rule.is_clitic:
        return ("particle",)
    return rule.strip_length, rule.append_suffix, rule.tag, rule.suffix_class


def _select_rules(
    rule_counts: list[tuple[EditRule, int]], min_same_key_fraction: float
) -> _FormRules:
    """Select the most frequent rule of a form, and the alternatives above the thresholds."""
    if len(rule_counts) == 1:
        [(rule, count)] = rule_counts
        return _FormRules(count, (rule,), None)
    group_counts: Counter[EditRule] = Counter()
    representatives: dict[object, EditRule] = {}
    for rule, count in sorted(rule_counts, key=lambda item: -item[1]):
        group_counts[representatives.setdefault(_get_rule_group(rule), rule)] += count
    total_count = group_counts.total()
    (default_rule, _), *alternatives = group_counts.most_common()
    if default_rule.is_split:
        return _FormRules(total_count, (default_rule,), None)
    selected = [default_rule]
    for rule, count in alternatives:
        has_same_key = any(
            rule.edit == other.edit and rule.is_clitic == other.is_clitic for other in selected
        )
        min_fraction = min_same_key_fraction if has_same_key else _MIN_ALTERNATIVE_KEY_FRACTION
        if not rule.is_split and count >= max(_MIN_ALTERNATIVE_COUNT, min_fraction * total_count):
            selected.append(rule)
    word_rules = tuple(rule for rule in selected if not rule.is_clitic)[:MAX_CANDIDATES]
    if not word_rules:
        return _FormRules(total_count, (default_rule,), None)
    particle_rule = next((rule for rule in selected if rule.is_clitic), None)
    return _FormRules(total_count, word_rules, particle_rule)


def _build_table(name: str, values: Mapping[str, int]) -> Arrays:
    return dump_hash_table(name, HashTable.build(hash_strings(values), list(values.values())))


def _pack_flags(flags: Iterable[bool]) -> int:
    return sum(flag << index for index, flag in enumerate(flags))


def _encode_key_features(
    annotations: TeacherAnnotations,
    feature_encoder: FeatureEncoder,
    excluded_forms: Container[str] = (),
) -> dict[str, int]:
    """Map each in-vocabulary key to its packed frequency class, most frequent tag and lemma id."""
    key_counts: Counter[str] = Counter()
    top_tags: dict[str, tuple[int, str]] = {}  # The values are (count, tag).
    for form, rule, count in annotations.iter_pair_counts():
        if form not in excluded_forms and (key := rule.compute_key(form)):
            key_counts[key] += count
            top_tags[key] = max(top_tags.get(key, (0, "")), (count, rule.tag))
    max_frequency_class = (1 << _FREQUENCY_CLASS_BITS) - 1
    return {
        key: min(int(math.log(count, 3)) + 1, max_frequency_class)
        | (feature_encoder.encode_tag(top_tags[key][1]) << _FREQUENCY_CLASS_BITS)
        | feature_encoder.encode_lemma(key)
        for key, count in key_counts.items()
        if count >= _MIN_VOCABULARY_COUNT
    }


def _encode_priors(candidates: list[ScoredRule]) -> int:
    """Pack the quantised log odds of the first candidate over each other. 0 means no candidate."""
    packed = 0
    for index, candidate in enumerate(candidates[1:]):
        log_odds = math.log(candidates[0].probability / candidate.probability)
        level = min(int(2 * log_odds) + 1, (1 << _PRIOR_BITS) - 1)
        packed |= level << (_PRIOR_BITS * index)
    return packed


def _create_untrained_classifier(task: LexiconTask, language: Language) -> LinearClassifier:
    fields = SUFFIX_FIELDS if task == LexiconTask.SUFFIX_SPLIT else CONTEXT_FIELDS
    hash_bits = (
        language.disambiguation_bits if task == LexiconTask.DISAMBIGUATION else _DEFAULT_HASH_BITS
    )
    return LinearClassifier.create_zeroed(_FEATURE_TEMPLATES[task], fields, hash_bits)


def _train_classifier(
    task: LexiconTask, language: Language, examples: NDArray[Any], correct_masks: NDArray[np.uint8]
) -> Arrays:
    """Return the sections of the classifier for `task`. `examples` are recorded by the kernel."""
    allowed_masks = np.packbits(examples["candidates"] != 0, axis=1, bitorder="little")[:, 0]
    trainer = ClassifierTrainer(_create_untrained_classifier(task, language), _LEARNING_RATE)
    rng = np.random.default_rng(0)
    for _ in range(_EPOCH_COUNT):
        order = rng.permutation(len(examples))
        trainer.fit_examples(
            examples["features"][order], allowed_masks[order], correct_masks[order]
        )
    return dump_classifier(AnalyserSections.LEXICON_CLASSIFIERS[task], trainer.quantize_weights())


def create_identity_rule(language: Language) -> EditRule:
    """Return the default rule for an out-of-vocabulary word, whose key is its form."""
    return EditRule(0, "", language.tags[0])


def create_untrained_lexicon(language: Language, feature_encoder: FeatureEncoder) -> Arrays:
    """Return the sections of a lexicon with empty tables and zero weights."""
    arrays = dict(EntryEncoder(feature_encoder, create_identity_rule(language)).build_arrays())
    for name in (
        AnalyserSections.FORM_TABLE,
        AnalyserSections.SUFFIX_TABLE,
        AnalyserSections.KEY_TABLE,
        AnalyserSections.COMMON_FORM_TABLE,
    ):
        arrays |= _build_table(name, {})
    for task in LexiconTask:
        arrays |= dump_classifier(
            AnalyserSections.LEXICON_CLASSIFIERS[task], _create_untrained_classifier(task, language)
        )
    return arrays


class _LexiconTrainer:
    """The state that the training stages share. Each stage replaces sections in `arrays`."""

    def __init__(
        self, annotations: TeacherAnnotations, feature_encoder: FeatureEncoder, untrained: Arrays
    ) -> None:
        self.arrays = dict(untrained)
        self._annotations = annotations
        self._language = annotations.language
        self._feature_encoder = feature_encoder
        self._identity_rule = create_identity_rule(self._language)
        self._entry_encoder = EntryEncoder(feature_encoder, self._identity_rule)
        rule_counts_by_form = defaultdict(list)
        for form, rule, count in annotations.iter_pair_counts():
            rule_counts_by_form[form].append((rule, count))
        self._form_rules = {
            form: _select_rules(rule_counts, self._language.min_ambiguity_ratio)
            for form, rule_counts in rule_counts_by_form.items()
        }
        self._frequent_forms = sorted(
            (
                form
                for form, (count, _, _) in self._form_rules.items()
                if count >= _MIN_VOCABULARY_COUNT
            ),
            key=lambda form: -self._form_rules[form].total_count,
        )
        # Assign the lowest indices to the most frequent rules, so that they share cache lines.
        self._encode_forms(self._frequent_forms)

    def _encode_forms(self, forms: Iterable[str]) -> dict[str, int]:
        """Map each of `forms` to its entry."""
        entries = {}
        encoder = self._entry_encoder
        for form in forms:
            _, rules, particle_rule = self._form_rules[form]
            if len(rules) > 1 or particle_rule:
                entries[form] = encoder.encode_ambiguous_entry(form, rules, particle_rule)
            else:
                entries[form] = encoder.encode_entry(rules[0], rules[0].compute_key(form))
        return entries

    def _set_key_table(self, excluded_forms: Container[str] = ()) -> None:
        features = _encode_key_features(self._annotations, self._feature_encoder, excluded_forms)
        self.arrays |= _build_table(AnalyserSections.KEY_TABLE, features)

    def _set_form_table(self, forms: Iterable[str]) -> None:
        self.arrays |= _build_table(AnalyserSections.FORM_TABLE, self._encode_forms(forms))
        self.arrays |= self._entry_encoder.build_arrays()

    def _set_suffix_table(self, examples: Mapping[str, EditRule]) -> dict[int, KeyEdit]:
        """Train the suffix table on `examples`, and return the edit of each candidate entry."""
        encoder = self._entry_encoder
        candidate_set_indices = {}
        edits_by_entry = {}
        for suffix, candidates in train_suffix_table(examples.items(), self._identity_rule).items():
            entries = [encoder.encode_entry(rule) for rule, _ in candidates]
            for entry, (rule, _) in zip(entries, candidates, strict=True):
                edits_by_entry[entry] = rule.edit
            candidate_set_indices[suffix] = encoder.add_candidate_set(
                entries or [encoder.encode_entry(self._identity_rule)], _encode_priors(candidates)
            )
        self.arrays |= _build_table(AnalyserSections.SUFFIX_TABLE, candidate_set_indices)
        self.arrays |= encoder.build_arrays()
        return edits_by_entry

    def _train_suffix_classifier(
        self, held_out: Mapping[str, EditRule], edits_by_entry: Mapping[int, KeyEdit]
    ) -> None:
        examples = collect_examples(create_kernel(self.arrays), tuple(held_out))
        gold_edits = {}  # The keys are (position, length).
        position = 0
        for form, rule in held_out.items():
            gold_edits[position, len(form)] = rule.edit
            position += len(form) + 1
        correct_masks = [
            _pack_flags(
                span in gold_edits and edits_by_entry.get(entry) == gold_edits[span]
                for entry in entries
            )
            for span, entries in zip(
                examples[["start", "length"]].tolist(), examples["candidates"].tolist(), strict=True
            )
        ]
        self.arrays |= _train_classifier(
            LexiconTask.SUFFIX_SPLIT, self._language, examples, np.array(correct_masks, np.uint8)
        )

    def train_suffix_model(self) -> None:
        """Build the suffix and key tables, and train the classifier that selects a suffix."""
        rare_forms = {
            form: rules[0]
            for form, (count, rules, _) in self._form_rules.items()
            if count <= _MAX_RARE_COUNT and rules[0].append_suffix is not None
        }
        singletons = [form for form in rare_forms if self._form_rules[form].total_count == 1]
        held_out = {form: rare_forms.pop(form) for form in singletons[::_HOLDOUT_INTERVAL]}
        edits_by_entry = self._set_suffix_table(rare_forms)
        self._set_key_table(excluded_forms=held_out)
        self._train_suffix_classifier(held_out, edits_by_entry)
        self._set_key_table()

    def build_segment_table(self) -> None:
        """Store the costs of the segments into which unspaced text may be split."""
        if self._language.has_variable_spacing:
            values = estimate_segment_values(self._annotations)
            self.arrays |= _build_table(AnalyserSections.COMMON_FORM_TABLE, values)

    def _find_mispredicted_forms(self, forms: list[str]) -> list[str]:
        """Return the `forms` whose last word, as analysed with `arrays`, contradicts their rule."""
        batch = AnalysedBatch(*analyse_texts(create_kernel(self.arrays), tuple(forms)))
        last_indices = np.maximum(batch.offsets[1:] - 1, 0)
        lengths = batch.words["length"][last_indices].tolist()
        mispredicted = []
        for form, key, length in zip(
            forms, batch.get_key_strings(last_indices), lengths, strict=True
        ):
            rule = self._form_rules[form].rules[0]
            if rule.is_split:
                is_correct = length == rule.strip_length
            else:
                is_correct = length == len(form) and key == rule.compute_key(form)
            if not is_correct:
                mispredicted.append(form)
        return mispredicted

    def build_form_table(self) -> None:
        """Store the frequent forms, and the other forms that the suffix model mispredicts."""
        self._set_form_table(self._frequent_forms)
        other_forms = [
            form
            for form, (count, _, _) in self._form_rules.items()
            if count < _MIN_VOCABULARY_COUNT
        ]
        self._set_form_table(self._frequent_forms + self._find_mispredicted_forms(other_forms))

    def _build_labels(self) -> dict[LexiconTask, NDArray[np.uint8]]:
        """Return, for each context task, the bit mask of the correct classes by pair id.

        Each array ends with an extra 0, which is the label of pair id -1.
        """
        pairs = self._annotations.form_rule_pairs
        attachment_labels, rule_labels = np.zeros((2, len(pairs) + 1), np.uint8)
        for pair_id, (form, rule) in enumerate(pairs):
            _, candidates, particle_rule = self._form_rules[form]
            if particle_rule:
                attachment_labels[pair_id] = 1 << rule.is_clitic
            if len(candidates) > 1 and not rule.is_clitic:
                group = _get_rule_group(rule)
                group_mask = _pack_flags(_get_rule_group(other) == group for other in candidates)
                edit_mask = _pack_flags(other.edit == rule.edit for other in candidates)
                rule_labels[pair_id] = group_mask or edit_mask
        return {
            LexiconTask.PARTICLE_ATTACHMENT: attachment_labels,
            LexiconTask.DISAMBIGUATION: rule_labels,
        }

    def _collect_context_examples(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """Analyse the annotated lines, and return the context tasks' examples and pair ids."""
        kernel = create_kernel(self.arrays)
        example_batches, position_batches = [], []
        line_index = 0
        for lines in batch_by_size(self._annotations.lines, _BATCH_CHARACTERS):
            examples = collect_examples(kernel, tuple(lines))
            examples = examples[examples["task"] != LexiconTask.SUFFIX_SPLIT]
            batch_start = np.uint64(self._annotations.line_starts[line_index])
            example_batches.append(examples)
            position_batches.append(examples["start"] + batch_start)
            line_index += len(lines)
        examples, positions = np.concatenate(example_batches), np.concatenate(position_batches)
        return examples, self._annotations.find_pair_ids(positions, examples["length"])

    def train_context_classifiers(self) -> None:
        """Train the particle attachment and disambiguation classifiers."""
        labels_by_task = self._build_labels()
        for _ in range(_CONTEXT_ROUND_COUNT):
            examples, pair_ids = self._collect_context_examples()
            for task, labels in labels_by_task.items():
                task_mask = examples["task"] == task
                self.arrays |= _train_classifier(
                    task, self._language, examples[task_mask], labels[pair_ids[task_mask]]
                )


def train_lexicon(
    annotations: TeacherAnnotations, feature_encoder: FeatureEncoder, untrained: Arrays
) -> Arrays:
    """Return the sections of the `untrained` analyser, with a lexicon trained on `annotations`."""
    trainer = _LexiconTrainer(annotations, feature_encoder, untrained)
    trainer.train_suffix_model()
    trainer.build_segment_table()
    trainer.build_form_table()
    trainer.train_context_classifiers()
    return trainer.arrays
