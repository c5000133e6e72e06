"""Single-thread speed of each corpus reader, relative to counting what it reads."""

import bz2
import gzip
import json
import lzma
import time

import pytest

from popcore.analysers import load_compiled_analyser
from popcore.formats.corpus.reader import CorpusReader, ReadDiagnostics, get_document_text
from popcore.training.model.counter import ShardCounter
from popcore.training.model.counts import count_texts


def read_corpus(path):
    return list(CorpusReader().read(path, ReadDiagnostics()))


def write_json_lines(path, texts, **options):
    path.write_text("".join(json.dumps({"text": t}, **options) + "\n" for t in texts), "utf-8")


def write_parquet(path, texts):
    parquet = pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pytest.importorskip("pyarrow").table({"text": texts}), path)


WRITERS = {
    "a.jsonl": lambda path, texts: write_json_lines(path, texts, ensure_ascii=False),
    "escaped.jsonl": write_json_lines,
    "a.parquet": write_parquet,
    "lines.txt": lambda path, texts: path.write_text("\n".join(texts), "utf-8"),
    "paragraphs.txt": lambda path, texts: path.write_text("\n\n".join(texts), "utf-8"),
}
FLOORS = {"a.jsonl": 5, "escaped.jsonl": 3, "a.parquet": 7, "lines.txt": 6.3, "paragraphs.txt": 5.8}


@pytest.fixture
def check_reader_speed(time_interleaved, check_result, tmp_path):
    def check_reader_speed(name, path, floor, lang="ko", target=1):
        identity = load_compiled_analyser(lang).identity.name
        counter = ShardCounter(
            "compiled", identity, lang, True, CorpusReader(), tmp_path, 1 << 21, False
        )
        parts = list(counter.split_into_shards(read_corpus(path)))
        read_seconds, count_seconds = time_interleaved(
            lambda: sum(
                map(len, counter.split_into_shards(CorpusReader().read(path, ReadDiagnostics())))
            ),
            lambda: list(map(counter.count_shard, parts)),
            5,
        )
        note = f"reads {path.stat().st_size / read_seconds / 1e6:.0f} MB/s of the file"
        check_result(
            f"reading {name}, x counting",
            count_seconds / read_seconds,
            floor=floor,
            target=target,
            note=note,
        )

    return check_reader_speed


@pytest.fixture(scope="module")
def wikiextractor_path(ko):
    return ko.corpus / "wiki_05"


def test_wikiextractor_speed(check_reader_speed, wikiextractor_path):
    check_reader_speed("wikiextractor", wikiextractor_path, floor=2.3)


@pytest.mark.parametrize("name", WRITERS)
def test_converted_format_speed(check_reader_speed, wikiextractor_path, tmp_path, name):
    WRITERS[name](tmp_path / name, read_corpus(wikiextractor_path))
    check_reader_speed(name, tmp_path / name, FLOORS[name])


@pytest.mark.parametrize(
    ("suffix", "compress", "floor"), [("gz", gzip.compress, 1.7), ("xz", lzma.compress, 1.05)]
)
def test_compressed_input_speed(
    check_reader_speed, wikiextractor_path, tmp_path, suffix, compress, floor
):
    (tmp_path / f"a.{suffix}").write_bytes(compress(wikiextractor_path.read_bytes()))
    check_reader_speed(f"wikiextractor in .{suffix}", tmp_path / f"a.{suffix}", floor, target=None)


def test_conllu_speed(check_reader_speed, data, tmp_path):
    compressed_path = data / "treebanks" / "ko-kaist-train.conllu.xz"
    (tmp_path / "a.conllu").write_bytes(lzma.decompress(compressed_path.read_bytes()))
    check_reader_speed("CoNLL-U", tmp_path / "a.conllu", floor=1.7)


def test_frequency_list_speed(check_reader_speed, data):
    check_reader_speed("a frequency list", data / "corpora" / "nikl-frequency-2005.txt", floor=0.9)


def test_mediawiki_speed(time_interleaved, check_result, data, tmp_path):
    [compressed_path] = (data / "corpora" / "mediawiki").glob("enwiki-latest*")
    (tmp_path / "a.xml").write_bytes(bz2.decompress(compressed_path.read_bytes()))
    texts = [page.text for page in read_corpus(tmp_path / "a.xml")]
    analyser = load_compiled_analyser("en")
    # Count the raw wikitext, since the time to strip its markup would inflate the ratio.
    read_seconds, count_seconds = time_interleaved(
        lambda: read_corpus(tmp_path / "a.xml"), lambda: count_texts(analyser, texts)
    )
    check_result(
        "reading MediaWiki XML, x counting", count_seconds / read_seconds, floor=4.5, target=1
    )
    start = time.perf_counter()
    list(map(get_document_text, read_corpus(tmp_path / "a.xml")))
    check_result(
        "  cleaning its wikitext: MB/s", sum(map(len, texts)) / (time.perf_counter() - start) / 1e6
    )
