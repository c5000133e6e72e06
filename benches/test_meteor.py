"""Single-thread speed of METEOR against nltk, with an empty stem cache in each round.

popcore gets raw strings. nltk gets tokens, and a WordNet that is a dictionary lookup.
"""

from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import pytest
from nltk.translate.meteor_score import single_meteor_score
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from popcore.formats.segments import read_segment_file
from popcore.formats.synonyms import read_synonyms
from popcore.metrics.meteor import METEOR

WORDNET_DIRECTORY = Path("/usr/share/wordnet")
SENTENCES_PER_DOCUMENT = 100


@pytest.fixture(scope="module", params=[None, WORDNET_DIRECTORY], ids=["stems", "wordnet"])
def metric_and_wordnet(request):
    """A metric, and the same synonyms with the interface of nltk's WordNet."""
    if request.param and not request.param.is_dir():
        pytest.skip(f"{request.param} is missing")
    synsets, tokenize = defaultdict(list), Tokenizer13a()
    for words in read_synonyms(request.param) if request.param else ():
        words = [word for word in words if word.isalpha() or " " not in tokenize(word)]
        lemmas = [SimpleNamespace(name=word.__str__) for word in words]
        for word in words:
            synsets[word].append(SimpleNamespace(lemmas=lemmas.__iter__))
    return METEOR(synonyms=request.param), SimpleNamespace(synsets=synsets.__getitem__)


@pytest.mark.parametrize(
    ("unit", "call", "floor", "target"),
    [("sentences", "a batch", 18, 30), ("documents", "a batch", 13, 30),
     ("sentences", "a pair a call", 15, 1), ("documents", "a pair a call", 13, 1)],
)  # fmt: skip
def test_meteor_speed(
    time_interleaved, check_result, data, metric_and_wordnet, unit, call, floor, target
):
    metric, wordnet = metric_and_wordnet
    size = SENTENCES_PER_DOCUMENT if unit == "documents" else 1
    hypotheses, references = (
        [" ".join(lines[start : start + size]) for start in range(0, len(lines), size)]
        for name in ("Online-A", "ref-A")
        for lines in [read_segment_file(data / f"translations/wmt22/{name}.txt", "utf-8").lines]
    )
    tokenize = Tokenizer13a()
    token_pairs = [
        (tokenize(reference).split(), tokenize(hypothesis).split())
        for hypothesis, reference in zip(hypotheses, references, strict=True)
    ]

    def run_metric():
        metric._tokenizer.clear_cache()
        if call == "a batch":
            return metric.sentences(hypotheses, references)
        return list(map(metric.sentence, hypotheses, references))

    def run_peer():
        return [single_meteor_score(*pair, wordnet=wordnet) for pair in token_pairs]

    assert run_metric() == pytest.approx(run_peer(), abs=1e-12)
    seconds, peer_seconds = time_interleaved(run_metric, run_peer, 3)
    check_result(
        f"{call}, METEOR{' with WordNet' if metric.synonyms else ''} on {unit}, x nltk",
        peer_seconds / seconds,
        floor=floor,
        target=target,
        note=f"{seconds * 1000:.1f} against {peer_seconds * 1000:.0f} ms",
    )
