"""Tests of the starter model `ko`: the claims of Kim et al. (2015), and corrupted input."""

import random
import re
import subprocess
import sys

import pytest
from samples import SENTENCES

from popcore.storage.container import resolve_model_path


@pytest.mark.parametrize("name", ["ko", "en"])
def test_model_size_is_within_limit(name):
    assert resolve_model_path(name).stat().st_size <= 45_000_000


def test_scoring_does_not_import_teachers_or_training():
    code = "import popcore, sys; popcore.load('ko').score('밥'); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "popcore.core.scoring.batch_scorer" in modules
    assert not modules & {"kiwipiepy", "spacy", "tqdm", "popcore.training"}


def test_higher_document_frequency_scores_higher_at_equal_count(ko):
    keys_by_count = {}
    for key in ko.keys("스"):
        count, document_count = ko.counts(key)
        if 30 <= count <= 60 and [word.key for word in ko.explain(key).words] == [key]:
            keys_by_count.setdefault(count, {})[document_count] = key
    pairs = [(keys[min(keys)], keys[max(keys)]) for keys in keys_by_count.values() if len(keys) > 1]
    assert len(pairs) > 20
    for low_df_key, high_df_key in pairs:
        features = ko.features([low_df_key, high_df_key])
        assert features["cmc"][0] == features["cmc"][1]
        assert features["popularity"][0] < features["popularity"][1]


@pytest.mark.parametrize(
    ("attested", "unattested"), [("밥을 먹었다", "밥을 읽었다"), ("배를 탔다", "배를 읽었다")]
)
def test_attested_pair_has_higher_dlm(ko, attested, unattested):
    assert ko.explain(attested).words[0].pair_count > 0
    first, second = ko.features([attested, unattested])["dlm"]
    assert first > second


def test_parse_matches_figure_1_of_paper(ko):
    words = ko.explain("엠파이어스테이트빌딩은 뉴욕의 중앙에 위치한다.").words
    assert [(word.key, word.head) for word in words] == [
        ("엠파이어스테이트빌딩", 3),
        ("뉴욕", 2),
        ("중앙", 3),
        ("위치", None),
    ]


def insert_random_word(sentence):
    rng = random.Random(sentence)
    words = sentence.split()
    words[rng.randrange(len(words))] = "".join(
        chr(rng.randint(ord("가"), ord("힣"))) for _ in range(3)
    )
    return " ".join(words)


@pytest.fixture(params=["samples", "wikipedia"])
def sentences(request):
    if request.param == "samples":
        return SENTENCES
    text = "\n".join(request.getfixturevalue("articles"))
    return [s for s in re.split(r"\n|(?<=\.) ", text) if len(s.split()) > 3][:3000]


@pytest.mark.parametrize(
    "corrupt",
    [insert_random_word, lambda text: text.replace(" ", ""), lambda text: text.replace(" ", ". ")],
    ids=["random word", "no spaces", "one-word sentences"],
)
def test_corruption_does_not_raise_mean_score(ko, sentences, corrupt):
    corrupted_scores = ko.score_batch(map(corrupt, sentences))
    assert corrupted_scores.mean() <= 1.005 * ko.score_batch(sentences).mean()
    assert ko.score("") <= corrupted_scores.min()
    assert ko.score("") < corrupted_scores.mean()
