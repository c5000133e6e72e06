"""Speed of every feature and interface on 1, 1,000 and 1,000,000 Korean sentences, and on
out-of-domain text. Each cell is popcore's speedup over its peer.

Every round starts with empty token tables. A Python peer is timed on at most MAX_PEER_ITEMS, and
extrapolated.
"""

import random
import statistics
import unicodedata
from functools import partial

import pandas as pd
import pyarrow as pa
import pytest
import sacrebleu
from conftest import measure_seconds, write_lines
from nltk.translate.nist_score import sentence_nist
from rapidfuzz.distance import Levenshtein
from test_rerank import PEER_SCRIPT

import popcore
from popcore.metrics import NAMES, get_metric
from popcore.rerank import Reranker

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = {1: 301, 1000: 9, 10**6: 1}
MAX_PEER_ITEMS = 20_000
ARROW_COLUMNS = {
    "Arrow string": partial(pa.array, type=pa.string()),
    "Arrow string_view": partial(pa.array, type=pa.string_view()),
    "Arrow chunks of 1,000": lambda texts: pa.chunked_array(
        [texts[i : i + 1000] for i in range(0, len(texts), 1000)]
    ),
    "pandas string[pyarrow]": partial(pd.Series, dtype="string[pyarrow]"),
}


@pytest.fixture(scope="module")
def lines(million_lines):
    return million_lines[1].read_text("utf-8").split("\n")[:-1]


@pytest.fixture(scope="module")
def scorer(ko):
    return popcore.load(ko.model_file)


@pytest.fixture(scope="module")
def kenlm(ko):
    return pytest.importorskip("kenlm").Model(str(ko.kenlm_file))


def make_loop(function):
    return lambda items: [function(item) for item in items]


def measure_speedup(
    run_popcore,
    run_peer,
    batches,
    max_peer_items=None,
    prepare=lambda batch: batch,
    convert=lambda items: items,
    scorer=None,
):
    """Return the median speedup over `batches`.

    The peer receives `prepare(batch)`, and popcore `convert(prepare(batch))`. The token tables of
    `scorer` are cleared before each round.
    """
    ratios = []
    for batch in batches:
        sample = batch[:max_peer_items]
        peer_seconds = (
            measure_seconds(partial(run_peer, prepare(sample))) * len(batch) / len(sample)
        )
        items = convert(prepare(batch))
        if scorer:
            scorer._pipeline.raw_text_scorer.clear_token_tables()
        ratios.append(peer_seconds / measure_seconds(partial(run_popcore, items)))
    return statistics.median(ratios)


class SpeedupTable:
    """A table of speedups. Each row uses new items until they are exhausted, then restarts."""

    def __init__(self, items, scorer=None):
        self.items, self.scorer, self.rows, self.offset = items, scorer, {}, 0

    def iter_batches(self, size, rounds):
        for _ in range(rounds):
            start = self.offset if self.offset + size <= len(self.items) else 0
            self.offset = start + size
            yield self.items[start : self.offset]

    def add_row(self, name, run_popcore, run_peer, sizes=ROUNDS, rounds=1000, **options):
        self.rows[name] = {
            f"{size:,}": measure_speedup(
                run_popcore,
                run_peer,
                self.iter_batches(size, min(rounds, ROUNDS[size])),
                scorer=self.scorer,
                **options,
            )
            for size in sizes
        }

    def __str__(self):
        return pd.DataFrame(self.rows).T.to_string(float_format="{:.2f}".format, na_rep="")


def test_batch_interfaces(print_table, run_program, work_directory, ko, scorer, kenlm, lines):
    table, run_peer = SpeedupTable(lines, scorer), make_loop(kenlm.score)
    table.add_row("score", make_loop(scorer.score), run_peer)
    table.add_row("score_batch", scorer.score_batch, run_peer)
    for name, convert in ARROW_COLUMNS.items():
        table.add_row(f"score_batch: {name}", scorer.score_batch, run_peer, convert=convert)
    for name in popcore.FEATURES[1:]:
        table.add_row(f"features: {name}", partial(scorer.features, names=[name]), run_peer)
    table.add_row("features: all", scorer.features, run_peer)
    table.add_row(
        "explain",
        make_loop(scorer.explain),
        make_loop(lambda t: [*kenlm.full_scores(t)]),
        (1, 1000),
    )
    for options in [], ["--threads", "1"], ["--features"]:
        table.add_row(
            " ".join(["popcore score", *options]),
            partial(run_program, "popcore", "score", "-m", ko.model_file, *options),
            lambda file: run_program("query", "-v", "sentence", ko.kenlm_file, source=file),
            rounds=3,
            prepare=partial(write_lines, work_directory / "lines"),
        )
    print_table(f"Against KenLM\n{table}")


@pytest.mark.parametrize("column_type", ARROW_COLUMNS)
def test_arrow_column_speed(time_interleaved, check_result, scorer, lines, column_type):
    texts = lines[:200_000]
    column = ARROW_COLUMNS[column_type](texts)

    def time_list():
        clear_token_tables()
        seconds = measure_seconds(partial(scorer.score_batch, texts))
        clear_token_tables()  # For the next round of the column.
        return seconds

    clear_token_tables = scorer._pipeline.raw_text_scorer.clear_token_tables
    clear_token_tables()
    seconds, list_seconds = time_interleaved(
        partial(scorer.score_batch, column), time_list, 5, self_timed=True
    )
    label = f"score_batch, {column_type}, x a list of str"
    check_result(label, list_seconds / seconds, floor=0.7, target=1)


def test_incremental_interfaces(print_table, scorer, kenlm, lines):
    create_state = pytest.importorskip("kenlm").State
    table = SpeedupTable([word for line in lines[:300_000] for word in line.split()])

    def run_popcore(state, words):
        for word in words:
            state = scorer.advance(state, word)[1]

    def run_peer(words, state=create_state()):  # noqa: B008
        for word in words:
            kenlm.BaseScore(state, word, state := create_state())

    def score_candidates(words, state=create_state(), next_state=create_state()):  # noqa: B008
        return [kenlm.BaseScore(state, word, next_state) for word in words]

    for feature in "popularity", "cmc_df", "order", "fluency":
        state = scorer.advance(scorer.start(feature), "배를")[1]
        table.add_row(f"advance: {feature}", partial(run_popcore, state), run_peer)
        table.add_row(
            f"advance_many: {feature}", partial(scorer.advance_many, state), score_candidates
        )
    print_table(f"Words, against BaseScore\n{table}")


BLEU = sacrebleu.BLEU(effective_order=True)
CHRF = sacrebleu.CHRF()
PEER_METRICS = {
    "bleu": lambda hypothesis, reference: BLEU.sentence_score(hypothesis, [reference]),
    "chrf": lambda hypothesis, reference: CHRF.sentence_score(hypothesis, [reference]),
    "nist": lambda hypothesis, reference: sentence_nist(
        [reference.split()], hypothesis.split(), min(len(hypothesis.split()), 5) - 1 or 1
    ),
    "wer": lambda hypothesis, reference: Levenshtein.distance(
        hypothesis.split(), reference.split()
    ),
}


def test_metric_interfaces(print_table, run_program, work_directory, lines):
    """A metric without a peer is compared with sacreBLEU's BLEU."""
    table = SpeedupTable([(line, " ".join(line.split()[1:]) + " 없음") for line in lines])
    for name in (name for name in NAMES if name not in ("chrf++", "ssa")):
        metric, run_peer = (
            get_metric(name, model="ko"),
            PEER_METRICS.get(name, PEER_METRICS["bleu"]),
        )
        options = {
            "max_peer_items": MAX_PEER_ITEMS,
            "prepare": lambda pairs: [*zip(*pairs, strict=True)],
        }

        def map_columns(function, columns):
            return list(map(function, *columns))

        run_peer = partial(map_columns, run_peer)
        table.add_row(
            f"{name}: sentence",
            partial(map_columns, metric.sentence),
            run_peer,
            (1, 1000),
            **options,
        )
        table.add_row(
            f"{name}: sentences", lambda c, m=metric: m.sentences(*c), run_peer, **options
        )

    def write_files(pairs):
        return [
            write_lines(work_directory / str(i), items)
            for i, items in enumerate(zip(*pairs, strict=True))
        ]

    table.add_row(
        "popcore metrics, bleu",
        lambda paths: run_program(
            "popcore", "metrics", paths[0], "--ref", paths[1], "--metric", "bleu"
        ),
        lambda paths: run_program("sacrebleu", paths[1], "-i", paths[0]),
        rounds=3,
        max_peer_items=5 * MAX_PEER_ITEMS,
        prepare=write_files,
    )
    print_table(f"Against sacreBLEU, nltk and rapidfuzz\n{table}")


def test_reranking_interfaces(print_table, run_program, work_directory, ko, scorer, kenlm, lines):
    """Each n-best list has ten candidates with one word dropped, and counts as ten items."""

    def make_candidates(line):
        words = line.split()
        return [" ".join(words[:i] + words[i + 1 :]) + " 끝" * (i >= len(words)) for i in range(10)]

    scores, reranker = [-i / 3 for i in range(10)], Reranker(scorer)

    def run_peer(texts):
        log_probabilities = list(map(kenlm.score, texts))
        mean = sum(log_probabilities) / 10
        deviation = (
            sum((log_probability - mean) ** 2 for log_probability in log_probabilities) / 10
        ) ** 0.5 or 1
        return sorted(
            zip(
                [
                    s + (x - mean) / deviation
                    for s, x in zip(scores, log_probabilities, strict=True)
                ],
                texts,
                strict=True,
            )
        )

    def make_nbest_lists(batch):
        return list(map(make_candidates, batch[: -(-len(batch) // 10)]))

    def write_nbest_file(batch):
        rows = (zip(items, scores, strict=True) for items in make_nbest_lists(batch))
        records = (
            f"{i} ||| {t} ||| F= {s} ||| {s}" for i, items in enumerate(rows) for t, s in items
        )
        return write_lines(work_directory / "lists", records)

    table = SpeedupTable([line.replace("|", "") for line in lines], scorer)
    table.add_row(
        "rank",
        make_loop(lambda items: reranker.rank(items, scores)),
        make_loop(run_peer),
        (1, 1000),
        prepare=make_nbest_lists,
    )
    table.add_row(
        "rank_many",
        lambda items: reranker.rank_many(items, [scores] * len(items)),
        make_loop(run_peer),
        prepare=make_nbest_lists,
    )
    table.add_row(
        "popcore rerank",
        partial(run_program, "popcore", "rerank", "-m", ko.model_file),
        lambda path: run_program("python", "-c", PEER_SCRIPT, ko.kenlm_file, "moses", source=path),
        rounds=3,
        prepare=write_nbest_file,
    )
    print_table(f"Candidates, against a script with kenlm\n{table}")


def test_out_of_domain_text(print_table, data, scorer, kenlm, lines, en):
    rng, unused_lines = random.Random(0), iter(reversed(lines))
    english = iter(word for sentence in en.sentences for word in sentence.split())

    def make_random_word():
        return "".join(chr(rng.randrange(0xAC00, 0xD7A4)) for _ in range(rng.randint(2, 5)))

    def mix_scripts(word):
        return rng.choice([word, word, next(english), f"{word}😀", f"Москва{len(word)}", "漢字"])

    def transform_lines(transform, count=20_000):
        return [transform(next(unused_lines)) for _ in range(count)]

    reviews = next((data / "treebanks").glob("ko-gsd-dev*"))
    texts_by_type = {
        "blogs, reviews and news": [tree.text for tree in popcore.read_conllu(reviews)],
        "mixed scripts": transform_lines(lambda line: " ".join(map(mix_scripts, line.split()))),
        "unknown words": transform_lines(
            lambda line: " ".join(make_random_word() for _ in line.split())
        ),
        "decomposed Hangul": transform_lines(partial(unicodedata.normalize, "NFD")),
        "one word a line": list(
            dict.fromkeys(transform_lines(lambda line: line.split()[-1][:-1], 10**5))
        ),
        "lines of 100,000 characters": [" ".join(transform_lines(str, 1800)) for _ in range(20)],
    }
    calls = {
        "score": make_loop(scorer.score),
        "score_batch": scorer.score_batch,
        "all": scorer.features,
    }
    rows = {
        text_type: {
            name: measure_speedup(
                call, make_loop(kenlm.score), [texts[i::15] for i in range(k, 15, 3)], scorer=scorer
            )
            for k, (name, call) in enumerate(calls.items())
        }
        for text_type, texts in texts_by_type.items()
    }
    print_table(f"Against kenlm.Model.score\n{pd.DataFrame(rows).T.round(2).to_string()}")
