"""Gain and cost of adapting a starter model to 1,000 sentences of a new domain."""

import json
import lzma
import re

import numpy as np
import pytest

import popcore

# The starters count other text of the dialogues and the reviews, and none of the other two domains.
DOMAINS = {"dialogues": "en", "federalist": "en", "reviews": "ko", "kaist": "ko"}
TRAINING_SIZE = 1000


def read_domain(data, name):
    if name == "federalist":
        paths = sorted((data / "corpora" / name / "hamilton").iterdir())
        return " ".join(" ".join(path.read_text("utf-8").split()) for path in paths)
    if name == "kaist":
        treebank = lzma.decompress((data / "treebanks" / "ko-kaist-dev.conllu.xz").read_bytes())
        return "\n".join(re.findall("^# text = (.*)", treebank.decode(), re.MULTILINE))
    path = data / "corpora" / f"{DOMAINS[name]}-everyday-unseen" / f"{name}.jsonl.xz"
    with lzma.open(path, "rt", encoding="utf-8") as file:
        return "\n".join(json.loads(line)["text"] for line in file)


@pytest.fixture(scope="module", params=DOMAINS)
def domain(request, data):
    """A domain's name, the sentences to adapt to, and later sentences of the same corpus."""
    text = read_domain(data, request.param)
    sentences = list(filter(None, map(str.strip, re.split(r"\n|(?<=[.?!])\s+", text))))
    return request.param, sentences[:TRAINING_SIZE], sentences[TRAINING_SIZE:]


def compute_perplexity(scorer, sentences):
    token_count = sum(len(sentence.split()) + 1 for sentence in sentences)
    return np.exp(-scorer.features(sentences, ["order"])["order"].sum() / token_count)


def test_adaptation(benchmark, check_result, domain, tmp_path):
    name, training, held_out = domain
    lang = DOMAINS[name]
    options = {"documents": training, "output": tmp_path / "adapted.pop"}
    path = benchmark.pedantic(popcore.adapt, (lang,), options, rounds=3)
    check_result(f"{name}: adapt, seconds", benchmark.stats["median"], ceiling=8, target=5)
    before, after = (compute_perplexity(popcore.load(model), held_out) for model in (lang, path))
    check_result(
        f"{name}: adapt, % less perplexity", 100 * (1 - after / before), floor=10, target=20
    )


def test_adapted_scoring_speed(time_interleaved, check_result, domain, tmp_path):
    name, training, held_out = domain
    lang = DOMAINS[name]
    base = popcore.load(lang)
    adapted = popcore.load(popcore.adapt(lang, documents=training, output=tmp_path / "adapted.pop"))
    seconds, base_seconds = time_interleaved(
        lambda: adapted.features(held_out), lambda: base.features(held_out), scorers=(base, adapted)
    )
    check_result(
        f"{name}: all features, adapted x base", base_seconds / seconds, floor=0.45, target=0.5
    )
