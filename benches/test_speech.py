"""CTC beam search over noisy synthetic speech. docs/speech.md describes the method."""

import os
import runpy
from itertools import groupby
from pathlib import Path

import pytest
from conftest import ROOT, make_loop
from synthetic_speech import (
    NAME_SENTENCES,
    NAMES,
    SyntheticSpeech,
    normalize_transcript,
    select_sentences,
)

import popcore
from popcore.decode import PyCTCDecodeLM

pyctcdecode = pytest.importorskip("pyctcdecode")
jiwer = pytest.importorskip("jiwer")

# The defaults of pyctcdecode.
KENLM_WEIGHTS = {"alpha": 0.5, "beta": 1.5, "unk_score_offset": -10.0}


@pytest.fixture(scope="module")
def speech(work_directory):
    pytest.importorskip("piper")
    return SyntheticSpeech(Path(os.environ.get("POPCORE_CACHE", work_directory)))


@pytest.fixture(scope="module")
def utterances(data, speech):
    _, sentences = select_sentences(data / "corpora" / "en-everyday-unseen")
    return {sentence: speech.get_emissions(sentence) for sentence in sentences}


def create_decoder(speech, scorer=None):
    alphabet = pyctcdecode.Alphabet.build_alphabet(speech.labels)
    return pyctcdecode.BeamSearchDecoderCTC(alphabet, scorer and PyCTCDecodeLM(scorer)).decode


@pytest.fixture(scope="module")
def kenlm_decoder(en, speech):
    lines = en.corpus_lines.read_text(encoding="utf-8").splitlines()
    return pyctcdecode.build_ctcdecoder(
        [label.lower() for label in speech.labels],
        str(en.get_tokenized_kenlm(punctuation=False)),
        {word for line in en.tokenize(lines, punctuation=False) for word in line.split()},
        **KENLM_WEIGHTS,
    ).decode


@pytest.fixture(scope="module")
def same_corpus_decoder(en, speech):
    return create_decoder(speech, popcore.load(en.model_file))


def measure_wer(decode, utterances):
    hypotheses = [normalize_transcript(decode(emissions)) for emissions in utterances.values()]
    return 100 * jiwer.wer(list(map(normalize_transcript, utterances)), hypotheses)


@pytest.mark.parametrize("host", ["pyctcdecode", "flashlight"])
def test_starter_wer(speech, utterances, check_result, host):
    def decode_greedily(emissions):
        return "".join(speech.labels[index] for index, _ in groupby(emissions.argmax(1)) if index)

    if host == "flashlight":
        example = runpy.run_path(ROOT / "examples" / "speech" / "flashlight_decoder.py")
        decode = example["create_decoder"](popcore.load("en"), speech.labels)
    else:
        decode = create_decoder(speech, popcore.load("en"))
    wer, baseline = measure_wer(decode, utterances), measure_wer(decode_greedily, utterances)
    note = f"{wer:.2f} against {baseline:.2f}"
    check_result(f"{host}: WER / greedy WER", wer / baseline, ceiling=0.8, target=0.8, note=note)


def test_wer_against_kenlm(utterances, same_corpus_decoder, kenlm_decoder, check_result):
    wer, peer_wer = (measure_wer(d, utterances) for d in (same_corpus_decoder, kenlm_decoder))
    note = f"{wer:.2f} against {peer_wer:.2f}"
    check_result("WER / KenLM's, same corpus", wer / peer_wer, ceiling=1.05, target=1, note=note)


def test_search_speed(
    utterances, same_corpus_decoder, kenlm_decoder, time_interleaved, check_result
):
    loops = (make_loop(d, utterances.values()) for d in (same_corpus_decoder, kenlm_decoder))
    seconds, peer_seconds = time_interleaved(*loops, rounds=3)
    note = f"{seconds:.1f} against {peer_seconds:.1f} s"
    check_result("search speed / KenLM's", peer_seconds / seconds, floor=0.9, target=1, note=note)


def test_name_recall(speech, work_directory, check_result):
    def count_names(decode, **options):
        return sum(
            name.upper() in decode(speech.get_emissions(sentence), **options).split()
            for name, sentence in zip(NAMES, NAME_SENTENCES, strict=True)
        )

    path = popcore.adapt("en", documents=NAMES, output=work_directory / "names.pop")
    starter, adapted = (create_decoder(speech, popcore.load(model)) for model in ("en", path))
    hotwords = [name.upper() for name in NAMES]
    baseline = count_names(starter)
    note = (
        f"no model {count_names(create_decoder(speech))}, starter {baseline}, "
        f"hotwords {count_names(create_decoder(speech), hotwords=hotwords)}, "
        f"starter and hotwords {count_names(starter, hotwords=hotwords)}, "
        f"adapt and hotwords {count_names(adapted, hotwords=hotwords)}"
    )
    label = f"names recognised after adapt, of {len(NAMES)}"
    check_result(label, count_names(adapted), floor=baseline + 1, note=note)
