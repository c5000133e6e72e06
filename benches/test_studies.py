"""Both papers' studies on public ratings, attribution accuracy, and the speed of a study."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import popcore
from popcore import study
from popcore.study.measures import create_default_metrics

AUTHORS = ("hamilton", "madison", "jay")


@pytest.fixture
def print_study(print_table):
    def print_study(result):
        print_table(f"{result.to_text(full=True)}\n")
        # Rounding the three decimals above again would give some wrong figures for findings.md.
        figures = result["correlations"].pivot(
            index="score", columns="rating", values=["pearson", "spearman"]
        )
        print_table(f"{figures.round(2).to_string()}\n")

    return print_study


def test_korean_translation_study(print_study, data, work_directory):
    directory = data / "ratings"
    ratings = study.read_ratings(
        directory / "ko-translation",
        text="MT Target Segment",
        rating={"fluency": "Fluency Score", "adequacy": "Adequacy Score"},
        id="Segment ID",
        references=directory / "ko-translation-references.csv",
        reference="Human Translation",
    )
    frequency_model = popcore.build(
        data / "corpora" / "nikl-frequency-2005.txt", work_directory / "nikl.pop"
    )
    result = study.run(
        ratings, ["ko", frequency_model], create_default_metrics(None, tokenize="morpheme")
    )
    print_study(result)
    assert result["agreement"].groupby("rating").r.mean().round(2).tolist() == [0.46, 0.48]


def test_english_simplification_study(print_study, data):
    ratings = study.read_ratings(
        data / "ratings" / "en-simplification.csv",
        text="simp_sent",
        rating=["fluency", "meaning", "simplicity"],
        id="sent_id",
        system="sys_name",
        reference="orig_sent",
    )
    print_study(result := study.run(ratings, "en"))
    assert result["systems"].system.nunique() == 6


def test_word_complexity_correlation(check_result, data):
    zipf = pytest.importorskip("wordfreq").zipf_frequency
    file = data / "ratings" / "en-word-complexity.tsv.xz"
    ratings = study.read_ratings(file, text="token", rating="complexity")
    ratings.scores["wordfreq"] = [zipf(word, "en") for word in ratings.sentences.text]
    r = study.run(ratings, "en")["correlations"].set_index("score").pearson
    check_result("word complexity: -r of cmc_df", -r.cmc_df, note=f"wordfreq {-r.wordfreq:.2f}")


def attribute_by_burrows_delta(text, corpora):
    """Return the nearest author's index, by Burrows' Delta on the 300 most frequent words."""

    def count_words(paper):
        return Counter(re.findall(r"[a-z]+", paper.lower()))

    papers = [
        [count_words(paper) for paper in author_papers] for author_papers in [*corpora, [text]]
    ]
    total_counts = Counter()
    for author_papers in papers[:-1]:
        for paper in author_papers:
            total_counts.update(paper)
    words = [word for word, _ in total_counts.most_common(300)]
    *rates, [text_rates] = [
        [[p[w] / p.total() for w in words] for p in author_papers] for author_papers in papers
    ]
    deviations = np.vstack(rates).std(axis=0)
    return np.argmin(
        [
            np.mean(np.abs(np.mean(author_papers, 0) - text_rates) / deviations)
            for author_papers in rates
        ]
    )


def test_federalist_attribution(check_result, data, work_directory):
    *corpora, disputed = (
        [file.read_text() for file in sorted((data / "corpora" / "federalist" / name).iterdir())]
        for name in (*AUTHORS, "disputed")
    )

    def build_model(papers):
        return popcore.load(
            popcore.build(documents=papers, output=work_directory / "author", lang="en")
        )

    models = list(map(build_model, corpora))
    madison_count = sum(popcore.attribute(text, models).ranking[0] == 1 for text in disputed)
    correct_count = delta_correct_count = 0
    for author, papers in enumerate(corpora):
        for text in papers:
            training_corpora = [
                [paper for paper in author_papers if paper is not text] for author_papers in corpora
            ]
            held_out_models = [
                *models[:author],
                build_model(training_corpora[author]),
                *models[author + 1 :],
            ]
            correct_count += popcore.attribute(text, held_out_models).ranking[0] == author
            delta_correct_count += attribute_by_burrows_delta(text, training_corpora) == author
    check_result("Federalist: disputed papers given to Madison", madison_count, floor=11, target=11)
    check_result(
        "  leave-one-out, correct of 70",
        correct_count,
        floor=delta_correct_count,
        target=delta_correct_count,
        note="the target is Delta's",
    )


def test_large_study_speed(benchmark, check_result, run_program, work_directory, ko, en):
    """Time every feature and metric against all-distinct ratings, which is the worst case."""
    texts = (ko.sentences + en.sentences)[: 10**5]
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"text": texts, "id": np.arange(10**5) // 4})
    table["ref"] = [" ".join(rng.permutation(text.split())[1:]) or text for text in texts]
    table["system"] = np.resize(list("ABCD"), 10**5)
    table[["J1", "J2", "J3"]] = rng.random((10**5, 3))
    table.to_csv(file := work_directory / "rated.csv", index=False)
    columns = "--text text --rating rating=J* --id id --system system --reference ref"
    command = (
        "popcore",
        "study",
        file,
        *columns.split(),
        "-m",
        "ko",
        "--report",
        work_directory / "page",
    )
    benchmark.pedantic(run_program, command, rounds=1)
    check_result(
        "popcore study, 100,000 sentences: seconds",
        benchmark.stats["median"],
        ceiling=27,
        target=30,
    )
