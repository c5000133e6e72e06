"""Fixtures for data, peers and results. docs/benchmarks.md describes how to run benchmarks."""

import lzma
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from functools import cached_property
from itertools import islice
from pathlib import Path

import pytest
from thresholds import BenchmarkResult

import popcore
from popcore.formats.corpus.wikiextractor import read_documents
from popcore.formats.lines import LineReader, list_files

ROOT = Path(__file__).parents[1]
DATA_DIRECTORY = Path(os.environ.get("POPCORE_DATA", ROOT.parent / "shared" / "data"))
REPORT_LINES = []

sys.path.append(str(ROOT / "tools"))

os.environ["RAYON_NUM_THREADS"] = "1"  # Otherwise the Rust peers use every core.


def iter_sentences(path):
    for file in list_files([path]):
        for document in read_documents(LineReader(file)):
            yield from filter(None, map(str.strip, re.split(r"\n|(?<=[.?!])\s+", document)))


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def data():
    if not DATA_DIRECTORY.is_dir():
        message = (
            f"{DATA_DIRECTORY} is not a directory: set POPCORE_DATA to the corpora and treebanks"
        )
        if os.environ.get("CI"):
            pytest.fail(message)
        pytest.skip(message)
    return DATA_DIRECTORY


@pytest.fixture(scope="session")
def work_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bench")
    yield directory
    shutil.rmtree(directory)  # pytest would otherwise retain several gigabytes.


@pytest.fixture(scope="session")
def run_program():
    """A function that runs a program with redirected streams, and returns the `output` path."""

    def run_program(program, *arguments, source=os.devnull, output=os.devnull):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        if not (executable := shutil.which(program, path=path)):
            pytest.skip(f"{program} is not on the PATH")
        with Path(source).open("rb") as stdin, Path(output).open("wb") as stdout:
            command = [executable, *map(str, arguments)]
            result = subprocess.run(
                command,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                env=os.environ | {"PATH": path},
            )
        assert result.returncode == 0, result.stderr.decode()
        return output

    return run_program


class BenchmarkData:
    """One language's corpus, held-out sentences and models, each created on first use."""

    def __init__(self, lang, data, work_directory, run_program):
        self.lang, self._corpora_directory, self._run_program = lang, data / "corpora", run_program
        self._work_directory = work_directory / lang
        self._work_directory.mkdir()

    @cached_property
    def corpus(self):
        """The directory of the decompressed corpus."""
        directory = self._work_directory / "corpus"
        directory.mkdir()
        for file in (self._corpora_directory / f"{self.lang}wiki").iterdir():
            (directory / file.stem).write_bytes(lzma.decompress(file.read_bytes()))
        return directory

    @cached_property
    def corpus_lines(self):
        """The path of the corpus in KenLM's input format, one sentence per line."""
        return write_lines(self._work_directory / "corpus.txt", iter_sentences(self.corpus))

    def build_kenlm(self, lines=None, path=None):
        lines, path = lines or self.corpus_lines, path or self._work_directory / "kenlm"
        options = ["-o", 3, "-S", "4G", "-T", self._work_directory, "--skip_symbols"]
        arpa = self._run_program(
            "lmplz", *options, source=lines, output=self._work_directory / "arpa"
        )
        self._run_program("build_binary", "probing", arpa, path)
        return path

    def _get_cache_path(self, name):
        return (
            Path(os.environ.get("POPCORE_CACHE", self._work_directory))
            / f"{self.lang}-{name}.kenlm"
        )

    @cached_property
    def kenlm_file(self):
        path = self._get_cache_path("plain")
        return path if path.exists() else self.build_kenlm(path=path)

    def tokenize(self, texts, *, punctuation=True):
        """Tokenise for KenLM: lower-cased words and punctuation, or morphemes in Korean."""
        if self.lang == "ko":
            kiwi = pytest.importorskip("kiwipiepy").Kiwi(load_multi_dict=False)
            return [" ".join(t.form.lower() for t in tokens) for tokens in kiwi.tokenize(texts)]
        pattern = re.compile(r"\w+(?:'\w+)*" + r"|\S" * punctuation)
        return [" ".join(pattern.findall(text.lower())) for text in texts]

    def get_tokenized_kenlm(self, *, punctuation=True):
        """Return the path of a KenLM model of the tokenised corpus, building it if needed."""
        path = self._get_cache_path(punctuation)
        if not path.exists():
            lines = self.tokenize(iter_sentences(self.corpus), punctuation=punctuation)
            self.build_kenlm(write_lines(self._work_directory / "tokenised.txt", lines), path)
        return path

    @cached_property
    def model_file(self):
        return popcore.build(self.corpus, self._work_directory / "model.pop", lang=self.lang)

    @cached_property
    def sentences(self):
        return list(
            dict.fromkeys(iter_sentences(self._corpora_directory / f"{self.lang}wiki-unseen.xz"))
        )

    @cached_property
    def sentence_file(self):
        return write_lines(self._work_directory / "unseen.txt", self.sentences)

    def time_kenlm_benchmark(self):
        """Return kenlm_benchmark's wall time in seconds for the sentences, encoded as ids."""
        command = "kenlm_benchmark", "-m", self.kenlm_file
        if not (ids := self._work_directory / "ids").exists():
            self._run_program(*command, "-v", source=self.sentence_file, output=ids)
        log = self._run_program(
            *command, "-q", "-t", 1, source=ids, output=self._work_directory / "log"
        )
        return float(re.search(r"Excluding load, CPU: \S+ Wall: (\S+)", log.read_text())[1])


@pytest.fixture(scope="session")
def ko(data, work_directory, run_program):
    return BenchmarkData("ko", data, work_directory, run_program)


@pytest.fixture(scope="session")
def en(data, work_directory, run_program):
    return BenchmarkData("en", data, work_directory, run_program)


@pytest.fixture(scope="module", params=["ko", "en"])
def benchmark_data(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def scorer(benchmark_data):
    return popcore.load(benchmark_data.model_file)


@pytest.fixture(scope="session")
def wikipedia():
    if "POPCORE_WIKIPEDIA" not in os.environ:
        pytest.skip("set POPCORE_WIKIPEDIA to wikiextractor's output for all of Korean Wikipedia")
    return os.environ["POPCORE_WIKIPEDIA"]


@pytest.fixture(scope="session")
def million_lines(ko, wikipedia, work_directory):
    """Files of the first 100,000 and 1,000,000 distinct sentences that are not in the corpus."""
    seen = set(iter_sentences(ko.corpus))
    unseen = (s for s in iter_sentences(wikipedia) if s not in seen and not seen.add(s))
    lines = list(islice(unseen, 10**6))
    assert len(lines) == 10**6
    return write_lines(work_directory / "tenth.txt", lines[: 10**5]), write_lines(
        work_directory / "all.txt", lines
    )


@pytest.fixture
def check_result():
    """A function that records a BenchmarkResult, and fails if it is a regression."""

    def check_result(label, value, **options):
        result = BenchmarkResult(label, value, **options)
        REPORT_LINES.append(str(result))
        assert not result.is_regression, str(result)

    return check_result


@pytest.fixture
def check_speedup(check_result, benchmark_data):
    """A function that checks the speedup in `times` against the language's entry in `floors`."""
    word_count = sum(len(sentence.split()) for sentence in benchmark_data.sentences)

    def check_speedup(label, peer_times, floors, target):
        seconds, peer_seconds = peer_times
        scale = 1e9 / word_count
        note = f"{seconds * scale:.1f} against {peer_seconds * scale:.1f} ns/word"
        lang = benchmark_data.lang
        check_result(
            f"{lang}: {label}", peer_seconds / seconds, floor=floors[lang], target=target, note=note
        )

    return check_speedup


def measure_peak_megabytes(run_program, work_directory, *command):
    """Measure peak RSS with GNU time, since a direct child inherits this process's peak."""
    run_program("time", "-f", "%M", "-o", work_directory / "peak", *command)
    return int((work_directory / "peak").read_text()) * 1024 / 1e6


@pytest.fixture
def print_table():
    """A function that adds a table to the final report."""
    return REPORT_LINES.append


def make_loop(function, items):
    def loop():
        for item in items:
            function(item)

    return loop


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def clear_token_tables(*scorers):
    """Make `scorers` forget the tokens of earlier rounds."""
    for scorer in scorers:
        scorer._pipeline.raw_text_scorer.clear_token_tables()
        scorer._incremental.engine.clear_token_caches()


@pytest.fixture
def time_interleaved(benchmark, request):
    """A function that returns the median seconds of `function` and of `peer_function`.

    They run alternately, so that noise affects both. A `self_timed` peer returns its own seconds.
    Each starts with empty token tables in `scorers` and in the test's `scorer` fixture.
    """

    def time_interleaved(function, peer_function, rounds=9, *, self_timed=False, scorers=()):
        peer_times = []
        if "scorer" in request.fixturenames:
            scorers = [*scorers, request.getfixturevalue("scorer")]

        def time_peer():
            clear_token_tables(*scorers)
            peer_times.append(peer_function() if self_timed else measure_seconds(peer_function))
            clear_token_tables(*scorers)

        benchmark.pedantic(function, setup=time_peer, rounds=rounds)
        benchmark.extra_info["peer_seconds"] = statistics.median(peer_times)
        return benchmark.stats["median"], statistics.median(peer_times)

    return time_interleaved


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("results")
    for line in REPORT_LINES:
        terminalreporter.write_line(line)
