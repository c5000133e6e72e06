"""Learn the analyser of the English starter model. docs/models.md lists the inputs."""

import argparse
import random
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import popcore
from popcore.formats.corpus.reader import CorpusReader, get_document_text
from popcore.training.corpus import Corpus

TEACHER = "spacy:en_core_web_sm"
MAX_WORDS = 2_000_000
MAX_DOCUMENT_CHARACTERS = 5_000
# For each corpus, the stride between sampled documents and their number.
SAMPLES = {
    "enwiki": (3, 1000),
    "en-everyday/books": (100, 400),
    "en-everyday/simplewiki.jsonl.xz": (10, 250),
    "en-everyday/sentences.jsonl.xz": (15, 300),
    "en-everyday/news.jsonl.xz": (15, 220),
    "en-everyday/talk.jsonl.xz": (25, 130),
    "en-everyday/dialogues.jsonl.xz": (25, 40),
}
CREDIT = (
    "Lexicon from English and Simple English Wikipedia, Project Gutenberg (Lahiri 2014), Tatoeba, "
    "Wikinews, CRD3 (Rameshkumar and Bailey 2020) and Schema-Guided Dialogue (Rastogi et al. "
    "2020), as read by spaCy's en_core_web_sm (Explosion). Parser from the English Web Treebank "
    "(Silveira et al. 2014). CC BY-SA 4.0."
)


def sample_documents(path: Path, stride: int, count: int) -> Iterator[str]:
    """Yield the start of every `stride`-th document at `path`, at most `count` in all."""
    documents = Corpus(path, None, CorpusReader(), False).read("sampling")
    for document in islice(documents, 0, stride * count, stride):
        text = get_document_text(document)
        end = text.find("\n", MAX_DOCUMENT_CHARACTERS)
        yield text if end < 0 else text[:end]


def learn_english(data_directory: Path, output: Path) -> Path:
    """Write the analyser to `output`, from the corpora and treebanks in `data_directory`."""
    documents = [
        text
        for name, (stride, count) in SAMPLES.items()
        for text in sample_documents(data_directory / "corpora" / name, stride, count)
    ]
    random.Random(0).shuffle(documents)
    return popcore.learn(
        documents=documents,
        output=output,
        teacher=TEACHER,
        treebank=data_directory / "treebanks" / "en-ewt-train.conllu.xz",
        max_words=MAX_WORDS,
        credit=CREDIT,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="contains corpora/ and treebanks/")
    parser.add_argument("output", type=Path, help="the analyser file to write")
    arguments = parser.parse_args()
    learn_english(arguments.data_directory, arguments.output)


if __name__ == "__main__":
    main()
