"""Fuzz one of popcore's parsers with atheris: `fuzz.py TARGET [libFuzzer's options]`.

Any outcome other than a result or a PopcoreError is a bug. CONTRIBUTING.md describes how to build
the kernels with coverage instrumentation and sanitizers.
"""

import io
import lzma
import random
import sys
import tempfile
import warnings
from argparse import ArgumentParser
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import atheris
import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

with atheris.instrument_imports(include=["popcore"]):
    import popcore
    from popcore.cli import score
    from popcore.decode import PopularityLogitsProcessor
    from popcore.formats import conllu, segments, synonyms, tables
    from popcore.formats.corpus import reader as corpora
    from popcore.formats.nbest import NBestReader
    from popcore.metrics import BLEU, CER, GTM, METEOR, ROUGE, TER, WER, ChrF, ChunkSSA
    from popcore.rerank import Reranker
    from popcore.storage import container

WORK_DIRECTORY = tempfile.TemporaryDirectory()
INPUT_PATH = Path(WORK_DIRECTORY.name, "input")
SCORERS = [popcore.load("ko"), popcore.load("en")]
STORED_DIRECTORY = Path(__file__).parents[1] / "tests" / "stored"
MODEL_PATHS = [INPUT_PATH.with_name(f"model-{version}.pop") for version in (1, 2)]
for path in MODEL_PATHS:
    path.write_bytes(lzma.decompress((STORED_DIRECTORY / f"{path.name}.xz").read_bytes()))
ADAPTED_PATH = popcore.adapt(MODEL_PATHS[1], documents=["밥을 먹다"], output=f"{INPUT_PATH}.pop")
MODELS = list(map(container.read, [*MODEL_PATHS, ADAPTED_PATH]))
METRICS = [
    *(BLEU(tokenize=name) for name in ("13a", "char", "intl", "morpheme", "zh")),
    *(ChrF(word_order=2), WER(lowercase=True), GTM(exponent=2), ChunkSSA("en")),
    *(TER(), TER(normalized=True), METEOR(), CER(), ROUGE("2", use_stemmer=True), ROUGE("L")),
]
INCREMENTAL_FEATURES = [name for name in popcore.FEATURES if name != "perplexity"]
BYTE_TOKENIZER = SimpleNamespace(n_vocab=lambda: 256, detokenize=bytes, token_eos=lambda: 0)
PROCESSORS = [PopularityLogitsProcessor(scorer, BYTE_TOKENIZER, top_k=None) for scorer in SCORERS]
RERANKER = Reranker(SCORERS[1])
TABLE_SUFFIXES = [".jsonl", ".csv", ".tsv", ".parquet", ".txt"]
TEXT = "학생들이 (서울)에서 1,000권을 읽었다. Mr. O'Neil didn't &amp; won't… e\u0301 ㅋㅋ😀\n"
CONLLU_ROW = "{}\t밥을\t밥+을\tNOUN\tNNG+JKO\t_\t{}\tobj\t_\tSpaceAfter=No\n"


def decode_input(data):
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return data.decode(errors="replace")


def write_input(data):
    INPUT_PATH.write_bytes(data)
    return INPUT_PATH


def fuzz_text(data):
    """Check that the incremental score equals the batch score."""
    line, feature = decode_input(data), INCREMENTAL_FEATURES[len(data) % len(INCREMENTAL_FEATURES)]
    for scorer in SCORERS:
        scorer.explain(line)
        state = scorer.start(feature)
        for word in line.split(" "):
            state = scorer.advance(state, word)[1]
        [batch_score] = scorer.features([line], [feature])[feature]
        assert abs(state.score + scorer.finish(state) - batch_score) < 1e-6


def fuzz_candidates(data):
    """Check that neither its neighbours nor UTF-8 input change a text's features."""
    lines = data.decode(errors="replace").split("\n")
    for scorer in SCORERS:
        batch, column = scorer.features(lines), scorer.features(pa.array(lines))
        for index, line in enumerate(lines):
            for name, [value] in scorer.features([line]).items():
                assert batch[name][index] == column[name][index] == value
    RERANKER.best(lines)


def fuzz_pieces(data):
    for processor in PROCESSORS:
        assert np.isfinite(processor(np.frombuffer(data, np.uint8), np.zeros(256))).all()


def fuzz_tokenisers(data):
    hypothesis, _, reference = decode_input(data).partition("\n")
    assert all(np.isfinite(metric.sentence(hypothesis, reference)) for metric in METRICS)
    for metric in WER(remove_punctuation=True), CER():
        alignment = metric.align(hypothesis, reference)
        assert alignment.error_rate == metric.sentence(hypothesis, reference)
        str(alignment)


def fuzz_model(data):
    """Corrupt a section or a metadata value, with valid checksums so that it reaches kernels."""
    provider = atheris.FuzzedDataProvider(data)
    model = provider.PickValueInList(MODELS)
    metadata, arrays = msgspec.to_builtins(model.metadata), dict(model.arrays)
    name = provider.PickValueInList([name for name in arrays if not name.endswith(".trie")])
    array = arrays[name].copy()
    match provider.ConsumeIntInRange(0, 3):
        case 0:
            array = array[: provider.ConsumeIntInRange(0, len(array))]
        case 1:
            group = provider.PickValueInList([v for v in metadata.values() if isinstance(v, dict)])
            value = provider.PickValueInList([None, -1, 0, 2**70, 0.5, "x", [], {}])
            group[provider.PickValueInList(list(group))] = value
        case _:
            raw = array.reshape(-1).view(np.uint8)[provider.ConsumeIntInRange(0, 63) :]
            raw[:] = np.resize(
                np.frombuffer(provider.ConsumeBytes(99) or b"\0", np.uint8), len(raw)
            )
    container.write(INPUT_PATH, metadata, arrays | {name: array})
    scorer = popcore.load(INPUT_PATH)
    scorer.features([TEXT])
    scorer.explain(TEXT)
    scorer.finish(scorer.advance_piece(scorer.start("fluency"), TEXT + "학")[1])


def fuzz_nbest(data):
    for lists in NBestReader().read(write_input(data)):
        lists.get_decoder_features()
        assert lists.scores is None or np.isfinite(lists.scores).all()
        for record in lists.block.records:
            lists.format.annotate_record(record, {"order": "1"})


def fuzz_treebank(data):
    for scorer in SCORERS:
        scorer.features(list(conllu.read_conllu(write_input(data))))


def fuzz_corpus(data):
    """Read a corpus: wikiextractor output, a MediaWiki dump, JSON Lines or a frequency list."""
    for document in corpora.CorpusReader().read(write_input(data), corpora.ReadDiagnostics()):
        corpora.get_document_text(document)


def fuzz_ratings(data):
    table = tables.read_table(write_input(data), "text")
    for column_index in table.find_columns("r*"):
        table.parse_numbers(column_index)


def fuzz_segments(data):
    """Read hypotheses or references, which may have utterance ids."""
    file = segments.read_segment_file(write_input(data), "utf-8")
    segments.align_segments([file, file])


def fuzz_synonyms(data):
    synonyms.read_synonyms(write_input(data))


def fuzz_weights(data):
    Reranker(SCORERS[1], weights=write_input(data)).best(["a cat", "cat a"])


def fuzz_dataset(data):
    """Run `popcore score -o` on a table, whose format the first byte selects."""
    path = INPUT_PATH.with_suffix(TABLE_SUFFIXES[sum(data[:1]) % len(TABLE_SUFFIXES)])
    path.write_bytes(data[1:])
    arguments = "-m", MODEL_PATHS[0], path, "--min=-99", "-o", path.with_stem("output")
    score.add_arguments(parser := ArgumentParser())
    score.run_command(parser.parse_args([*map(str, arguments), "--threads=1"]))


def create_parquet_seed():
    file = io.BytesIO()
    pq.write_table(pa.table({"text": [TEXT, None], "n": [1, 2]}), file, compression="none")
    return b"\3" + file.getvalue()


SEEDS = {
    fuzz_candidates: [TEXT + TEXT.replace("1,000", "책") + TEXT.replace("won't", "(a) b")],
    fuzz_pieces: [TEXT],
    fuzz_segments: ["u1 a b\nu2 c\n", "<s> a(2) ++NOISE++ </s> (u1 -43)\n;; c\n{ a / b } (u2)\n"],
    fuzz_synonyms: ['# c\na,"b c"\nd,e\n'],
    fuzz_weights: [(STORED_DIRECTORY / "weights-1.json").read_bytes()],
    fuzz_dataset: [
        '\0{"text": "a", "n": 1.0}\n{"text": null}\n',
        '\0[{"text": "a"}, {"text": "\\ud800"}]',
        '\1title\r\nn;text\r\n007;"a\n""b"""\r\n1;\r\n',
        '\2text\tn\n"a\t1\n',
        create_parquet_seed(),
        "\4" + TEXT,
    ],
    fuzz_text: [TEXT],
    fuzz_tokenisers: [TEXT * 2],
    fuzz_model: [random.Random(seed).randbytes(20).hex() for seed in range(50)],
    fuzz_nbest: [
        "1 ||| a@@ b &apos;s ||| 0-0 ||| WordScores= -1 ||| F0= -1 lm: 2 3 ||| -1\n0|||c|||-2\n",
        "0 ||| a ||| F0= -1 ||| -1\n0 ||| b ||| F0= -2 ||| -2\n",
        "S-1\tx\nH-1\t-0.5\t▁a b\nD-1\t-0.5\tab\nP-1\t-1 -2\nH-0\t-1\tc\n",
        '{"id": 1, "text": "a", "score": -1.5, "features": {"lm": 2}}\n',
    ],
    fuzz_treebank: [
        "# newdoc\n" + "".join(map(CONLLU_ROW.format, ("1-2", 1, 2, "2.1"), ("_", 2, 0, "_")))
    ],
    fuzz_corpus: [
        '<doc title="a">\na\n&lt;ref a="b"&gt;c</ref> [[d|e]] [[f:g]] &#38; formula_1\n</doc>\n',
        "<mediawiki><page><ns>0</ns><revision><text>{{a}} [[b|c]] &amp;#1;</text></revision></page>"
        "</mediawiki>",
        "word\tcount\tdocuments\n가01\t1,000\t2\n",
        '{"text": "a"}\n',
    ],
    fuzz_ratings: [
        'title\ntext;r\n"a\n""b""";1,5\n',
        'text\tr\n"a\tNA\n',
        '{"text": "a", "r": 1}\n',
    ],
}


def main():
    targets = {target.__name__.removeprefix("fuzz_"): target for target in SEEDS}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(f"{__doc__}\nTARGET is one of {', '.join(targets)}.")
    target, seeds = targets[sys.argv.pop(1)], Path(WORK_DIRECTORY.name, "seeds")
    seeds.mkdir()
    for index, seed in enumerate(SEEDS[target]):
        (seeds / str(index)).write_bytes(seed.encode() if isinstance(seed, str) else seed)
    warnings.simplefilter("ignore")

    def run_target(data):
        with suppress(popcore.PopcoreError):
            target(data)

    has_input_paths = any(not argument.startswith("-") for argument in sys.argv[1:])
    options = [] if has_input_paths else [str(seeds)]
    atheris.Setup(
        [sys.argv[0], "-max_total_time=300", "-timeout=20", *sys.argv[1:], *options], run_target
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main()
