"""Relabelling of a teacher's annotations by majority vote of a treebank's tags and lemmas.

A teacher and a treebank annotate some frequent words ("how", "that", "thanks") by different
conventions. Where they disagree consistently on the treebank's text, the gold analysis replaces
the teacher's in the whole corpus. Other words keep the teacher's analysis, because training on
more accurate tags than are available at run time lowers the parser's accuracy.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence

from popcore.core.analysis.analyser import AnalyserKernel
from popcore.core.analysis.bindings import scan_text
from popcore.core.analysis.lexicon import MAX_FORM_LENGTH
from popcore.formats.conllu import Tree
from popcore.training.analyser.annotations import EditRule, TeacherAnnotations

_MIN_VOTE_COUNT = 3
_MIN_VOTE_FRACTION = 0.6
_UNSPECIFIED_TAGS = ("_", "X")


def _count_votes(
    annotations: TeacherAnnotations, trees: Sequence[Tree], kernel: AnalyserKernel
) -> dict[int, Counter[EditRule]]:
    """Count the gold rules for each pair id, over the words that span exactly one gold token."""
    votes: dict[int, Counter[EditRule]] = defaultdict(Counter)
    analyse_gold_token = annotations.language.get_gold_analysis
    if analyse_gold_token is None:
        return votes
    for line_index, tree in enumerate(trees):
        dropped_offsets = scan_text(kernel, tree.text)[2]
        tokens_by_start = {token.start: token for token in tree.tokens}
        for offset, pair_id in annotations.iter_line_words(line_index):
            form, rule = annotations.form_rule_pairs[pair_id]
            token = tokens_by_start.get(offset + bisect_right(dropped_offsets, offset))
            if not token or token.upos in _UNSPECIFIED_TAGS or len(token.lemma) > MAX_FORM_LENGTH:
                continue
            # The gold token of an abbreviation includes its period, and `form` does not.
            if token.end - token.start == len(form) + rule.is_abbreviation:
                lemma = (rule.compute_key(form) or form) if token.lemma == "_" else token.lemma
                analysis = analyse_gold_token(form, lemma, token.upos, token.features)
                gold_rule = EditRule.from_analysis(form, analysis)
                votes[pair_id][gold_rule._replace(is_abbreviation=rule.is_abbreviation)] += 1
    return votes


def apply_treebank_corrections(
    annotations: TeacherAnnotations, trees: Sequence[Tree], kernel: AnalyserKernel
) -> None:
    """Relabel `annotations` in place. Its first lines must be the texts of `trees`.

    A language that does not define the analysis of a gold token is not corrected.
    """
    corrections = {}
    for pair_id, vote_counts in _count_votes(annotations, trees, kernel).items():
        [(gold_rule, count)] = vote_counts.most_common(1)
        if count >= max(_MIN_VOTE_COUNT, _MIN_VOTE_FRACTION * vote_counts.total()):
            corrections[pair_id] = gold_rule
    if corrections:
        annotations.replace_rules(corrections)
