"""The default settings suit the script, the file layout and the type of the references."""

import json
import signal
import threading
import time

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.tokenizers.tokenizer_zh import TokenizerZh

from popcore import InputError
from popcore.metrics import BLEU, GTM, NIST, TER, WER, ChrF, compare
from popcore.metrics._kernels.tokenizers import normalize_nfc

CHINESE = ["他在2020年买了一部iPhone。", "今天的天气很好，我们去公园散步。"]
JAPANESE = ["彼は新しい本を買いました。", "今日は天気がいいので散歩します。"]
KOREAN = ["학생들이 밥을 먹었다.", "大韓民國의 날씨가 아주 좋다."]
THAI = ["วันนี้อากาศดีมาก", "เขาซื้อหนังสือเล่มใหม่"]
ENGLISH = ["He moved to Beijing (北京) last year.", "It is a “large” city."]


def assert_zh_tokens_equal_sacrebleu(text):
    text = normalize_nfc(text)
    actual = BLEU(tokenize="zh")._tokenizer((text,), 0).to_arrays()[0]
    expected = BLEU(tokenize="none")._tokenizer((TokenizerZh()(text),), 0).to_arrays()[0]
    assert actual.tolist() == expected.tolist()


@settings(max_examples=1000)
@given(st.text("a1..,,- &\n中。—\u3000の\U00020000", max_size=8))
def test_zh_punctuation_equals_sacrebleu(text):
    assert_zh_tokens_equal_sacrebleu(text)


def test_zh_character_ranges_equal_sacrebleu():
    assert_zh_tokens_equal_sacrebleu(
        "0".join(map(chr, [*range(0x10100), *range(0x20000, 0x20100)]))
    )


@pytest.mark.parametrize("metric_class", [BLEU, NIST, GTM])
@pytest.mark.parametrize(
    ("refs", "tokenize"),
    [(CHINESE, "zh"), (JAPANESE, "char"), (THAI, "char"), (KOREAN, "morpheme"), (ENGLISH, "13a")],
)
def test_script_selects_tokenizer(metric_class, refs, tokenize):
    hyps = [text[1:] for text in refs]
    metric, explicit = metric_class(), metric_class(tokenize=tokenize)
    expected = explicit.corpus(hyps, refs)
    assert metric.corpus(hyps, refs) == metric.corpus(hyps, explicit.prepare(refs)) == expected > 0
    assert metric.sentence(hyps[0], refs[0]) == explicit.sentence(hyps[0], refs[0])
    assert metric.get_signature(refs) == explicit.signature.extend(nrefs=1)


def test_chinese_bleu_equals_sacrebleu():
    hyps = [text.replace("了", "").replace("很", "不") for text in CHINESE]
    expected = sacrebleu.corpus_bleu(hyps, [CHINESE], tokenize="zh").score
    assert BLEU().corpus(hyps, CHINESE) == pytest.approx(expected)


def test_references_prepared_with_another_tokenizer_raise():
    with pytest.raises(ValueError, match="prepared for"):
        BLEU().corpus(ENGLISH, BLEU(tokenize="char").prepare(ENGLISH))


def test_stored_signature_pins_tokenizer():
    pinned = BLEU().match_signature(
        "metric:bleu|tok:13a|case:mixed|order:4|smooth:exp|eff:sentences"
    )
    assert pinned.tokenize == "13a"
    assert BLEU().match_signature(BLEU().signature.without_version).tokenize is None
    assert BLEU().match_signature(BLEU(lowercase=True).signature.without_version) is None


def test_wer_splits_only_unspaced_text():
    assert WER().sentence("今天天气不好", "今天天气很好") == 1 / 6
    assert WER().sentence("今天 天气 不好", "今天 天气 很好") == 1 / 3
    assert WER().sentence("학생이 먹었다", "학생은 먹었다") == 1 / 2


def test_signature_has_reference_count():
    counts = [
        ChrF().get_signature(refs).settings["nrefs"]
        for refs in (["a"], [["a", "b"]], ["a", ["a", "b"]])
    ]
    assert counts == ["1", "2", "1-2"]


@pytest.mark.parametrize(
    ("hyp", "words"),
    [
        ("the cat sat on the mat", ["the", "cat", "sat", "on", "the", "mat"]),
        ("a dog lay there", ["the", "cat", "sat", "on", "the", "mat"]),
        ("good morning", ["good", "morning"]),
        ("今天天气很好", ["今天", "天气", "很好"]),
    ],
)
def test_word_lists_raise(hyp, words):
    for evaluate in (
        lambda: BLEU().sentence(hyp, words),
        lambda: NIST().corpus([hyp], [words]),
        lambda: WER().pairwise([hyp], [words]),
        lambda: compare({"a": [hyp]}, [words], ChrF()),
    ):
        with pytest.raises(InputError, match="item 0 of refs is a list of words"):
            evaluate()


def test_one_word_alternatives_are_accepted():
    assert WER().sentence("yes", ["yeah", "yes", "yep", "ok", "sure"]) == 0
    assert WER().sentence("a b c", ["a ", "b ", "c "]) == 2
    assert BLEU().sentence(CHINESE[0], CHINESE) == pytest.approx(100)


def test_consensus_ignores_invisible_hypotheses():
    assert ChrF().compute_consensus(["a dog", "a dog", "\u200b\u3164"])[0] == 100


LONG_TEXT = "a b " * 10_000


@pytest.mark.parametrize(
    "evaluate",
    [
        lambda: ChrF().compute_consensus([f"{i} " + "the dog runs " * 40 for i in range(5000)]),
        lambda: WER().pairwise([LONG_TEXT] * 100, ["b a a " * 6000] * 100, threads=2),
        lambda: GTM(exponent=2).pairwise([LONG_TEXT] * 40, ["a b " * 50 + "b a a " * 6000] * 40),
        lambda: TER().sentences([LONG_TEXT] * 100, ["b a a " * 6000] * 100),
    ],
    ids=["consensus", "pairwise", "gtm", "ter"],
)
def test_interrupt_stops_kernel(evaluate):
    """Each call takes a minute or more if the kernel ignores the signal."""
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    start = time.process_time()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            evaluate()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    assert time.process_time() - start < 5


def test_commands_join_ids_and_report_signature(cli, tmp_path):
    hyp, ref = tmp_path / "hyp", tmp_path / "ref"
    hyp.write_text(f"u2 {CHINESE[1]}\nu1 {CHINESE[0]}\n", "utf-8")
    ref.write_text(f"<s> {CHINESE[0]} </s> (u1)\n<s> {CHINESE[1]} </s> (u2)\n", "utf-8")
    options = "--ref", ref, "--ref", ref, "--json"
    for result in (
        json.loads(cli("metrics", hyp, *options).stdout)["bleu"],
        json.loads(cli("compare", ref, hyp, *options).stdout)[str(hyp)]["bleu"],
    ):
        assert result["score"] == pytest.approx(100)
        assert {"tok:zh", "nrefs:2"} <= set(result["signature"].split("|"))


@pytest.mark.parametrize(
    "options", [("-m", "ter"), ("-m", "en"), ("--metric", "lsa", "-m", "en", "-m", "ko")]
)
def test_unused_model_is_an_error(cli, tmp_path, options):
    (path := tmp_path / "text").write_text("a b\n")
    assert "--metric" in cli("metrics", path, "--ref", path, *options, status=1).stderr
    assert "--metric" in cli("compare", path, path, "--ref", path, *options, status=1).stderr


def test_stray_carriage_return_is_whitespace(cli, tmp_path):
    (path := tmp_path / "ref").write_text("a b\nc d\n")
    output = cli("metrics", "--ref", path, "--metric", "wer", stdin="a\rb\nc d\n").stdout
    assert output.split()[:2] == ["wer", "0.0000"]
