import gc
import pickle
import runpy
import string
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import popcore
from popcore.decode import FlashlightLM, PyCTCDecodeLM, list_words

LABELS = ["<pad>", "|", "'", *string.ascii_uppercase]
EXAMPLE_PATH = Path(__file__).parents[2] / "examples" / "speech" / "flashlight_decoder.py"
# The acoustic model slightly prefers the first text. "_" is the CTC blank.
AMBIGUOUS_TEXTS = [
    ("HE|WENT_TO_THE|HOUSE", "HE|WENT|TO|THE|HOUSE"),
    ("THE|CHILDREN|DRANK|SOME|WADER", "THE|CHILDREN|DRANK|SOME|WATER"),
    ("I|DON'T|KNOW|THE|WAX", "I|DON'T|KNOW|THE|WAY"),
]


def create_emissions(preferred, alternative):
    probabilities = np.full((2 * len(preferred), len(LABELS)), 1e-9)
    probabilities[1::2, 0] = 1
    for text, probability in ((preferred, 0.6), (alternative, 0.4)):
        indices = [0 if character == "_" else LABELS.index(character) for character in text]
        probabilities[np.arange(0, len(probabilities), 2), indices] += probability
    return np.log(probabilities / probabilities.sum(1, keepdims=True))


@pytest.fixture(scope="module")
def words(en):
    return list_words(en)


@pytest.fixture(scope="module")
def language_model(en, words):
    return PyCTCDecodeLM(en, words)


@pytest.fixture(scope="module")
def flashlight():
    return pytest.importorskip("flashlight.lib.text.decoder")


@pytest.fixture(scope="module")
def flashlight_decoder(en, flashlight):
    decoder = runpy.run_path(EXAMPLE_PATH)["create_decoder"](en, LABELS, max_word_count=20_000)
    gc.collect()  # The returned function must keep the Python language model alive.
    return decoder


def test_word_list_has_surface_forms(en, words):
    expected = {"the", "don't", "went", "children", "cities", "stopped", "making", "deaths"}
    assert expected <= set(words)
    # A misspelling in the corpus is a key, so only the generated forms are checked.
    assert not {"goed", "stoped", "citys", "hewent", "thinked"} & (set(words) - set(en.keys()))
    assert len(set(words)) == len(words)
    assert words[0] == "the"


def test_word_list_limit(small_scorer):
    assert list_words(small_scorer, 3) == list_words(small_scorer)[:3]
    with pytest.raises(ValueError, match="max_count"):
        list_words(small_scorer, 0)


def test_word_list_includes_adapted_names(words, tmp_path):
    path = popcore.adapt("en", documents=["Zorblax"], output=tmp_path / "names.pop")
    assert "zorblax" not in words
    assert "zorblax" in list_words(popcore.load(path), 5000)


@pytest.mark.parametrize("suffix", [[], [""]])
def test_pyctcdecode_scores_sum_to_weighted_order(en, suffix):
    tokens = ["THE", "DOGS", "WENT", "HOME", *suffix]
    language_model = PyCTCDecodeLM(en, tokens[:4], alpha=0.7, beta=1.5)
    state, total = language_model.get_start_state(), 0
    for index, token in enumerate(tokens, 1):
        score, state = language_model.score(state, token, is_last_word=index == len(tokens))
        total += score
    expected = language_model.alpha * en.score("the dogs went home", "order")
    assert total == pytest.approx(expected + 4 * language_model.beta, abs=1e-4)


def test_partial_word_cost_grows_without_a_completion(language_model):
    prefixes = ["HOU", "HOUSEWENT", "HOUSEWENTTOTHE"]
    scores = list(map(language_model.score_partial_token, prefixes))
    assert 0 > scores[0] > scores[1] > scores[2]


def test_reset_params_applies_to_cached_prefixes(en):
    model = PyCTCDecodeLM(en, ["House"], alpha=1)
    before = model.score_partial_token("hou")
    model.reset_params(alpha=2)
    assert model.score_partial_token("hou") == 2 * before < 0
    with pytest.raises(ValueError, match="alpha must be finite"):
        model.reset_params(alpha=float("nan"))
    with pytest.raises(ValueError, match="gamma"):
        model.reset_params(gamma=1)


def test_korean_words_have_no_offset(ko):
    model = PyCTCDecodeLM(ko, alpha=1, beta=0)
    state = model.get_start_state()
    assert model.score(state, "학교에서")[0] == ko.advance(state, "학교에서")[0]


@pytest.mark.parametrize(("preferred", "expected"), AMBIGUOUS_TEXTS)
def test_pyctcdecode_corrects_errors(language_model, preferred, expected):
    with warnings.catch_warnings(action="ignore"):
        pyctcdecode = pytest.importorskip("pyctcdecode")
    alphabet = pyctcdecode.Alphabet.build_alphabet(LABELS)
    emissions, expected = create_emissions(preferred, expected), expected.replace("|", " ")
    assert pyctcdecode.BeamSearchDecoderCTC(alphabet).decode(emissions) != expected
    assert pyctcdecode.BeamSearchDecoderCTC(alphabet, language_model).decode(emissions) == expected


@pytest.mark.parametrize(("preferred", "expected"), AMBIGUOUS_TEXTS)
def test_flashlight_corrects_errors(flashlight_decoder, preferred, expected):
    transcript = flashlight_decoder(create_emissions(preferred, expected))
    assert transcript == expected.replace("|", " ").lower()


def test_flashlight_scores_sum_to_order(en, flashlight):
    from flashlight.lib.text.dictionary import Dictionary

    model = FlashlightLM(en, Dictionary(["THE", "DOGS", "WENT", "HOME", "<unk>"]))
    state, total = model.start(False), 0
    assert model.score(state, 0)[0] is model.score(state, 0)[0]
    assert model.score(state, 4)[1] < model.score(state, 1)[1]
    for index in range(4):
        state, score = model.score(state, index)
        total += score
    expected = en.score("the dogs went home", "order")
    assert total + model.finish(state)[1] == pytest.approx(expected, abs=1e-4)


def test_flashlight_rejects_invalid_arguments(en, flashlight):
    model = FlashlightLM(en, ["rain"])
    state, _ = model.score(model.start(False), 0)
    with pytest.raises(IndexError, match="out of range"):
        model.score(state, -1)
    model.start(False)
    with pytest.raises(ValueError, match="utterance"):
        model.finish(state)


def test_import_needs_no_decoder_package():
    program = (
        "import sys; sys.modules.update(flashlight=None, pyctcdecode=None)\n"
        "import popcore.decode; popcore.decode.FlashlightLM(popcore.load('en'), [])"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: FlashlightLM needs flashlight-text" in result.stderr


def test_pyctcdecode_model_from_name_survives_pickling():
    original = PyCTCDecodeLM("en", ["water", "wax"])
    restored = pickle.loads(pickle.dumps(original))
    assert restored.score_partial_token("WAT") == original.score_partial_token("wa") < 0
    scores = [model.score(model.get_start_state(), "wax")[0] for model in (original, restored)]
    assert scores[0] == scores[1] < 0


def test_flashlight_prices_markers_as_unknown_words():
    pytest.importorskip("flashlight.lib.text.decoder")
    model = FlashlightLM("en", ["<unk>", "</s>", "water"])
    unknown, marker, word = (model.score(model.start(False), index)[1] for index in range(3))
    assert unknown == marker < word
