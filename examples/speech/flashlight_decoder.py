"""Build flashlight-text's lexicon decoder over a popcore model. Import it into your program."""

from collections.abc import Callable, Sequence

import numpy as np
from flashlight.lib.text import decoder as flashlight

import popcore
from popcore.decode import FlashlightLM, list_words


def create_decoder(
    scorer: popcore.Scorer,
    labels: Sequence[str],
    *,
    max_word_count: int = 200_000,
    lm_weight: float = 0.8,
    word_score: float = 0.0,
) -> Callable[[np.ndarray], str]:
    """Return a function from log probabilities of shape (frames, labels) to a transcript.

    `labels[0]` is the CTC blank, and the label "|" ends a word.
    """
    indices = {label.lower(): index for index, label in enumerate(labels)}
    words = [word for word in list_words(scorer, max_word_count) if indices.keys() >= set(word)]
    trie = flashlight.Trie(len(labels), indices["|"])
    for index, score in enumerate(scorer.advance_many(scorer.start("unigram"), words)):
        trie.insert([indices[character] for character in words[index] + "|"], index, score)
    trie.smear(flashlight.SmearingMode.MAX)
    options = flashlight.LexiconDecoderOptions(
        beam_size=100,
        beam_size_token=len(labels),
        beam_threshold=25,
        lm_weight=lm_weight,
        word_score=word_score,
        unk_score=-np.inf,
        sil_score=0,
        log_add=False,
        criterion_type=flashlight.CriterionType.CTC,
    )
    lm = FlashlightLM(scorer, [*words, "<unk>"])
    decoder = flashlight.LexiconDecoder(options, trie, lm, indices["|"], 0, len(words), [], False)

    # flashlight holds no Python reference to `lm`, so the default argument keeps it alive.
    def decode_emissions(emissions: np.ndarray, _lm: FlashlightLM = lm) -> str:
        # A final frame of "|" completes the last word.
        final_frame = np.where(np.arange(len(labels)) == indices["|"], 0, -100)
        emissions = np.ascontiguousarray(np.vstack([emissions, final_frame]), np.float32)
        best = decoder.decode(emissions.ctypes.data, *emissions.shape)[0]
        return " ".join(words[index] for index in best.words if index >= 0)

    return decode_emissions
