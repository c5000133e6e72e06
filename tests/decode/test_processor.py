"""Tests of the logits processor and `rerank_sequences`, with pretrained generators."""

from types import SimpleNamespace

import pytest
from samples import SENTENCES

import popcore
from popcore.decode import PopularityLogitsProcessor
from popcore.decode.tokens import decode_vocabulary
from popcore.rerank import Reranker, rerank_sequences

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore")

PROMPTS = ["The committee said that", "Yesterday"]
DECODING_MODES = {
    "greedy": {},
    "sampling": {"do_sample": True},
    "beams": {"num_beams": 3},
    "look-up": {"prompt_lookup_num_tokens": 3},
}


def load_generator(name, model_class):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    if tokenizer.pad_token is None:
        tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
    return tokenizer, model_class.from_pretrained(name)


@pytest.fixture(scope="module")
def gpt():
    return load_generator("distilbert/distilgpt2", transformers.AutoModelForCausalLM)


@pytest.fixture(scope="module")
def t5():
    return load_generator("google/flan-t5-small", transformers.AutoModelForSeq2SeqLM)


def generate_tokens(generator, prompts, *processors, **options):
    """Return the generated token ids, without the prompt."""
    tokenizer, model = generator
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    torch.manual_seed(0)
    options = {"max_new_tokens": 12, "pad_token_id": tokenizer.pad_token_id} | options
    output = model.generate(**inputs, logits_processor=list(processors), **options)
    return output[:, 1 if model.config.is_encoder_decoder else inputs.input_ids.shape[1] :]


class CacheCheckingProcessor:
    """Asserts at each step that a reused processor gives the same logits as a reset one."""

    def __init__(self, scorer, tokenizer):
        self.cached = PopularityLogitsProcessor(scorer, tokenizer, 0.05)
        self.uncached = PopularityLogitsProcessor(scorer, tokenizer, 0.05)
        self.call_count = 0

    def __call__(self, ids, scores):
        self.call_count += 1
        self.uncached.reset()
        new_scores = self.cached(ids, scores)
        assert torch.equal(new_scores, self.uncached(ids, scores))
        return new_scores


@pytest.mark.parametrize("mode", DECODING_MODES)
def test_processor_handles_beam_reordering_and_rewinds(en, gpt, mode):
    prompts = ["one two one two one"] if mode == "look-up" else PROMPTS
    processor = CacheCheckingProcessor(en, gpt[0])
    generate_tokens(gpt, prompts, processor, **DECODING_MODES[mode])
    assert processor.call_count >= 12


@pytest.mark.parametrize("mode", ["greedy", "sampling", "beams"])
@pytest.mark.parametrize("name", ["gpt", "t5"])
def test_popularity_increases_with_weight(request, en, name, mode):
    generator = request.getfixturevalue(name)

    def measure_popularity(weight):
        processor = PopularityLogitsProcessor(en, generator[0], weight)
        prompts = PROMPTS if name == "gpt" else ["Describe a city.", "Write a story about a dog."]
        tokens = generate_tokens(
            generator, prompts, processor, min_new_tokens=12, **DECODING_MODES[mode]
        )
        return en.score_batch(generator[0].batch_decode(tokens, skip_special_tokens=True)).mean()

    assert measure_popularity(-0.5) < measure_popularity(0) < measure_popularity(0.5)


def test_output_is_independent_of_padding_and_previous_calls(en, gpt):
    processor = PopularityLogitsProcessor(en, gpt[0], 0.1)
    batched = generate_tokens(gpt, PROMPTS, processor)
    assert [
        generate_tokens(gpt, [prompt], processor)[0].tolist() for prompt in PROMPTS
    ] == batched.tolist()


@pytest.mark.parametrize(
    ("name", "value"), [("weight", float("nan")), ("prompt_length", -1), ("top_k", 0)]
)
def test_invalid_argument_error_names_parameter_and_value(en, name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .*, got {value}$"):
        PopularityLogitsProcessor(en, tokenizer=None, **{name: value})


def test_assistant_with_another_tokenizer_does_not_change_greedy_output(en, gpt, t5):
    config = transformers.GPT2Config(vocab_size=len(t5[0]), n_embd=8, n_layer=1, n_head=1)
    config.bos_token_id = config.eos_token_id = 1
    assistant = transformers.GPT2LMHeadModel(config).eval()
    options = {"assistant_model": assistant, "tokenizer": gpt[0], "assistant_tokenizer": t5[0]}
    processor = PopularityLogitsProcessor(en, gpt[0], 0.1)
    expected = generate_tokens(gpt, PROMPTS[:1], processor, max_new_tokens=4)
    actual = generate_tokens(gpt, PROMPTS[:1], processor, max_new_tokens=4, **options)
    assert torch.equal(actual, expected)


def test_byte_token_deltas_sum_to_sentence_score(ko, gpt):
    tokenizer, text = gpt[0], SENTENCES[0]
    processor = PopularityLogitsProcessor(
        ko, tokenizer, 1, additive=False, top_k=3, prompt_length=1
    )
    forced_ids, ids, total = [*tokenizer.encode(text), tokenizer.eos_token_id], [0], 0
    assert len(forced_ids) > len(text)  # Some tokens end inside a UTF-8 sequence.
    for token in forced_ids:
        scores = torch.full((1, len(tokenizer)), -20.0)
        scores[0, token] = 0
        total += processor(torch.tensor([ids]), scores)[0, token].item()
        ids.append(token)
    assert total == pytest.approx(ko.score(text), abs=1e-3)


@pytest.mark.parametrize("name", ["gpt", "t5"])
def test_token_bytes_concatenate_to_original_text(request, name):
    tokenizer, text = request.getfixturevalue(name)[0], "The café's unbelievably good, isn't it?"
    token_bytes = decode_vocabulary(tokenizer)
    assert (
        b"".join(token_bytes[token_id] for token_id in tokenizer.encode(text)).decode().strip()
        == text
    )


def test_rerank_sequences_accepts_generate_output(en, t5):
    tokenizer, model = t5
    inputs = tokenizer(["Describe a city.", "Describe a dog."], return_tensors="pt", padding=True)
    options = {"return_dict_in_generate": True, "output_scores": True, "max_new_tokens": 10}
    output = model.generate(**inputs, num_beams=3, num_return_sequences=3, **options)
    texts = tokenizer.batch_decode(output.sequences, skip_special_tokens=True)
    reranker = Reranker(en)
    expected = reranker.rank_many([texts[:3], texts[3:]], output.sequences_scores.reshape(2, 3))
    assert rerank_sequences(output, reranker, tokenizer, size=3) == expected
    with pytest.raises(TypeError, match="tokenizer"):
        rerank_sequences(output, reranker)
    with pytest.raises(popcore.InputError, match="size=4"):
        rerank_sequences(output, reranker, tokenizer, size=4)


def test_rerank_sequences_accepts_ctranslate2_and_pipeline_output(en):
    hypotheses = [["▁she", "▁has", "▁write"], ["▁she", "▁has", "▁writ", "ten", "</s>"]]
    results = [SimpleNamespace(hypotheses=hypotheses, scores=[])]
    texts = ["she has write", "she has written"]
    for output in results, texts, [texts], [[{"generated_text": text} for text in texts]]:
        assert rerank_sequences(output, en) == Reranker(en).rank_many([texts])


def test_contrast_favours_words_of_first_model(gpt, tmp_path):
    models = [
        popcore.build(documents=[f"I like the {noun}."] * 3, output=tmp_path / noun, lang="en")
        for noun in ("game", "idea")
    ]
    for noun, model_pair in ("game", models), ("idea", models[::-1]):
        processor = PopularityLogitsProcessor(popcore.Contrast(*model_pair), gpt[0], 1)
        tokens = generate_tokens(gpt, ["I really like the"], processor, max_new_tokens=1)
        assert gpt[0].decode(tokens[0]) == f" {noun}"
