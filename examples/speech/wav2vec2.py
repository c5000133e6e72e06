"""Transcribe a 16 kHz mono audio file with wav2vec2 and a popcore model.

Usage: python wav2vec2.py AUDIO
"""

import sys

import soundfile
import torch
from pyctcdecode import Alphabet, BeamSearchDecoderCTC
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

import popcore
from popcore.decode import PyCTCDecodeLM

ACOUSTIC_MODEL = "facebook/wav2vec2-base-960h"


def transcribe_file(path: str, scorer: popcore.Scorer) -> str:
    processor = Wav2Vec2Processor.from_pretrained(ACOUSTIC_MODEL)
    audio, sample_rate = soundfile.read(path)
    inputs = processor(audio, sampling_rate=sample_rate, return_tensors="pt")
    with torch.inference_mode():
        logits = Wav2Vec2ForCTC.from_pretrained(ACOUSTIC_MODEL)(**inputs).logits[0]
    labels = processor.tokenizer.convert_ids_to_tokens(range(logits.shape[1]))
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(labels), PyCTCDecodeLM(scorer))
    return decoder.decode(logits.numpy())


if __name__ == "__main__":
    print(transcribe_file(sys.argv[1], popcore.load("en")))
