"""Single-thread speed of ROUGE on raw strings, against rouge-score and two Rust packages.

A single call is compared with the peer's single call, and a batch with its batch call. rouge-score
has no batch call, and rouge-rust always computes all three variants.
"""

import pytest
from rouge_score.rouge_scorer import RougeScorer

from popcore.formats.segments import read_segment_file
from popcore.metrics.rouge import ROUGE, _load_stem_tokenizer

VARIANTS = ["1", "2", "L"]
SENTENCES_PER_TEXT = {"sentences": 1, "documents": 50, "long documents": 500}


@pytest.fixture(scope="module")
def corpora(data):
    """Hypotheses and references of WMT22, joined into texts of about 18, 900 and 9,000 words."""
    files = [
        read_segment_file(data / "translations" / "wmt22" / f"{name}.txt", "utf-8").lines
        for name in ("Online-A", "ref-A")
    ]
    return {
        name: [[" ".join(lines[i : i + size]) for i in range(0, 2000, size)] for lines in files]
        for name, size in SENTENCES_PER_TEXT.items()
    }


@pytest.fixture
def check_speedup(time_interleaved, check_result):
    def check_speedup(label, function, peer_function, *, floor, target, rounds=15):
        seconds, peer_seconds = time_interleaved(function, peer_function, rounds)
        note = f"{seconds * 1e3:,.2f} against {peer_seconds * 1e3:,.2f} ms"
        check_result(label, peer_seconds / seconds, floor=floor, target=target, note=note)

    return check_speedup


def create_rust_scorer(metric):
    module = pytest.importorskip("rouge_score_rs.rouge_scorer")
    return module.RougeScorer([metric.name], use_stemmer=metric.use_stemmer)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("corpus", ["sentences", "documents"])
def test_batch_speed_against_rouge_score(check_speedup, corpora, corpus, variant):
    metric, scorer = ROUGE(variant), RougeScorer([f"rouge{variant}"])
    # rouge-score takes a third of a second for the LCS of one document.
    pair_count = 4 if (corpus, variant) == ("documents", "L") else None
    hypotheses, references = (texts[:pair_count] for texts in corpora[corpus])
    check_speedup(
        f"{metric.name}, a batch of {corpus}, x rouge-score",
        lambda: metric.sentences(hypotheses, references),
        lambda: list(map(scorer.score, references, hypotheses)),
        floor=55,
        target=50,
        rounds=5,
    )


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("corpus", SENTENCES_PER_TEXT)
def test_batch_speed_against_rust(check_speedup, corpora, corpus, variant):
    (hypotheses, references), metric = corpora[corpus], ROUGE(variant)
    scorer = create_rust_scorer(metric)
    check_speedup(
        f"{metric.name}, a batch of {corpus}, x rouge-score-rs",
        lambda: metric.sentences(hypotheses, references),
        lambda: scorer.score_batch(references, hypotheses),
        floor={"sentences": 2.5, "documents": 1.6, "long documents": 1.3}[corpus],
        target=2,
    )


def test_all_variants_speed(check_speedup, corpora):
    fast_rouge = pytest.importorskip("fast_rouge")
    (hypotheses, references), metrics = corpora["sentences"], list(map(ROUGE, VARIANTS))
    check_speedup(
        "all three variants, a batch of sentences, x rouge-rust",
        lambda: [metric.sentences(hypotheses, references) for metric in metrics],
        lambda: fast_rouge.score_batch_flat(references, hypotheses),
        floor=1.4,
        target=2,
    )


@pytest.mark.parametrize(
    ("variant", "use_stemmer"), [("1", False), ("2", False), ("L", False), ("1", True)]
)
@pytest.mark.parametrize("corpus", ["sentences", "documents"])
def test_single_call_speed(check_speedup, corpora, corpus, variant, use_stemmer):
    (hypotheses, references), metric = corpora[corpus], ROUGE(variant, use_stemmer=use_stemmer)
    scorer = create_rust_scorer(metric)
    check_speedup(
        f"{metric.name}{' stemmed' * use_stemmer}, {corpus}, a pair a call, x rouge-score-rs",
        lambda: list(map(metric.sentence, hypotheses, references)),
        lambda: list(map(scorer.score, references, hypotheses)),
        floor=1,
        target=1,
    )


@pytest.mark.parametrize(("cache", "floor"), [("empty", 0.6), ("filled", 2)])
def test_stemmed_batch_speed(check_speedup, corpora, cache, floor):
    (hypotheses, references), metric = corpora["sentences"], ROUGE("1", use_stemmer=True)
    scorer = create_rust_scorer(metric)

    def score_batch():
        if cache == "empty":
            _load_stem_tokenizer().clear_cache()
        metric.sentences(hypotheses, references)

    check_speedup(
        f"rouge1 stemmed, a batch, {cache} stem cache, x rouge-score-rs",
        score_batch,
        lambda: scorer.score_batch(references, hypotheses),
        floor=floor,
        target=2,
    )
