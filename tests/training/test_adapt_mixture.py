"""Adapted models, against mixtures of models that `build` writes separately."""

import math
import stat

import numpy as np
import pytest
from samples import DOCUMENTS, SENTENCES

import popcore
from popcore.core.scoring.bindings import compute_symbol_probabilities
from popcore.core.scoring.symbols import LAYOUT, compute_symbols
from popcore.metrics import LSA
from popcore.rerank import Reranker
from popcore.scoring.scorer import get_pipeline
from popcore.storage import container

NAMES = ["Zorblax", "Quuxify", "Frobnitz Pro"]
TEXTS = [*DOCUMENTS, *SENTENCES, "교사가 공원에서 영화를 읽었다, 밥을 밥을", "", "쀍쀍을 먹었다"]


def get_corpora(path):
    return container.read(path).metadata.adaptation.corpora


def get_symbols(scorer, text):
    """Return the symbols of a Korean `text`, and the key of each symbol that has one."""
    batch, words = scorer.encode([text]), scorer.explain(text).words
    key_ids = np.zeros(len(words), np.uint32)
    key_ids[[bool(word.key) for word in words]] = batch.ids
    symbols, _, _, starts = compute_symbols(*batch.words[:2], key_ids, True)
    return symbols, {start: word.key for start, word in zip(starts, words, strict=True)}


def get_probabilities(scorer, symbols):
    return compute_symbol_probabilities(get_pipeline(scorer).model.ngram_model, symbols)


@pytest.fixture(scope="module", params=[1, 2], ids=["unpruned", "pruned"])
def base_path(request, tmp_path_factory):
    output = tmp_path_factory.mktemp("base") / "base.pop"
    return popcore.build(documents=DOCUMENTS, output=output, min_count=request.param, lsa=3)


@pytest.fixture(scope="module")
def adapted_path(base_path):
    return popcore.adapt(base_path, documents=SENTENCES, output=f"{base_path}.a", weight=0.4)


def test_order_is_interpolation_of_separate_models(base_path, adapted_path, tmp_path):
    base, adapted = popcore.load(base_path), popcore.load(adapted_path)
    user = popcore.load(popcore.build(documents=SENTENCES, output=tmp_path / "user.pop"))
    [corpus] = get_corpora(adapted_path)
    assert corpus.ngram_weight + corpus.key_weight == pytest.approx(0.4)
    for text in [*SENTENCES, "교사가 학교에 영화를 읽었다.", "나라를 먹었다, 밥을 밥을"]:
        symbols, keys = get_symbols(base, text)
        base_p, _, class_p = get_probabilities(base, symbols)
        user_p = get_probabilities(user, get_symbols(user, text)[0])[0]
        key_p = [
            class_p[i] * user.counts(keys[i])[0] / user.total if keys.get(i) else base_p[i]
            for i in range(len(symbols))
        ]
        expected = 0.6 * base_p + corpus.ngram_weight * user_p + corpus.key_weight * np.array(key_p)
        actual = adapted.features([text], ["order"])["order"][0]
        assert actual == pytest.approx(np.log(expected).sum(), abs=5e-3)


def test_mixture_is_nearly_normalised(en, tmp_path):
    adapted = popcore.load(popcore.adapt("en", documents=NAMES, output=tmp_path / "m", weight=0.5))
    arrays = container.read(tmp_path / "m").arrays
    key_count = len(arrays["counts/profile_of"]) - 1
    key_ids = np.r_[:2000, key_count - 3 : key_count + 1]
    keyed = LAYOUT["first_key"] + (key_ids[:, None] << LAYOUT["key_shift"]) + np.arange(64)
    symbols = np.r_[: LAYOUT["first_key"], keyed.ravel()]
    stream = np.column_stack([symbols, np.full_like(symbols, LAYOUT["boundary"])]).astype(np.uint32)
    base_mass, mass = (get_probabilities(s, stream.ravel())[0, ::2].sum() for s in (en, adapted))
    assert 0.7 < base_mass < 1.01
    assert base_mass - 0.1 < mass < 1.02


def test_counts_are_scaled_sums(base_path, adapted_path, tmp_path):
    base, adapted = popcore.load(base_path), popcore.load(adapted_path)
    user = popcore.load(popcore.build(documents=SENTENCES, output=tmp_path / "user.pop"))
    scale = 0.4 / 0.6 * base.total / user.total
    assert set(adapted.keys()) == {*base.keys(), *user.keys()}
    for key in adapted.keys():  # noqa: SIM118
        added = [count and max(round(scale * count), 1) for count in user.counts(key)]
        assert list(adapted.counts(key)) == np.add(base.counts(key), added).tolist()


def test_pair_counts_accumulate_over_adaptations(small_model_path, tmp_path):
    def get_pair_count(path, text):
        return popcore.load(path).explain(text).words[0].pair_count

    first = popcore.adapt(small_model_path, None, tmp_path / "1", documents=["밥을 먹었다"])
    second = popcore.adapt(first, None, tmp_path / "2", documents=["책을 읽었다"])
    paths = small_model_path, first, second
    rice, book = (
        [get_pair_count(p, text) for p in paths] for text in ("밥을 먹었다", "책을 읽었다")
    )
    assert 0 < rice[0] < rice[1] == rice[2]
    assert 0 < book[0] == book[1] < book[2]


@pytest.mark.parametrize("feature", ["popularity", "order", "fluency", "unigram", "pairing"])
def test_interfaces_agree(adapted_path, feature):
    scorer = popcore.load(adapted_path)
    expected = scorer.features(TEXTS, [feature])[feature]
    assert scorer.features(scorer.encode(TEXTS), [feature])[feature].tolist() == expected.tolist()
    for text, score in zip(TEXTS, expected, strict=True):
        assert scorer.features([text], [feature])[feature][0] == score
        state, total = scorer.start(feature), 0
        for word in text.replace("\n", " ").split():
            [candidate_delta] = scorer.advance_many(state, [word])
            delta, state = scorer.advance(state, word)
            assert candidate_delta == pytest.approx(delta)
            total += delta
        assert total + scorer.finish(state) == pytest.approx(score, abs=1e-4)


def test_reranking_and_lsa(base_path, adapted_path):
    texts = "밥을 먹었다", "책을 읽었다"
    expected = LSA(popcore.load(base_path)).sentence(*texts)
    assert LSA(popcore.load(adapted_path)).sentence(*texts) == expected
    candidates = ["두 나라는 오랜 쀍쀍을 끝내고 평화 뷁뷁을 맺었다.", SENTENCES[-1]]
    assert Reranker(adapted_path).best(candidates, [0, 0]) == SENTENCES[-1]


def test_attribution_separates_adaptations(tmp_path):
    corpora = DOCUMENTS, SENTENCES
    paths = [popcore.adapt("ko", None, tmp_path / str(len(c)), documents=c) for c in corpora]
    for index, texts in enumerate(corpora):
        assert popcore.attribute(" ".join(texts[:3]), [*paths, "ko"]).ranking[0] == index


@pytest.mark.filterwarnings("error")
def test_list_of_names_keeps_ordinary_text(en, tmp_path):
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    adapted = popcore.load(popcore.adapt("en", tmp_path / "names.txt", tmp_path / "m"))
    texts = ["I bought a Zorblax.", "We quuxify it.", "I bought a Zorblex.", "She opened the door."]
    before, after = (scorer.features(texts) for scorer in (en, adapted))
    gains = after["order"] - before["order"]
    assert min(gains[:2]) > 10
    assert after["order"][0] > en.features(["I bought a piano."])["order"][0] - 5
    assert max(abs(gains[2:])) < 0.2
    assert after["unknown"].tolist() == [0, 0, 1, 0]
    assert adapted.features(NAMES)["cmc_df"].min() > 0
    assert after["popularity"][3] == pytest.approx(before["popularity"][3], abs=0.1)


def test_korean_names_that_end_like_suffixes_get_list_weight(small_model_path, tmp_path, caplog):
    names = ["새우깡", "꼬북칩", "초코파이", "포카칩", "햇반", "처음처럼", "집으로", "학교로"]
    with caplog.at_level("INFO", "popcore"):
        popcore.adapt(small_model_path, documents=names, output=tmp_path / "m")
    assert "the list has weight 0.02" in caplog.messages


def test_tuned_weight_follows_held_out_text(tmp_path):
    novel = get_corpora(popcore.adapt("ko", documents=SENTENCES, output=tmp_path / "1"))[0]
    repeated = get_corpora(popcore.adapt("ko", documents=SENTENCES * 20, output=tmp_path / "2"))[0]
    assert novel.ngram_weight + novel.key_weight < 0.3
    assert 0.85 < repeated.ngram_weight + repeated.key_weight <= 0.951


def test_second_adaptation_keeps_first(base_path, adapted_path, tmp_path):
    text = "펭귄이 빙하에서 오징어를 잡았다."
    path = popcore.adapt(adapted_path, documents=[text], output=tmp_path / "m", weight=0.25)
    weights = [corpus.ngram_weight + corpus.key_weight for corpus in get_corpora(path)]
    assert weights == pytest.approx([0.3, 0.25])
    base, once, twice = (
        popcore.load(model).features([SENTENCES[0], text])["order"]
        for model in (base_path, adapted_path, path)
    )
    assert twice[0] - base[0] > 0.9 * (once[0] - base[0]) > 0
    assert twice[1] > once[1] + 10


def test_pruned_adaptation(small_model_path, tmp_path):
    options = {"documents": SENTENCES, "min_count": 2, "min_gram_count": 2}
    path = popcore.adapt(small_model_path, output=tmp_path / "m", **options)
    scorer = popcore.load(path)
    assert scorer.counts("나라")[0] > 0 == scorer.counts("조약")[0]
    assert all(np.isfinite(values).all() for values in scorer.features(TEXTS).values())
    with pytest.raises(popcore.ModelError, match="adapted with pruning"):
        popcore.adapt(path, output=tmp_path / "n", **options)


def test_frequency_list_as_base_and_as_corpus(small_model_path, tmp_path):
    frequencies = tmp_path / "list.tsv"
    frequencies.write_text("밥\t50\n펭귄\t30\n")
    base = popcore.build(frequencies, tmp_path / "base", format="frequencies")
    scorer = popcore.load(popcore.adapt(base, documents=SENTENCES, output=tmp_path / "1"))
    assert scorer.available == popcore.load(base).available
    assert scorer.counts("펭귄")[0] == 30
    assert scorer.counts("조약")[0] > 0
    path = popcore.adapt(small_model_path, frequencies, tmp_path / "2", format="frequencies")
    before, after = (popcore.load(p).features(["펭귄을 먹었다"]) for p in (small_model_path, path))
    assert after["order"][0] > before["order"][0] + 10


@pytest.mark.parametrize("weight", [0, 1])
def test_extreme_weights(release_directory, tmp_path, weight):
    base = release_directory / "model-1.pop"
    path = popcore.adapt(base, documents=SENTENCES, output=tmp_path / "m", weight=weight)
    before, after = (popcore.load(model).features(TEXTS)["order"] for model in (base, path))
    assert np.isfinite(after).all()
    assert (before.tolist() == after.tolist()) == (weight == 0)


@pytest.mark.parametrize("weight", [-0.1, 1.5, math.nan])
def test_invalid_weight_is_rejected(tmp_path, weight):
    with pytest.raises(ValueError, match="weight must be from 0 to 1"):
        popcore.adapt("en", documents=NAMES, output=tmp_path / "m", weight=weight)


def test_adapted_model_cannot_be_merged(adapted_path, tmp_path):
    with pytest.raises(popcore.ModelError, match="adapted"):
        popcore.merge([adapted_path], tmp_path / "m")


def test_result_is_independent_of_shards_and_threads(small_model_path, tmp_path):
    options = {"documents": SENTENCES * 10, "weight": 0.5}
    first = popcore.adapt(small_model_path, output=tmp_path / "1", threads=1, **options)
    with pytest.warns(popcore.PopcoreWarning, match="memory limit"):
        second = popcore.adapt(
            small_model_path, output=tmp_path / "2", threads=2, memory="1M", **options
        )
    assert first.read_bytes() == second.read_bytes()


def test_command_redacts_and_keeps_file_mode(cli, small_model_path, small_scorer, tmp_path):
    corpus, output = tmp_path / "corpus.txt", tmp_path / "m"
    corpus.write_text("펭귄에게 zorblax@quuxify.com 주소로 편지를 보냈다.\n")
    corpus.chmod(0o600)
    cli("adapt", small_model_path, corpus, "-o", output, "--weight", 0.25)
    new_keys = set(popcore.load(output).keys()) - set(small_scorer.keys())
    assert "펭귄" in new_keys
    assert not any("zorblax" in key or "quuxify" in key for key in new_keys)
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert "with weight 0.25" in cli("info", output).stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["corpus.txt", "m"]
