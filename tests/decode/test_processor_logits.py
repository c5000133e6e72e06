"""Tests of the logits processor on mock logits, against `Scorer.advance_pieces`."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from popcore.decode import PopularityLogitsProcessor
from popcore.decode._batch import select_top_k
from popcore.decode.processor import MAX_CONTEXT_TOKENS
from popcore.decode.tokens import decode_vocabulary

TEXT_TOKENS = [" the", " dog", " ran", "s", "ing", ",", " ", "a b", "ed ", " qzx", "é", " 😀", "."]
TOKEN_BYTES = [*(token.encode() for token in TEXT_TOKENS), b"\xec\x82", b"", b"", b""]
SYMBOL_ID, PERIOD_ID, CONTROL_ID, SECOND_EOS_ID, EOS_ID = 11, 12, 14, 15, 16
WIDTH = len(TOKEN_BYTES)
LLAMA = SimpleNamespace(
    n_vocab=lambda: WIDTH, detokenize=lambda ids: TOKEN_BYTES[ids[0]], token_eos=lambda: EOS_ID
)


def compute_bonuses(processor, token_ids):
    return processor(np.array(token_ids, np.intc), np.zeros(WIDTH))


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("feature", ["popularity", "order"])
def test_batch_deltas_equal_subword_deltas(en, feature, additive):
    rows = np.random.default_rng(0).integers(PERIOD_ID, size=(60, 7))
    processor = PopularityLogitsProcessor(en, LLAMA, 1, feature, additive=additive)
    for row, bonuses in zip(rows, processor(rows, np.zeros((60, WIDTH))), strict=True):
        state = en.start(feature, additive)
        for word in b"".join(TOKEN_BYTES[index] for index in row).replace(b" ", b"| |").split(b"|"):
            state = en.advance_piece(state, word)[1]
        expected = en.advance_pieces(state, TOKEN_BYTES[:CONTROL_ID])
        assert bonuses[:CONTROL_ID] == pytest.approx(expected, abs=1e-3)
        assert bonuses[EOS_ID] == pytest.approx(en.finish(state), abs=1e-3)


def test_context_is_last_sentence_up_to_token_limit(en):
    processor = PopularityLogitsProcessor(en, LLAMA, 1, additive=False)
    expected = compute_bonuses(processor, [0, 1])
    for row in [2, PERIOD_ID, 0, 1], [2, EOS_ID, 0, 1], [0, CONTROL_ID, 1, 999, -1]:
        assert np.array_equal(compute_bonuses(processor, row), expected)
    assert not np.array_equal(compute_bonuses(processor, [2, 0, 1]), expected)
    row = [1] * MAX_CONTEXT_TOKENS
    assert np.array_equal(compute_bonuses(processor, [2, *row]), compute_bonuses(processor, row))
    processor.prompt_length = 1
    assert np.array_equal(compute_bonuses(processor, [2, 0, 1]), expected)
    assert np.array_equal(compute_bonuses(processor, [2]), compute_bonuses(processor, []))


@pytest.mark.parametrize("weight", [-0.5, 0.5])
def test_control_token_keeps_odds_and_symbol_does_not_gain(en, weight):
    config = SimpleNamespace(eos_token_id=[SECOND_EOS_ID])
    processor = PopularityLogitsProcessor(en, LLAMA, weight, generation_config=config)
    bonuses = compute_bonuses(processor, [0, 1])
    assert np.exp(bonuses[CONTROL_ID]) == pytest.approx(np.exp(bonuses[:CONTROL_ID]).mean())
    assert bonuses[SYMBOL_ID] <= bonuses[:3].min()
    assert bonuses[SECOND_EOS_ID] == bonuses[EOS_ID] != bonuses[CONTROL_ID]


def test_tensors_match_arrays(en):
    torch = pytest.importorskip("torch")
    processor = PopularityLogitsProcessor(en, LLAMA, top_k=4)
    ids, scores = torch.tensor([[0, 1], [1, 2]]), torch.arange(2.0 * WIDTH).reshape(2, -1) % 20 / 8
    expected = processor(ids.numpy(), scores.numpy())
    for dtype in torch.float32, torch.float16:
        actual = processor(ids, scores.to(dtype))
        assert actual.dtype == dtype
        assert actual.numpy() == pytest.approx(expected, abs=3e-3)


def test_mismatched_shapes(en):
    processor, scores = PopularityLogitsProcessor(en, LLAMA), np.zeros((2, 3))
    with pytest.raises(ValueError, match=r"got shapes \(1, 1\) and \(2, 3\)"):
        processor([[0]], scores)
    with pytest.warns(UserWarning, match="scores has 3 columns"):
        assert processor([[0], [1]], scores) is scores


def test_extra_columns_are_padding_only_if_aligned(en):
    processor = PopularityLogitsProcessor(en, LLAMA)
    assert processor([0], np.zeros(24)).any()
    with pytest.warns(UserWarning, match="scores has 25 columns"):
        assert not processor([0], np.zeros(25)).any()


def test_pickle_and_reset_keep_bonuses(en):
    processor = PopularityLogitsProcessor(en, LLAMA, 0.5)
    expected = compute_bonuses(processor, [0, 1])
    assert np.array_equal(compute_bonuses(pickle.loads(pickle.dumps(processor)), [0, 1]), expected)
    processor.reset()
    compute_bonuses(processor, [2, 4])
    assert np.array_equal(compute_bonuses(processor, [0, 1]), expected)


@pytest.mark.parametrize("k", [1, 50, 300])
def test_select_top_k_matches_sort(k):
    logits = np.random.default_rng(0).normal(size=(8, 300)).astype(np.float32).round(1)
    logits[0, :280] = -np.inf
    indices = select_top_k(logits, k)
    assert all(len(set(row)) == k for row in indices)
    assert np.array_equal(np.sort(np.take_along_axis(logits, indices, 1)), np.sort(logits)[:, -k:])


@pytest.mark.parametrize("tokens", [["un", "able</w>", "é</w>"], ["un@@", "able", "é"]])
def test_word_boundary_suffixes_and_added_tokens(tokens):
    tokenizers, transformers = map(pytest.importorskip, ("tokenizers", "transformers"))
    model = tokenizers.models.BPE({token: index for index, token in enumerate(tokens)}, [])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(model))
    tokenizer.add_tokens(["<|0.02|>", "<|end|>"])
    assert decode_vocabulary(tokenizer) == [b"un", b"able ", "é ".encode(), b"", b""]
