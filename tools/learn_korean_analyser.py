"""Learn the Korean starter's analyser from Wikipedia, reviews, petitions and chat."""

import argparse
import heapq
import random
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import popcore
from popcore.formats.corpus.reader import CorpusReader, get_document_text
from popcore.training.corpus import Corpus

MAX_WORDS = 2_200_000
WIKIPEDIA_SHARE = 0.45
# Each register's share of the characters that the teacher annotates.
EVERYDAY_SHARES = {"reviews": 0.35, "petitions": 0.11, "sentences": 0.09}
# Model-written replies and offers, which are frequent in conversation and rare in the corpora.
REPLIES = """그럼요.
그럼요, 도와드릴게요.
네, 알겠습니다.
네네, 맞아요.
예, 그렇습니다.
아니요, 괜찮아요.
아뇨, 됐어요.
글쎄요, 잘 모르겠어요.
물론이죠.
그렇죠.
천만에요.
여보세요?
잠시만요.
어서 오세요.
무엇을 도와드릴까요?
제가 도와드리겠습니다.
자세히 알려드릴게요.
메일로 보내드렸어요.
맛있게 드세요.
안녕히 주무세요.
안녕히 계세요.
이거 얼마예요?
이거 뭐예요?
화장실이 어디예요?
"""
REPLY_REPEAT_COUNT = 3
CREDIT = (
    "Lexicon from Korean Wikipedia, by its editors; NSMC (Lucy Park); petitions archived by "
    "lovit; 3i4k (Cho et al.); KorNLI and KorSTS (Ham et al. 2020); Chatbot_data (songys); and "
    "Tatoeba's contributors, as read by Kiwi (Minchul Lee). Parser from the Kaist treebank "
    "(Chun, Han, Hwang and Choi 2018). CC BY-SA 4.0."
)


def read_texts(path: Path) -> Iterator[str]:
    """Yield the text of each document under `path`."""
    corpus = Corpus(path, None, CorpusReader(None, "utf-8", "text", None, False), False)
    return map(get_document_text, corpus.read("reading"))


def schedule_texts(texts: Iterable[str], share: float) -> Iterator[tuple[float, str]]:
    """Pair each text with its offset in a stream of which `texts` make up `share`."""
    character_count = 0
    for text in texts:
        yield character_count / share, text
        character_count += len(text)


def interleave_registers(data_directory: Path) -> Iterator[str]:
    """Yield documents so that each prefix has the registers' shares, while all have text left."""
    corpora = data_directory / "corpora"
    schedules = [schedule_texts(read_texts(corpora / "kowiki"), WIKIPEDIA_SHARE)]
    for register, share in EVERYDAY_SHARES.items():
        texts = list(read_texts(corpora / "ko-everyday" / f"{register}.jsonl.xz"))
        random.Random(0).shuffle(texts)  # Adjacent reviews are of the same film.
        schedules.append(schedule_texts(texts, share))
    return (text for _, text in heapq.merge(*schedules))


def learn_korean(data_directory: Path, output: Path) -> Path:
    """Learn the Korean analyser. The result is deterministic.

    Args:
        data_directory: The directory with `corpora/kowiki`, `corpora/ko-everyday` and
            `treebanks/ko-kaist-train.conllu.xz`.
        output: The path of the analyser file to write.

    Returns:
        `output`.

    Raises:
        InputError: If an input file is missing or invalid.
    """
    return popcore.learn(
        documents=chain([REPLIES] * REPLY_REPEAT_COUNT, interleave_registers(data_directory)),
        output=output,
        teacher="kiwi",
        treebank=data_directory / "treebanks" / "ko-kaist-train.conllu.xz",
        max_words=MAX_WORDS,
        credit=CREDIT,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="the parent of corpora/ and treebanks/")
    parser.add_argument("output", type=Path, help="the analyser file to write")
    arguments = parser.parse_args()
    learn_korean(arguments.data_directory, arguments.output)


if __name__ == "__main__":
    main()
