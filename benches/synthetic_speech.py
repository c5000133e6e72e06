"""Noisy synthetic speech, as wav2vec2's log probabilities for each sentence."""

import hashlib
import json
import lzma
import random
import re
from functools import cached_property
from pathlib import Path

import numpy as np

ACOUSTIC_MODEL = "facebook/wav2vec2-base-960h"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SAMPLE_RATE = 16_000
SNR_DECIBELS = 11
REGISTERS = ["dialogues", "news", "sentences", "simplewiki", "talk"]
NAMES = [
    "Okonkwo", "Tamsin", "Zelenka", "Marisol", "Kowalczyk", "Anselm", "Priyanka", "Thaddeus",
    "Nakagawa", "Isolde", "Fenwick", "Oksana", "Balthazar", "Mirela", "Lindqvist", "Desmarais",
    "Yevgeny", "Calloway", "Rosalind", "Vikram",
]  # fmt: skip
NAME_TEMPLATES = [
    "Please call {} in the morning.",
    "I sent the report to {} last week.",
    "We are waiting for {} to arrive.",
    "Ask {} about the meeting.",
]
NAME_SENTENCES = [
    NAME_TEMPLATES[index % len(NAME_TEMPLATES)].format(name) for index, name in enumerate(NAMES)
]


def normalize_transcript(text):
    return " ".join(re.findall(r"[a-z]+(?:'[a-z]+)*", text.lower()))


def read_plain_sentences(path):
    """Return shuffled sentences of 6 to 20 words, without digits, acronyms or symbols."""
    with lzma.open(path, "rt", encoding="utf-8") as file:
        text = "\n".join(json.loads(line)["text"] for line in file)
    sentences = [
        sentence
        for sentence in dict.fromkeys(re.split(r"\n|(?<=[.?!])\s+", text))
        if re.fullmatch(r"[A-Z][a-z']*(,? [A-Za-z][a-z']*){5,19}[.?!]", sentence)
    ]
    random.Random(0).shuffle(sentences)
    return sentences


def select_sentences(directory):
    """Return disjoint tuning and test sentences, of at least 400 and 3,050 words."""
    registers = [read_plain_sentences(directory / f"{name}.jsonl.xz") for name in REGISTERS]
    sentences = (sentence for row in zip(*registers, strict=False) for sentence in row)
    splits = [], []
    for split, word_count in zip(splits, (400, 3050), strict=True):
        while word_count > 0:
            split.append(next(sentences))
            word_count -= len(split[-1].split())
    return splits


class SyntheticSpeech:
    """Synthesises sentences, adds white noise, and caches the acoustic model's output."""

    def __init__(self, cache_directory):
        self._cache_directory = cache_directory / f"speech-{SNR_DECIBELS}dB"
        self._cache_directory.mkdir(exist_ok=True)

    @cached_property
    def labels(self):
        from huggingface_hub import hf_hub_download

        vocabulary = json.loads(Path(hf_hub_download(ACOUSTIC_MODEL, "vocab.json")).read_bytes())
        return sorted(vocabulary, key=vocabulary.get)

    @cached_property
    def _voice(self):
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from piper import PiperConfig, PiperVoice

        model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + s) for s in ("", ".json"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        onnxruntime.set_seed(0)
        with Path(config).open("rb") as file:
            return PiperVoice(
                session=onnxruntime.InferenceSession(model, options),
                config=PiperConfig.from_dict(json.load(file)),
            )

    @cached_property
    def _acoustic_model(self):
        from transformers import Wav2Vec2ForCTC

        return Wav2Vec2ForCTC.from_pretrained(ACOUSTIC_MODEL).eval()

    def synthesize_audio(self, sentence):
        from scipy.signal import resample_poly

        audio = np.concatenate([c.audio_float_array for c in self._voice.synthesize(sentence)])
        audio = resample_poly(audio, SAMPLE_RATE, self._voice.config.sample_rate)
        noise = np.random.default_rng(list(sentence.encode())).standard_normal(len(audio))
        return (audio + noise * audio.std() * 10 ** (-SNR_DECIBELS / 20)).astype(np.float32)

    def get_cache_path(self, sentence):
        return self._cache_directory / f"{hashlib.sha256(sentence.encode()).hexdigest()[:16]}.npy"

    def get_emissions(self, sentence):
        """Return log probabilities of shape (frames, labels), computing them if needed."""
        path = self.get_cache_path(sentence)
        if not path.exists():
            import torch

            audio = self.synthesize_audio(sentence)
            inputs = torch.from_numpy((audio - audio.mean()) / audio.std())[None]
            with torch.inference_mode():
                emissions = self._acoustic_model(inputs).logits[0].log_softmax(-1).numpy()
            np.save(temporary_path := path.with_suffix(".tmp.npy"), emissions)
            temporary_path.replace(path)
        return np.load(path)
