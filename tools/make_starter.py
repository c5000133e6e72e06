"""Build a starter model from Wikipedia and everyday corpora. docs/models.md lists the inputs."""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from popcore.analysers.compiled import CompiledAnalyser
from popcore.formats.corpus.reader import CorpusReader
from popcore.storage import container
from popcore.training.corpus import Corpus
from popcore.training.model.build import SHARD_SIZE
from popcore.training.model.combine import Pruning
from popcore.training.model.counter import ShardCounter
from popcore.training.model.counts import ShardLoader, load_weighted_shard
from popcore.training.model.freeze import ModelWriter
from popcore.training.model.lsa import LsaTrainer
from popcore.utils.parallel import map_in_threads, resolve_thread_count

STARTER_DIRECTORY = Path(__file__).parents[1] / "src" / "popcore" / "data"
MAX_BYTES = 45_000_000
LSA_DIMENSIONS, LSA_TERMS = 64, 20_000
LSA_SHARD_INTERVAL = 6  # One shard in this many contributes documents to the LSA space.
WIKIPEDIA = "wikipedia"


class StarterConfig(NamedTuple):
    weights: dict[str, tuple[float, float]]
    """By register: `WIKIPEDIA`, or the start of a name in the language's everyday corpora.

    The first weight is for keys and pairs, and the second for n-grams.
    """
    pruning: Pruning
    credit: str


STARTER_CONFIGS = {
    "ko": StarterConfig(
        weights={
            WIKIPEDIA: (0.25, 0.25),
            "reviews": (2, 1.5),
            "petitions": (6, 4),
            "sentences": (50, 10),
        },
        pruning=Pruning(min_count=4, min_gram_count=16, min_gain=11.2),
        credit="Counts of Korean Wikipedia (its editors; CC BY-SA), NSMC (Lucy Park; CC0), "
        "petitions archived by lovit (CC0), 3i4k (Cho et al.; CC BY-SA 4.0), KorNLI and KorSTS "
        "(Ham et al. 2020; CC BY-SA 4.0), Chatbot_data (songys; MIT) and Tatoeba (its "
        "contributors; CC BY 2.0 FR). CC BY-SA 4.0.",
    ),
    "en": StarterConfig(
        weights={
            WIKIPEDIA: (0.5, 0.25),
            "books": (0.75, 1),
            "simplewiki": (1.5, 0.5),
            "sentences": (18, 2.5),
            "news": (3, 1),
            "talk": (3, 1),
            "dialogues": (6, 1.5),
        },
        pruning=Pruning(min_count=3, min_gram_count=9, min_gain=10.7),
        credit="Counts of English and Simple English Wikipedia (their editors; CC BY-SA), Project "
        "Gutenberg texts (collected by Lahiri 2014; public domain in the US), Tatoeba (its "
        "contributors; CC BY 2.0 FR), Wikinews (CC BY 2.5), CRD3 (Rameshkumar and Bailey 2020; "
        "CC BY-SA 4.0) and Schema-Guided Dialogue (Rastogi et al. 2020; CC BY-SA 4.0). "
        "CC BY-SA 4.0.",
    ),
}


def count_register(
    paths: list[Path], weights: tuple[float, float], analyser_path: Path, work_directory: Path
) -> Iterator[ShardLoader]:
    """Count the files of one register into shards, unless `work_directory` has them already."""
    identity = CompiledAnalyser(container.read(analyser_path)).identity
    corpus = Corpus(paths, None, CorpusReader(None, "utf-8", "text", None, False), None)
    plain_counter, lsa_counter = (
        ShardCounter(
            analyser_spec=analyser_path,
            analyser_name=identity.name,
            language=identity.language,
            use_gold_annotations=False,
            reader=corpus.reader,
            work_directory=work_directory,
            shard_size=SHARD_SIZE,
            keep_term_documents=keep_term_documents,
        )
        for keep_term_documents in (False, True)
    )
    jobs = (
        partial((plain_counter if i % LSA_SHARD_INTERVAL else lsa_counter).write_shard, shard)
        for i, shard in enumerate(plain_counter.split_into_shards(corpus.read("counting")))
    )
    for result in map_in_threads(lambda job: job(), jobs, resolve_thread_count(None)):
        yield partial(load_weighted_shard, result.path, *weights)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("language", choices=STARTER_CONFIGS)
    parser.add_argument("--wikipedia", required=True, type=Path, nargs="+", metavar="PATH")
    parser.add_argument("--everyday", required=True, type=Path, metavar="DIRECTORY")
    parser.add_argument("--analyser", required=True, help="an analyser, a model, or ko or en")
    parser.add_argument("--work-dir", type=Path, help="keeps the shards for another run")
    parser.add_argument("-o", "--output", type=Path, help="default: the package's starter")
    arguments = parser.parse_args()
    config = STARTER_CONFIGS[arguments.language]
    output = arguments.output or STARTER_DIRECTORY / f"{arguments.language}.pop"
    analyser_path = container.resolve_model_path(arguments.analyser).absolute()

    with TemporaryDirectory(dir=output.parent) as name:
        shards: list[ShardLoader] = []
        for register, weights in config.weights.items():
            paths = sorted(arguments.everyday.glob(f"{register}*"))
            if not (paths := arguments.wikipedia if register == WIKIPEDIA else paths):
                parser.error(f"{arguments.everyday} has no file of the register {register}")
            shards += count_register(
                paths, weights, analyser_path, arguments.work_dir or Path(name)
            )
        model = Path(name, "model")
        ModelWriter(config.pruning, None, resolve_thread_count(None)).write_model(
            model,
            shards,
            Path(name),
            CompiledAnalyser(container.read(analyser_path)),
            config.credit,
            LsaTrainer(LSA_DIMENSIONS, LSA_TERMS),
        )
        model.replace(output)
    if (size := output.stat().st_size) > MAX_BYTES:
        parser.exit(1, f"{output} must have at most {MAX_BYTES:,} bytes, got {size:,}\n")


if __name__ == "__main__":
    main()
