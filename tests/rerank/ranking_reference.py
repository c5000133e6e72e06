"""A plain Python reference for the ranking kernel: list features and the built-in total."""

import math
import re
import statistics
import unicodedata
from itertools import pairwise

from popcore.formats.detokenise import join_clitics, unescape_moses
from popcore.languages.characters import RERANK_SENTENCE_TERMINATORS, is_blank
from popcore.rerank import defaults

_SENTENCE_BOUNDARY = re.compile(rf"[{RERANK_SENTENCE_TERMINATORS}]\W{{1,4}}\w")
_CONSONANT_TEXT = re.compile(r"[A-Z]?[b-df-hj-np-tv-xz .,!?]++")
_SUFFIX_LENGTH = 10
_FINAL_PUNCTUATION = re.compile(rf"\w\W{{0,4}}[{RERANK_SENTENCE_TERMINATORS}][\W_]{{0,4}}$")
# Jamo such as ㅎㅎ and ㅠㅠ, emoji and emoticons replace final punctuation.
_FINAL_EMOTICON = re.compile(
    r"(?:[ㄱ-ㅣ~♡♥\u2600-\u27bf\U0001f300-\U0001faff]|\^[_-]?\^|[:;]-?[)(]|\s[:;]-?[DP])"
    r"[\s\ufe0f;]*$"
)
_CODE_FENCE = re.compile(r"^[ \t]*(`{3,}|~{3,})(.*)$", re.MULTILINE)
_EMPTY_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])")
_LIST_ITEM = re.compile(rf"{_EMPTY_LIST_ITEM.pattern}\s+\S")


def is_unfinished(text):
    """Return whether `text` has an open code fence, or ends in mid-sentence.

    A closed code fence, a list item, a complete table row and an emoticon all end a text.
    """
    text = text.rstrip()
    if "```" in text or "~~~" in text:
        if _has_open_fence(text):
            return True
        if text.endswith(("```", "~~~")):
            return False
    if "\n" in text:
        previous_lines, _, last_line = text.rpartition("\n")
        if _LIST_ITEM.match(last_line):
            return last_line.endswith(",")
        if _EMPTY_LIST_ITEM.fullmatch(last_line):
            return True
        if last_line.lstrip().startswith("|"):
            previous_line = previous_lines.rpartition("\n")[2]
            return not last_line.endswith("|") or last_line.count("|") < previous_line.count("|")
    suffix = text[-_SUFFIX_LENGTH:]
    return not (_FINAL_PUNCTUATION.search(suffix) or _FINAL_EMOTICON.search(suffix))


def _has_open_fence(text):
    """A fence is closed by a line with only a run of the same character, at least as long."""
    open_fence = ""
    for fence, rest in _CODE_FENCE.findall(text):
        if open_fence:
            open_fence = "" if fence.startswith(open_fence) and not rest.strip() else open_fence
        elif fence[0] not in rest:  # Otherwise the line is an inline code span.
            open_fence = fence
    return bool(open_fence)


def compute_ramp(value, bounds):
    low, high = bounds
    return min(max((value - low) / (high - low), 0), 1)


def count_alphanumerics(text):
    return sum(map(str.isalnum, text))


def compute_repetition(text):
    bigrams = list(pairwise(run.lower() for run in re.findall(r"\w+", text)))
    return (len(bigrams) - len(set(bigrams))) / max(len(bigrams), 1)


def compute_gibberish(text, unknown_count):
    if not count_alphanumerics(text):
        return 1
    value = compute_ramp(unknown_count / len(text.split()), defaults.GIBBERISH_UNKNOWN_RANGE)
    if _CONSONANT_TEXT.fullmatch(text) and len(set(filter(str.isalpha, text))) >= 5:
        value = 1
    return value * compute_ramp(count_alphanumerics(text), defaults.GIBBERISH_LENGTH_RANGE)


class ReferenceList:
    """One n-best list, with the value of each feature in `features`."""

    def __init__(self, scorer, texts, scores=None):
        texts = [unicodedata.normalize("NFC", t) for t in join_clitics(unescape_moses(texts))]
        self.texts, self.scores = texts, scores and [max(score, -1e100) for score in scores]
        gaps = [max(self.scores) - score for score in self.scores] if scores else [0] * len(texts)
        self.eligible_indices = [
            i
            for i, text in enumerate(texts)
            if not is_blank(text) and gaps[i] <= defaults.MAX_SCORE_GAP
        ]
        self.features = {name: row.tolist() for name, row in scorer.features(texts).items()}
        self.features |= {
            "length": [len(text.split()) for text in texts],
            "length_gap": self.compute_log_gaps([len(t) * (not is_blank(t)) for t in texts]),
            "sentence_gap": self.compute_log_gaps(
                [len(_SENTENCE_BOUNDARY.findall(text)) for text in texts]
            ),
            "repetition": list(map(compute_repetition, texts)),
            "unfinished": [int(is_unfinished(text)) for text in texts],
            "rank": [math.log2(1 + i) for i in range(len(texts))],
            "gibberish": list(map(compute_gibberish, texts, self.features["unknown"])),
        }

    def select_eligible(self, values):
        return [values[i] for i in self.eligible_indices] or [0]

    def compute_log_gaps(self, counts):
        values = list(map(math.log1p, counts))
        return [abs(value - statistics.median(self.select_eligible(values))) for value in values]

    def standardize_values(self, values):
        eligible_values = self.select_eligible(values)
        mean, std = statistics.mean(eligible_values), statistics.pstdev(eligible_values)
        return [(value - mean) / std if std > 1e-10 * abs(mean) else 0 for value in values]

    def compute_builtin_totals(self, weights):
        if not self.eligible_indices:
            return [-math.inf] * len(self.texts)
        terms, word_counts = dict(self.features), self.features["length"]
        terms["score"] = [0] * len(self.texts)
        if self.scores:
            best_score = max(self.scores)
            share = 1 - compute_ramp(abs(best_score), defaults.MEAN_SCORE_RANGE)
            mean_length = statistics.mean(self.select_eligible(word_counts))
            scale = 1 + share * defaults.MEAN_SCORE_SCALE * (mean_length + 1)
            terms["rank"], terms["score"] = (
                terms["score"],
                [(score - best_score) * scale for score in self.scores],
            )
        priors = [
            sum(weights[name] * terms[name][i] for name in defaults.PRIOR_TERMS)
            for i in self.eligible_indices
        ]
        masses = [math.exp(prior - max(priors)) for prior in priors]
        character_gaps, word_gaps = (
            [count - statistics.fmean(self.select_eligible(counts), masses) for count in counts]
            for counts in (list(map(count_alphanumerics, self.texts)), word_counts)
        )
        terms["missing_characters"] = [max(-gap, 0) for gap in character_gaps]
        terms["extra_characters"] = [max(gap, 0) for gap in character_gaps]
        terms["word_count_gap"] = list(map(abs, word_gaps))
        raw_names = *defaults.PRIOR_TERMS, *defaults.LENGTH_TERMS, *defaults.UNSTANDARDIZED_FEATURES
        for name in weights.keys() - {*raw_names}:
            terms[name] = self.standardize_values(terms[name])
        return [
            sum(weight * terms[name][i] for name, weight in weights.items())
            if i in self.eligible_indices
            else -math.inf
            for i in range(len(self.texts))
        ]
