"""Transcribe a 16 kHz mono audio file with the English starter, adapted to a list of names.

Usage: python wav2vec2_names.py AUDIO NAME...
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from wav2vec2 import transcribe_file

import popcore

if __name__ == "__main__":
    audio_path, *names = sys.argv[1:]
    with TemporaryDirectory() as directory:
        model_path = popcore.adapt("en", documents=names, output=Path(directory, "names.pop"))
        print(transcribe_file(audio_path, popcore.load(model_path)))
