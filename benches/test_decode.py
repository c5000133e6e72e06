"""The logits processor's overhead on distilgpt2, and its effect on the generated text."""

import os
import random
import re

import numpy as np
import pandas as pd
import pytest

import popcore
from popcore.decode import PopularityLogitsProcessor
from popcore.decode.processor import DEFAULT_WEIGHT

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore")

WEIGHTS = sorted({-0.05, -0.02, -0.01, 0, 0.01, 0.02, 0.05, DEFAULT_WEIGHT})
MAX_NEW_TOKENS = 96


@pytest.fixture(scope="module")
def tokenizer_and_model():
    name = "distilbert/distilgpt2"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(name)


@pytest.fixture(scope="module")
def prompts(en):
    long_sentences = [words for s in en.sentences if len(words := s.split()) > 12]
    return [" ".join(words[:6]) for words in random.Random(0).sample(long_sentences, 100)]


def generate(tokenizer_and_model, prompts, processors, **options):
    inputs = tokenizer_and_model[0](prompts, return_tensors="pt", padding=True)
    torch.manual_seed(0)
    options |= {"logits_processor": processors, "pad_token_id": tokenizer_and_model[0].pad_token_id}
    return tokenizer_and_model[1].generate(**inputs, **options), inputs.input_ids.shape[1]


def test_processor_overhead(time_interleaved, check_result, tokenizer_and_model, prompts):
    processor = PopularityLogitsProcessor(popcore.load("en"), tokenizer_and_model[0])

    def make_generator(processors):
        remaining = iter(prompts)  # Each round uses a new prompt.
        options = {"num_beams": 4, "min_new_tokens": 40, "max_new_tokens": 40}
        return lambda: generate(tokenizer_and_model, [next(remaining)], processors, **options)

    seconds, peer_seconds = time_interleaved(make_generator([processor]), make_generator([]), 25)
    note = f"{seconds:.3f} against {peer_seconds:.3f} s"
    check_result(
        "generate, 4 beams: % slower",
        100 * (seconds / peer_seconds - 1),
        ceiling=8,
        target=5,
        note=note,
    )


@pytest.mark.parametrize("prompt_length", [20, 4000])
@pytest.mark.parametrize("batch_size", [32, 64])
def test_processor_step(
    time_interleaved, check_result, tokenizer_and_model, prompts, batch_size, prompt_length
):
    """Replay a sampled generation, so that each timed step has new words and real logits."""
    options = {"do_sample": True, "min_new_tokens": 30, "max_new_tokens": 30}
    options |= {"return_dict_in_generate": True, "output_logits": True}
    output, start = generate(tokenizer_and_model, prompts[:batch_size], [], **options)
    prefix = torch.tensor(tokenizer_and_model[0].encode(" ".join(prompts)) * 10)
    ids = torch.cat([prefix[:prompt_length].expand(batch_size, -1), output.sequences], 1)[:, start:]
    steps = [(ids[:, : prompt_length + i], logits) for i, logits in enumerate(output.logits)]
    processor = PopularityLogitsProcessor(popcore.load("en"), tokenizer_and_model[0])
    processor(*steps[0])
    remaining, peer_logits = iter(steps[1:]), iter(output.logits[1:])
    seconds, peer_seconds = time_interleaved(
        lambda: processor(*next(remaining)), lambda: next(peer_logits).topk(50), 25
    )
    check_result(
        f"processor, batch {batch_size}, prompt {prompt_length}: multiple of topk(50)",
        seconds / peer_seconds,
        ceiling=3,
        target=1.5,
        note=f"{1e3 * seconds:.1f} against {1e3 * peer_seconds:.1f} ms",
    )


def compute_measures(tokenizer_and_model, scorer, prompts, weight):
    tokenizer, zipf = tokenizer_and_model[0], pytest.importorskip("wordfreq").zipf_frequency
    log_probabilities = []

    def record_log_probabilities(_, scores):
        log_probabilities.append(scores.log_softmax(1))
        return scores

    def select_sampled_tokens(ids, scores):
        if len(log_probabilities) > 1:
            log_probabilities[-2] = log_probabilities[-2].gather(1, ids[:, -1:])
        return scores

    processors = [
        record_log_probabilities,
        select_sampled_tokens,
        PopularityLogitsProcessor(scorer, tokenizer, weight),
    ]
    output, start = generate(
        tokenizer_and_model, prompts, processors, do_sample=True, max_new_tokens=MAX_NEW_TOKENS
    )
    tokens = output[:, start:]
    is_generated = tokens != tokenizer.eos_token_id
    texts, last_thirds = (
        tokenizer.batch_decode(part, skip_special_tokens=True)
        for part in (tokens, tokens[is_generated.all(1), -MAX_NEW_TOKENS // 3 :])
    )
    words = [word for text in texts for word in scorer.explain(text).words]
    keys = [[w.key for w in scorer.explain(text).words if w.key] for text in texts]
    return {
        "popularity": scorer.score_batch(texts).mean(),
        "popularity of the last third": scorer.score_batch(last_thirds).mean(),
        "wordfreq's Zipf value": np.mean(
            [zipf(w.text, "en") for w in words if w.key and re.fullmatch(r"[^\W\d]+", w.text)]
        ),
        "log probability of a token": torch.cat(log_probabilities[:-1], 1)[is_generated[:, :-1]]
        .mean()
        .item(),
        "tokens": is_generated.sum().item() / len(prompts),
        "% stop words": 100 * np.mean([word.key is None for word in words]),
        "% repeated keys": 100
        - 100 * sum(len(set(text_keys)) for text_keys in keys) / sum(map(len, keys)),
    }


def plot_measures(table, path):
    from matplotlib.figure import Figure

    figure = Figure((11, 4.6), layout="constrained")
    for i, name in enumerate(table, 1):
        axes = figure.add_subplot(2, 4, i, title=name, xlabel="weight")
        axes.axvline(DEFAULT_WEIGHT, color="0.8")
        axes.locator_params(nbins=4)
        axes.plot(table[name], marker="o")
    figure.savefig(path, dpi=80)


def test_processor_effect_on_text(check_result, print_table, tokenizer_and_model, prompts):
    scorer = popcore.load("en")
    table = pd.DataFrame(
        {w: compute_measures(tokenizer_and_model, scorer, prompts, w) for w in WEIGHTS}
    ).T
    print_table(table.T.round(2).to_string())
    if "POPCORE_PLOT" in os.environ:
        plot_measures(table, os.environ["POPCORE_PLOT"])
    for name in table.columns[:3]:
        # At smaller weights, the change is within sampling noise.
        changes = [
            (table[name][w] - table[name][0]) * np.sign(w)
            for w in WEIGHTS
            if abs(w) >= DEFAULT_WEIGHT
        ]
        check_result(f"{name}: minimum signed change", min(changes), floor=0.001, target=0.001)
