"""Accuracy of `order` and `fluency`, against a KenLM 3-gram model of the Wikipedia sample."""

import random

import numpy as np
import pandas as pd
import pytest
import variants

import popcore
from popcore.utils.resampling import compute_percentile_interval

FEATURE_NAMES = ("popularity", "cmc", "cmc_df", "dlm", "unigram", "pairing", "order", "fluency")
RATING_GAIN_FLOORS = {
    "same corpus": {"ko": -0.035, "en": 0.035},
    "starter": {"ko": -0.035, "en": 0.035},
}


@pytest.fixture(scope="module")
def score_texts(benchmark_data):
    """A function that maps texts to popcore's and KenLM's scores, by name."""
    scorer = popcore.load(benchmark_data.model_file)
    kenlm = pytest.importorskip("kenlm").Model(str(benchmark_data.get_tokenized_kenlm()))

    def score_texts(texts):
        scores, lines = scorer.features(texts, FEATURE_NAMES), benchmark_data.tokenize(texts)
        totals = np.array([kenlm.score(line) for line in lines])
        unigram_totals = np.array(
            [sum(kenlm.score(t, False, False) for t in s.split()) for s in lines]
        )
        lengths = np.array([max(len(line.split()), 1) for line in lines])
        peer = {
            "total": totals,
            "mean": totals / (lengths + 1),
            "SLOR": (totals - unigram_totals) / lengths,
        }
        return scores | {f"KenLM {name}": values for name, values in peer.items()}

    return score_texts


def load_ratings(data, lang):
    if lang == "en":
        table = pd.read_csv(data / "ratings" / "en-simplification.csv")
        return list(table.simp_sent), table.fluency.to_numpy()
    judges = [pd.read_csv(file) for file in sorted((data / "ratings" / "ko-translation").iterdir())]
    return list(judges[0]["MT Target Segment"]), np.nanmean([j["Fluency Score"] for j in judges], 0)


def compute_partial_correlation(scores, ratings, lengths):
    def compute_residuals(values):
        return values - np.polyval(np.polyfit(lengths, values, 1), lengths)

    return np.corrcoef(compute_residuals(scores), compute_residuals(ratings))[0, 1]


@pytest.mark.parametrize("model", RATING_GAIN_FLOORS)
def test_correlation_with_ratings(check_result, data, benchmark_data, score_texts, model):
    texts, ratings = load_ratings(data, benchmark_data.lang)
    scores, lengths = score_texts(texts), np.log([len(text.split()) for text in texts])
    if model == "starter":
        scores |= popcore.load(benchmark_data.lang).features(texts, FEATURE_NAMES)
    correlations = {
        name: compute_partial_correlation(values, ratings, lengths)
        for name, values in scores.items()
    }
    peer = max("KenLM mean", "KenLM SLOR", key=correlations.get)
    gains = [
        np.subtract(
            *(
                compute_partial_correlation(scores[n][i], ratings[i], lengths[i])
                for n in ("fluency", peer)
            )
        )
        for i in np.random.default_rng(0).integers(len(texts), size=(1000, len(texts)))
    ]
    low, high = compute_percentile_interval(gains)
    note = f"{correlations['fluency']:.3f} against {correlations[peer]:.3f}"
    note += f"; gain {low:.3f} to {high:.3f}"
    name = f"{benchmark_data.lang}, {model}: partial r of fluency, less {peer}'s"
    check_result(
        name,
        correlations["fluency"] - correlations[peer],
        floor=RATING_GAIN_FLOORS[model][benchmark_data.lang],
        target=0.05,
        note=note,
    )


def test_preference_for_originals_over_variants(
    check_result, print_table, data, benchmark_data, score_texts
):
    sentences = [s for s in benchmark_data.sentences if 5 <= len(s.split()) <= 30]
    # The weights were fitted on another sample, with another seed.
    rows = variants.generate_variants(
        benchmark_data.model_file, random.Random(1).sample(sentences, 4000), seed=1
    )
    if benchmark_data.lang == "ko":
        table = pd.read_csv(data / "ratings" / "ko-translation-references.csv")
        for system in ("Google Translate", "Kakao i"):
            pairs = table[["Human Translation", system]].dropna().to_numpy()
            rows += [("machine translation", *pair) for pair in pairs]
    variant_types, originals, corrupted = map(list, zip(*rows, strict=True))
    wins = 100 * (pd.DataFrame(score_texts(originals)) > pd.DataFrame(score_texts(corrupted)))
    table = wins.groupby(variant_types, sort=False).mean()
    table.loc["equal length"] = equal_length_rates = wins[
        np.isin(variant_types, variants.EQUAL_LENGTH_TYPES)
    ].mean()
    print_table(f"{benchmark_data.lang}: % of originals preferred\n{table.T.round(1).to_string()}")
    gain = equal_length_rates["order"] - equal_length_rates.filter(like="KenLM").max()
    check_result(
        f"{benchmark_data.lang}: equal-length variants, order less KenLM: %",
        gain,
        floor={"ko": 0.9, "en": 0.4}[benchmark_data.lang],
        target=0.01,
    )
