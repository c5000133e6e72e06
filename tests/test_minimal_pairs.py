"""Tests of tools/minimal_pairs.py and tools/fit_fluency.py."""

import importlib
import re
from pathlib import Path

import pytest
from samples import SENTENCES

from popcore.languages.registry import get_language


@pytest.fixture
def import_tool(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "tools")
    return importlib.import_module


@pytest.mark.parametrize("lang", ["en", "ko"])
def test_template_pairs_differ_and_splits_are_disjoint(import_tool, lang):
    fit_rows, test_rows = (
        import_tool("minimal_pairs").generate_pairs(lang, split) for split in ("fit", "test")
    )
    assert fit_rows
    assert not set(fit_rows) & set(test_rows)
    for _, grammatical, ungrammatical in fit_rows + test_rows:
        assert grammatical != ungrammatical
        assert not re.search(r"[][<>|+!_/]", grammatical + ungrammatical)


def test_treebank_pair_changes_agreement(import_tool, tmp_path):
    rows = [
        "1 The the DET DT _ 2 det _ _",
        "2 {noun} dog NOUN NN _ 3 nsubj _ _",
        "3 {verb} bark VERB {tag} _ 0 root _ _",
        "4 loudly loudly ADV RB _ 3 advmod _ _",
    ]
    tree = "\n".join(rows).replace(" ", "\t") + "\n\n"
    path = tmp_path / "trees.conllu"
    path.write_text(
        tree.format(noun="dog", verb="barks", tag="VBZ")
        + tree.format(noun="dogs", verb="bark", tag="VBP")
    )
    assert {
        row[1:] for row in import_tool("minimal_pairs").generate_treebank_pairs("en", path)
    } == {
        ("The dog barks loudly", "The dog bark loudly"),
        ("The dogs bark loudly", "The dogs barks loudly"),
    }


def test_fitted_weights_cover_every_term_and_penalize_repeats(import_tool):
    weights = import_tool("fit_fluency").fit_weights("ko", [SENTENCES])
    assert set(weights) == set(get_language("ko").fluency_weights)
    assert weights["repeat_count"] < 0 < weights["class_log_prob"]
