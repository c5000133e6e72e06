"""A reference implementation of docs/scores.md. Only keys, heads and means come from popcore."""

from collections import Counter
from math import log

from popcore.scoring.scorer import get_pipeline


def iter_arcs(words):
    """Yield the (dependent, governor) indices of the arcs between keyed words."""
    for i, word in enumerate(words):
        head = word.head
        while head is not None and words[head].key is None:
            head = words[head].head
        if word.key is not None and head is not None:
            yield i, head


def compute_mean(values):
    return sum(values) / len(values) if values else 0


class Reference:
    def __init__(self, scorer, documents, min_count=1, min_pair_count=1):
        self.analyse = lambda text: scorer.explain(text).words
        self.means = get_pipeline(scorer).model.corpus.means
        self.key_counts, self.document_counts, self.pair_counts = Counter(), Counter(), Counter()
        for document in documents:
            words = self.analyse(document)
            keys = [word.key for word in words if word.key is not None]
            self.key_counts.update(keys)
            self.document_counts.update(set(keys))
            self.pair_counts.update(
                (words[dependent].key, words[governor].key)
                for dependent, governor in iter_arcs(words)
            )
        self.total = self.key_counts.total()
        for key in [key for key, count in self.key_counts.items() if count < min_count]:
            del self.key_counts[key], self.document_counts[key]
        for (dependent, governor), count in list(self.pair_counts.items()):
            if count < min_pair_count or not (
                self.key_counts[dependent] and self.key_counts[governor]
            ):
                del self.pair_counts[dependent, governor]

    def compute_cmc(self, key):
        return log(self.key_counts[key]) if self.key_counts[key] else 0

    def compute_cmc_df(self, key):
        """Compute f(w)."""
        return (
            self.compute_cmc(key) * log(self.document_counts[key])
            if self.document_counts[key]
            else 0
        )

    def compute_backoff(self, key):
        """Compute u(w)."""
        return 0.4 * (self.key_counts[key] + 0.5) / self.total

    def compute_probability(self, dependent, governor):
        """Compute p(w|h)."""
        if not self.key_counts[governor]:
            return 0.2 / self.total
        if self.pair_counts[dependent, governor]:
            return self.pair_counts[dependent, governor] / self.key_counts[governor]
        return min(self.compute_backoff(dependent), 0.5 / self.key_counts[governor])

    def compute_features(self, text, alpha=0.35, beta=0.65):
        words = self.analyse(text)
        keys = {i: word.key for i, word in enumerate(words) if word.key is not None}
        arcs = list(iter_arcs(words))
        linked = {i for arc in arcs for i in arc}
        weights = {i: self.compute_cmc_df(key) or 0.1 for i, key in keys.items()}
        terms = [
            log(
                weights[dependent]
                * self.compute_probability(keys[dependent], keys[governor])
                * weights[governor]
            )
            for dependent, governor in arcs
        ]
        terms += [
            log(weights[i] * self.compute_backoff(keys[i]) * 0.1) for i in keys if i not in linked
        ]
        cmc_df = compute_mean([self.compute_cmc_df(key) for key in keys.values()])
        dlm = compute_mean(terms) if keys else log(0.1 * 0.2 / self.total * 0.1)
        cmc = compute_mean([self.compute_cmc(key) for key in keys.values()])
        if words and not keys:
            cmc, cmc_df, dlm = self.means.cmc, self.means.cmc_df, self.means.dlm
        return {
            "popularity": alpha * cmc_df + beta * dlm,
            "cmc": cmc,
            "cmc_df": cmc_df,
            "dlm": dlm,
            "words": len(keys),
            "unknown": sum(not self.key_counts[key] for key in keys.values()),
            "pairing": sum(
                log(
                    self.compute_probability(keys[dependent], keys[governor])
                    / self.compute_backoff(keys[dependent])
                )
                for dependent, governor in arcs
            ),
        }
