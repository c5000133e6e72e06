"""Agreement of the starter models with people. The results are deterministic."""

import minimal_pairs
import pandas as pd
import pytest

import popcore

TEST_TREEBANKS = {"ko": "ko-kaist-dev.conllu.xz", "en": "en-ewt-dev.conllu.xz"}


@pytest.mark.parametrize(
    ("lang", "file_name", "method", "floor", "target"),
    [
        ("en", "en-word-familiarity.tsv", "pearson", 0.60, 0.60),
        ("ko", "ko-word-grades.tsv", "spearman", 0.30, 0.30),
    ],
)
def test_correlation_with_word_ratings(check_result, data, lang, file_name, method, floor, target):
    table = pd.read_csv(data / "ratings" / file_name, sep="\t", keep_default_na=False)
    words, ratings = (table[column] for column in table)
    scores = pd.Series(popcore.load(lang).features(list(words), ["cmc_df"])["cmc_df"])
    check_result(
        f"{lang}: cmc_df against {file_name}, {method}",
        scores.corr(ratings, method),
        floor=floor,
        target=target,
    )


@pytest.mark.parametrize(("lang", "floor"), [("en", 84), ("ko", 90)])
def test_minimal_pair_accuracy(check_result, print_table, data, lang, floor):
    rows = minimal_pairs.generate_pairs(lang, "test", data / "treebanks" / TEST_TREEBANKS[lang])
    phenomena, *sides = map(list, zip(*rows, strict=True))
    scorer = popcore.load(lang)
    grammatical, ungrammatical = (
        pd.DataFrame(scorer.features(texts, ["order", "fluency"])) for texts in sides
    )
    table = 100 * (grammatical > ungrammatical).groupby(phenomena, sort=False).mean()
    print_table(f"{lang}: % of minimal pairs decided correctly\n{table.round(1).to_string()}")
    check_result(
        f"{lang}: minimal pairs by fluency, mean of phenomena: %",
        table["fluency"].mean(),
        floor=floor,
    )
