"""Rerank Whisper's n-best list for a 16 kHz mono audio file of up to 30 seconds.

Usage: python whisper_nbest.py AUDIO
"""

import sys

import soundfile
from transformers import GenerationMixin, WhisperForConditionalGeneration, WhisperProcessor

from popcore.rerank import Reranker

ACOUSTIC_MODEL = "openai/whisper-tiny"
BEAM_SIZE = 8
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]

if __name__ == "__main__":
    processor = WhisperProcessor.from_pretrained(ACOUSTIC_MODEL)
    model = WhisperForConditionalGeneration.from_pretrained(ACOUSTIC_MODEL)
    audio, sample_rate = soundfile.read(sys.argv[1])
    features = processor(audio, sampling_rate=sample_rate, return_tensors="pt").input_features
    prompt_ids = processor.tokenizer.convert_tokens_to_ids(PROMPT)
    # The generic beam search returns every beam of one search.
    output = GenerationMixin.generate(
        model,
        features,
        decoder_input_ids=features.new_tensor([prompt_ids]).long(),
        num_beams=BEAM_SIZE,
        num_return_sequences=BEAM_SIZE,
        length_penalty=0.0,
        output_scores=True,
        return_dict_in_generate=True,
    )
    texts = processor.batch_decode(output.sequences, skip_special_tokens=True)
    print(*Reranker("en").rank(texts, output.sequences_scores.tolist()).texts, sep="\n")
