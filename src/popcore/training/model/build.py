"""Counts a corpus and writes its model."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from popcore.analysers import COMPILED, load_analyser, load_compiled_analyser, resolve_analyser_spec
from popcore.analysers.compiled import CompiledAnalyser
from popcore.analysers.parse import Analyser
from popcore.analysers.teachers import MORPHOLOGY_TEACHERS
from popcore.errors import ModelError
from popcore.formats.corpus.reader import CorpusReader
from popcore.languages.registry import DEFAULT_LANGUAGE
from popcore.storage import container
from popcore.storage.container import StrPath
from popcore.training.corpus import Corpus, Paths, log
from popcore.training.model.combine import Pruning
from popcore.training.model.counter import ShardCounter, ShardResult
from popcore.training.model.counts import ShardCounts
from popcore.training.model.freeze import ModelWriter
from popcore.training.model.lsa import DEFAULT_LSA_TERMS, LsaTrainer
from popcore.training.model.resources import open_work_directory
from popcore.training.output import validate_container_output
from popcore.utils.cluster import Scheduler, map_on_cluster
from popcore.utils.parallel import batch_by_size, map_in_threads, resolve_thread_count

SHARD_SIZE = 1 << 21  # Maximum shard size, in characters.
TEACHER_SHARD_SIZE = 1 << 17  # The same for a teacher, which is much slower.
BYTES_PER_CHARACTER = 200  # Peak for a thread's current and queued shards, with a margin.
_TASK_BYTES = 1 << 21  # Small files are batched into cluster tasks of this size.


def _load_analyser(spec: StrPath | None, lang: str | None) -> tuple[Analyser | None, str]:
    """Return the analyser for raw text, or `None` if `lang` has none, and the language code."""
    if spec is None and lang is not None and lang not in container.get_starter_names():
        return None, lang
    analyser = load_analyser(spec or COMPILED, lang or DEFAULT_LANGUAGE)
    language = analyser.identity.language
    if lang not in (None, language):
        raise ModelError(f"the analyser {spec} is for {language!r}, but lang is {lang!r}")
    return analyser, language


def _get_embedded_analyser(analyser: Analyser | None, language: str) -> CompiledAnalyser | None:
    """Return the compiled analyser to store in a model that `analyser` counted, if any."""
    if analyser is None or isinstance(analyser, CompiledAnalyser):
        return analyser
    uses_compiled_parser = analyser.identity.teacher in MORPHOLOGY_TEACHERS
    return load_compiled_analyser(language) if uses_compiled_parser else None


def select_shard_size(analyser: Analyser | None, writer: ModelWriter) -> int:
    """Return the characters of a shard, within any memory limit of `writer`."""
    shard_size = TEACHER_SHARD_SIZE if analyser and analyser.identity.teacher else SHARD_SIZE
    if writer.memory is None:
        return shard_size
    return min(shard_size, writer.memory_limit // (writer.threads * BYTES_PER_CHARACTER))


def count_shards(
    counter: ShardCounter, corpus: Corpus, threads: int, scheduler: "Scheduler | None"
) -> Iterator[ShardResult]:
    """Write the shard files. Workers read the corpus themselves if it is several regular files."""
    if scheduler is None:
        yield from map_in_threads(
            counter.write_shard, counter.split_into_shards(corpus.read("counting")), threads
        )
    elif len(corpus.files) < 2 or not all(file.is_file() for file in corpus.files):
        shards = counter.split_into_shards(corpus.read("counting"))
        yield from map_on_cluster(counter.write_shard, shards, scheduler)
    else:
        sizes = {file.absolute(): file.stat().st_size for file in corpus.files}
        tasks = list(batch_by_size(sizes, _TASK_BYTES, sizes.__getitem__))
        with corpus.create_progress_bar("counting") as progress_bar:
            task_results = map_on_cluster(counter.count_files, tasks, scheduler)
            for files, (results, report) in zip(tasks, task_results, strict=True):
                corpus.add_diagnostics(report)
                progress_bar.update(sum(sizes[file] for file in files))
                yield from results


def build(
    corpus: Paths | None = None,
    output: StrPath | None = None,
    *,
    lang: str | None = None,
    documents: Iterable[str] | None = None,
    analyser: StrPath | None = None,
    format: str | None = None,
    field: str = "text",
    unit: str | None = None,
    encoding: str = "utf-8",
    skip_bad: bool = False,
    min_count: int = 1,
    min_pair_count: int = 1,
    min_gram_count: int = 1,
    lsa: int | None = None,
    lsa_terms: int = DEFAULT_LSA_TERMS,
    threads: int | None = None,
    memory: int | str | None = None,
    work_dir: StrPath | None = None,
    scheduler: "Scheduler | None" = None,
    credit: str = "",
    progress: bool | None = None,
) -> Path:
    """Count a corpus, and write a model that `popcore.load` can open.

    Pass either `corpus` or `documents`. An interrupted build resumes when it is called again with
    the same arguments. Only a model without pruning (all thresholds 1) can be merged later.
    E-mail addresses and card, phone and resident numbers are not counted.

    Args:
        corpus: A file or directory, or several. Directories are read recursively, and compressed
            files are decompressed.
        output: Path of the model to write; required. An existing model is replaced atomically,
            and any other file is refused. The model is no more readable than any input file.
        lang: Language code. Defaults to that of `analyser`, or else "ko". A language without a
            starter model needs `analyser`, or a corpus in CoNLL-U.
        documents: The corpus as strings, one per document. It is iterated once.
        analyser: "compiled", "kiwi", "spacy:NAME", or the path of an analyser or model file.
            By default, text is analysed by the starter model for `lang`, and CoNLL-U is counted
            by its own lemmas and heads.
        format: "wikiextractor", "mediawiki", "jsonl", "parquet", "text", "conllu" or
            "frequencies". By default it is detected for each file.
        field: The field or column that has the text, in JSON Lines and Parquet.
        unit: What a document is in plain text: "file", "paragraph" or "line". By default, each
            of several files is one; a single file has paragraphs if it has blank lines, or else
            lines. In CoNLL-U, "file" or "line" makes a document of each file or sentence.
        encoding: Text encoding of the files.
        skip_bad: Skip invalid records with a warning, instead of raising `InputError`.
        min_count: Drop keys, and their pairs and n-grams, that occur fewer times.
        min_pair_count: Drop dependency pairs that occur fewer times.
        min_gram_count: Drop n-grams that occur fewer times.
        lsa: Number of dimensions, from 1 to 1000, of the vectors for `popcore.metrics.LSA`.
            By default none are computed. Requires scipy.
        lsa_terms: Number of most frequent keys that get an LSA vector.
        threads: Number of threads. Defaults to the number of available CPUs.
        memory: Memory limit for counting, in bytes or as a size such as "2G". Defaults to 4G.
            Data beyond it is spilled to disk.
        work_dir: Existing directory for temporary files. Defaults to that of `output`. With
            `scheduler`, every worker must have access to it.
        scheduler: A Dask `Client`, or its scheduler's address, to count on a cluster.
        credit: Attribution for the corpus, stored in the model and shown by `popcore info`.
        progress: Whether to show a progress bar. By default, only if stderr is a terminal.

    Returns:
        The path `output`.

    Raises:
        InputError: The corpus is missing, malformed or without content words, or `min_count`
            would prune every key.
        LimitError: A line, a record or the model exceeds a documented limit.
        ModelError: The analyser cannot be loaded or is for another language, or `output` cannot
            be written.
        ClusterError: The cluster is unreachable, or its workers cannot access `work_dir`.
        MissingExtraError: An option requires a package that is not installed.
        TypeError: `output` is missing, or not exactly one of `corpus` and `documents` is given.
        ValueError: An argument is out of range.

    Example:
        >>> import popcore, tempfile
        >>> documents = ["The dog barked. The dog slept.", "A dog chased the cat."]
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     path = popcore.build(documents=documents, output=f"{directory}/en.pop", lang="en")
        ...     popcore.load(path).counts("dog")  # Occurrences and documents.
        (3, 2)
    """
    if output is None:
        raise TypeError("output is required: pass the path of the model to write")
    output = Path(output)
    lsa_trainer = None if lsa is None else LsaTrainer(lsa, lsa_terms)
    threads = resolve_thread_count(threads)
    writer = ModelWriter(Pruning(min_count, min_pair_count, min_gram_count), memory, threads)
    source = Corpus(
        corpus, documents, CorpusReader(format, encoding, field, unit, skip_bad), progress
    )
    validate_container_output(output, "a model", source.files)
    loaded_analyser, language = _load_analyser(analyser, lang)
    shard_size = select_shard_size(loaded_analyser, writer)

    inputs = list(source.sources)
    if analyser and analyser not in (COMPILED, *container.get_starter_names()):
        inputs.append(Path(analyser))

    if analyser is None:
        source.reader = replace(source.reader, tree_language=language)

    with open_work_directory(output, work_dir, inputs) as work_directory:
        counter = ShardCounter(
            analyser_spec=resolve_analyser_spec(analyser or COMPILED, loaded_analyser),
            analyser_name=loaded_analyser.identity.name if loaded_analyser else None,
            language=language,
            use_gold_annotations=analyser is None,
            reader=source.reader,
            work_directory=work_directory,
            shard_size=shard_size,
            keep_term_documents=lsa_trainer is not None,
        )
        results = list(count_shards(counter, source, threads, scheduler))
        # A shard that repeats an earlier one of this run is reused, but was not resumed.
        new_paths = {result.path for result in results if not result.reused}
        if resumed_count := sum(result.path not in new_paths for result in results):
            log.info("resumed: %d of %d shards were already counted", resumed_count, len(results))
        source.warn_about_skipped_records()
        shards = [partial(ShardCounts.load, result.path) for result in results]
        embedded_analyser = _get_embedded_analyser(loaded_analyser, language)
        writer.write_model(output, shards, work_directory, embedded_analyser, credit, lsa_trainer)
    return output
