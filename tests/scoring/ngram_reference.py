"""A reference implementation of `order`, `unigram` and the terms of `fluency` in docs/scores.md.

Only each word's symbols and head come from popcore. All counting and smoothing is done here.
"""

from collections import Counter, defaultdict
from math import log

import numpy as np
from reference import Reference

from popcore.core.analysis.lexicon import SpellingField
from popcore.core.scoring.symbols import (
    LAYOUT,
    compute_symbols,
    get_morph_features,
    get_symbol_classes,
)
from popcore.scoring.scorer import get_pipeline

BOUNDARY, COMMA = LAYOUT["boundary"], LAYOUT["comma"]
CLASS_COUNT = 512
UNSEEN_SYMBOL_PROBABILITY = 1e-7
CLASS_ARC_PRIOR_COUNT = 50


class KneserNeyLevel:
    """One order of an interpolated modified Kneser-Ney model.

    Args:
        counts: The count of each (context, event).
        is_retained: Whether pruning retains an n-gram, given its context and event.
    """

    def __init__(self, counts, is_retained):
        n = [1 + list(counts.values()).count(k) for k in range(5)]
        y = n[1] / (n[1] + 2 * n[2])
        discounts = {
            k: np.clip(k - (k + 1) * y * n[k + 1] / n[k], 0.1, k - 0.01) for k in (1, 2, 3)
        }
        totals = Counter()
        for (context, _), count in counts.items():
            totals[context] += count
        self.counts, self.discounted = counts, defaultdict(dict)
        for (context, event), count in counts.items():
            if is_retained(context, event):
                discounted_count = count - discounts[min(count, 3)]
                self.discounted[context][event] = discounted_count / totals[context]

    def interpolate(self, context, event, lower_probability):
        discounted = self.discounted[context]
        return discounted.get(event, 0) + (1 - sum(discounted.values())) * lower_probability


def get_class(symbol):
    return int(get_symbol_classes(np.array([symbol], np.uint32))[0])


def get_key_id(symbol):
    """Return the id of a key's symbol, 0 for an unknown key, or None for any other symbol."""
    offset = symbol - LAYOUT["first_key"]
    return offset >> LAYOUT["key_shift"] if offset >= 0 else None


def get_head_class(symbol):
    """Return the class of a head's symbol, and for a key whether it is inflected."""
    is_inflected = get_key_id(symbol) is not None and bool(symbol >> (LAYOUT["key_shift"] - 1) & 1)
    return get_class(symbol), is_inflected


def to_class_ngram(context, symbol):
    return tuple(map(get_class, context)), get_class(symbol)


def iter_ngrams(symbols, order):
    context = initial_context = (BOUNDARY,) * (order - 1)
    for symbol in symbols:
        yield context, symbol
        context = initial_context if symbol == BOUNDARY else (*context[1:], symbol)


def estimate_levels(ngrams, min_count):
    """Return a level for each order, from unigrams up. Lower orders use continuation counts."""
    levels, counts = [], Counter(ngrams)
    for length in range(len(ngrams[0][0]), 0, -1):
        occurrences = Counter((context[-length:], event) for context, event in ngrams)
        retained = {ngram for ngram, count in occurrences.items() if count >= min_count}
        levels.append(KneserNeyLevel(counts, lambda *ngram, retained=retained: ngram in retained))
        counts = Counter((context[1:], event) for context, event in counts)
    return [KneserNeyLevel(counts, lambda *_: True), *reversed(levels)]


class NgramReference:
    def __init__(self, scorer, documents, min_count, separate_suffixes):
        self.scorer, self.separate_suffixes = scorer, separate_suffixes
        self.count_reference = Reference(scorer, documents)
        key_counts = self.count_reference.key_counts.values()
        self.max_key_id = sum(count >= min_count for count in key_counts)
        self.unknown_key_count = max(len(key_counts) - self.max_key_id, 1)

        symbols, arcs = [], Counter()
        for document in documents:
            document_symbols, document_arcs = self.analyse_text(document)
            symbols += document_symbols
            arcs.update(document_arcs)
        symbol_counts = Counter(symbols)

        def estimate_emissions(counts):
            by_class = {(get_class(symbol), symbol): count for symbol, count in counts.items()}
            return KneserNeyLevel(by_class, lambda _, symbol: symbol_counts[symbol] >= min_count)

        unigrams, *self.symbol_levels = estimate_levels(list(iter_ngrams(symbols, 3)), min_count)
        class_ngrams = [to_class_ngram(*ngram) for ngram in iter_ngrams(symbols, 4)]
        self.class_levels = estimate_levels(class_ngrams, min_count)
        self.emissions = estimate_emissions({s: count for (_, s), count in unigrams.counts.items()})
        self.unigram_emissions = estimate_emissions(symbol_counts)
        self.class_counts = Counter(map(get_class, symbols))
        self.arc_level = KneserNeyLevel(arcs, lambda *arc: arcs[arc] >= min_count)
        self.label_counts = Counter(label for _, label in arcs.elements())
        self.class_arcs = Counter((get_head_class(head), label) for head, label in arcs.elements())
        self.head_class_counts = Counter(head for head, _ in self.class_arcs.elements())
        median_count = np.median(list(self.head_class_counts.values()))
        self.min_class_arc_ratio = max(
            CLASS_ARC_PRIOR_COUNT / (median_count + CLASS_ARC_PRIOR_COUNT), 0.01
        )

    def analyse_text(self, text):
        """Return the symbols of `text`, and its arcs as (head's symbol, dependent's label).

        A label is the classes of the dependent and of its suffix, and its side of the head.
        """
        parse = get_pipeline(self.scorer).input.analyse((text,))
        ids = get_pipeline(self.scorer).model.keys.find(np.ascontiguousarray(parse.words["key"]))
        ids[ids > self.max_key_id] = 0
        shapes = get_morph_features(parse.words)
        symbols, _, _, starts = compute_symbols(shapes, parse.heads, ids, self.separate_suffixes)
        word_symbols = [part.tolist() for part in np.split(symbols, starts[1:])]
        arcs = []
        for index, word in enumerate(self.scorer.explain(text).words):
            if word.head is not None:
                classes = [get_class(s) for s in word_symbols[index] if s not in (BOUNDARY, COMMA)]
                arcs.append((word_symbols[word.head][0], (*classes, index < word.head)))
        return symbols.tolist(), arcs

    def compute_class_probability(self, context, symbol):
        class_context, symbol_class = to_class_ngram(context, symbol)
        probability = 1 / CLASS_COUNT
        for length, level in enumerate(self.class_levels):
            probability = level.interpolate(class_context[3 - length :], symbol_class, probability)
        return probability

    def compute_ngram_probability(self, context, symbol):
        probability = self.compute_class_probability(context, symbol)
        probability *= self.emissions.interpolate(
            get_class(symbol), symbol, UNSEEN_SYMBOL_PROBABILITY
        )
        for length, level in enumerate(self.symbol_levels, 1):
            probability = level.interpolate(context[-length:], symbol, probability)
        return probability

    def compute_unigram_probability(self, symbol):
        symbol_class = get_class(symbol)
        prior = (self.class_counts[symbol_class] + 0.5) / (
            self.class_counts.total() + CLASS_COUNT / 2
        )
        return prior * self.unigram_emissions.interpolate(
            symbol_class, symbol, UNSEEN_SYMBOL_PROBABILITY
        )

    def compute_arc_ratio(self, head, label):
        """Compute p(label | head) / p(label). For an unseen label, any p(label) cancels out."""
        prior = self.label_counts[label] / self.label_counts.total() or 1
        head_class, class_ratio = get_head_class(head), self.min_class_arc_ratio
        if count := self.class_arcs[head_class, label]:
            total = self.head_class_counts[head_class] + CLASS_ARC_PRIOR_COUNT
            class_ratio = max((count / prior + CLASS_ARC_PRIOR_COUNT) / total, class_ratio)
        return self.arc_level.interpolate(head, label, class_ratio * prior) / prior

    def compute_spelling_terms(self, text):
        """Only the flags for a foreign script and an unattested inflection come from popcore."""
        words = self.scorer.explain(text).words
        spellings = get_pipeline(self.scorer).input.analyse((text,)).words["spelling"].tolist()
        entropy, unattested_cost = (5, 4) if self.separate_suffixes else (2.3, 5)
        terms = dict.fromkeys(["unknown_count", "spelling_log_prob", "foreign_count"], 0)
        oov_count = 0
        for word, spelling in zip(words, spellings, strict=True):
            if word.key is not None:
                is_unknown = not self.count_reference.key_counts[word.key]
                is_foreign = bool(spelling & SpellingField.IS_FOREIGN)
                is_unattested = bool(spelling & SpellingField.IS_UNATTESTED)
                terms["spelling_log_prob"] -= is_unknown * entropy * (min(len(word.key), 63) - 1)
                terms["spelling_log_prob"] -= is_unattested * unattested_cost
                terms["unknown_count"] += is_unknown
                terms["foreign_count"] += is_foreign
                oov_count += is_unknown or is_foreign
        return terms | {"oov_excess": max(oov_count - len(words) / 3, 0)}

    def compute_terms(self, text):
        """Compute the sum over `text` of each term of `fluency`, by the term's name."""
        symbols, arcs = self.analyse_text(text)
        symbols = symbols or [BOUNDARY]
        terms = dict.fromkeys(
            ["ngram_log_prob", "unigram_log_prob", "class_log_prob", "repeat_count"], 0
        )
        for context, symbol in iter_ngrams(symbols, 4):
            key_id = get_key_id(symbol)
            divisor = self.unknown_key_count if key_id == 0 else 1
            terms["ngram_log_prob"] += log(
                self.compute_ngram_probability(context, symbol) / divisor
            )
            terms["unigram_log_prob"] += log(self.compute_unigram_probability(symbol) / divisor)
            terms["class_log_prob"] += log(self.compute_class_probability(context, symbol))
            terms["repeat_count"] += bool(key_id) and key_id in map(get_key_id, context[-2:])
        spelling_terms = self.compute_spelling_terms(text)
        for name in "ngram_log_prob", "unigram_log_prob":
            terms[f"total_{name}"] = terms[name] + spelling_terms["spelling_log_prob"]
        return (
            terms
            | spelling_terms
            | {
                "pairing": self.count_reference.compute_features(text)["pairing"],
                "arc_log_ratio": sum(log(self.compute_arc_ratio(*arc)) for arc in arcs),
                "sentence_count": symbols.count(BOUNDARY),
                "token_count": len(self.scorer.explain(text).words) + symbols.count(BOUNDARY),
            }
        )
