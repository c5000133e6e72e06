"""`popcore.learn`: training of a compiled analyser from a teacher, a corpus and a treebank."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from popcore.analysers.compiled import create_kernel
from popcore.analysers.feature_encoder import FeatureEncoder, get_field_capacity
from popcore.analysers.teachers import get_teacher
from popcore.errors import InputError
from popcore.formats.conllu import read_trees
from popcore.formats.corpus.reader import CorpusReader, ReadDiagnostics, get_document_text
from popcore.formats.lines import LineReader, list_files
from popcore.languages.base import Language
from popcore.storage import container
from popcore.storage.container import Arrays, StrPath
from popcore.storage.schema import (
    AnalyserMetadata,
    AnalyserSections,
    AnalyserSettings,
    FeatureInventory,
    FileMetadata,
)
from popcore.storage.tables import add_prefix
from popcore.training.analyser.alphabet import build_character_table
from popcore.training.analyser.annotations import EditRule, TeacherAnnotations
from popcore.training.analyser.corrections import apply_treebank_corrections
from popcore.training.analyser.lexicon import create_untrained_lexicon, train_lexicon
from popcore.training.analyser.parser import create_untrained_parser, train_parser
from popcore.training.corpus import Corpus, Paths, list_paths, list_sources
from popcore.training.output import validate_container_output
from popcore.training.privacy import redact_text, redact_tree
from popcore.utils.parallel import batch_by_size
from popcore.utils.permissions import restrict_permissions

DEFAULT_MAX_WORDS = 12_000_000
_TEACHER_BATCH_CHARACTERS = 1 << 17


def _build_feature_encoder(
    language: Language, pair_counts: Iterable[tuple[str, EditRule, int]] = ()
) -> FeatureEncoder:
    """Assign ids to the most frequent suffixes and keys in `pair_counts`."""
    suffix_counts: Counter[str] = Counter()
    key_counts: Counter[str] = Counter()
    for form, rule, count in pair_counts:
        if not rule.is_split:
            suffix_counts[" ".join(rule.suffix_morphemes)] += count
            if key := rule.compute_key(form):
                key_counts[key] += count
    return FeatureEncoder(
        {
            "tag": language.tags,
            "role": language.suffix_classes,
            "ending": [
                suffix for suffix, _ in suffix_counts.most_common(get_field_capacity("ending"))
            ],
            "stem": [key for key, _ in key_counts.most_common(get_field_capacity("stem"))],
        }
    )


def create_untrained_analyser(language: Language) -> Arrays:
    """Return the sections of an analyser that tokenises `language` and has no trained data."""
    return {
        **build_character_table(language),
        **create_untrained_lexicon(language, _build_feature_encoder(language)),
        **create_untrained_parser(language),
    }


def _annotate_corpus(annotations: TeacherAnnotations, corpus: Corpus, max_words: int) -> None:
    """Annotate batches of lines of `corpus` until at least `max_words` words have been added."""
    target_word_count = annotations.word_count + max_words
    texts = (
        redact_text(get_document_text(document), include_locations=True)
        for document in corpus.read("teaching")
    )
    lines = (line for text in texts for line in text.split("\n") if line)
    for batch in batch_by_size(lines, _TEACHER_BATCH_CHARACTERS):
        annotations.annotate_lines(batch)
        if annotations.word_count >= target_word_count:
            break


def learn(
    corpus: Paths | None = None,
    output: StrPath | None = None,
    *,
    treebank: Paths,
    teacher: str = "kiwi",
    documents: Iterable[str] | None = None,
    max_words: int = DEFAULT_MAX_WORDS,
    format: str | None = None,
    field: str = "text",
    unit: str | None = None,
    encoding: str = "utf-8",
    skip_bad: bool = False,
    credit: str = "",
    progress: bool | None = None,
) -> Path:
    r"""Train a compiled analyser, and write it to `output`.

    The teacher annotates the treebank's text and then the corpus. Its annotations train the
    lexicon, and the treebank's heads train the parser. With a spaCy teacher, the treebank's tags
    and lemmas replace the teacher's where the two disagree consistently. Training is
    deterministic. Pass the result to `popcore.build` as `analyser`; using it needs no teacher.
    Nothing is learned from e-mail addresses, URLs, file names or private numbers.

    Args:
        corpus: A file or directory of text, or several. Files may be compressed (`.gz`, `.bz2`,
            `.xz`). Exactly one of `corpus` and `documents` is required.
        output: The path of the analyser file. Required. An existing analyser is replaced
            atomically, and any other file is refused. It is no more readable than any input file.
        treebank: A CoNLL-U file or a directory of them, or several.
        teacher: `"kiwi"` for Korean (extra `kiwi`), or `"spacy:NAME"` for an installed spaCy
            pipeline (extra `spacy`). It determines the language, which must be written with
            spaces between words.
        documents: An iterable of texts, to use instead of `corpus`.
        max_words: The approximate number of corpus words to annotate, in addition to the
            treebank's. Annotation stops after the batch of lines that reaches it.
        format: The format of the `corpus` files: `"text"`, `"jsonl"`, `"parquet"`, `"conllu"`,
            `"wikiextractor"`, `"mediawiki"` or `"frequencies"`. `None` detects it for each file.
        field: The field that contains the text, in JSON Lines and Parquet files.
        unit: The extent of a document in a text file: `"file"`, `"paragraph"` or `"line"`.
            `None` infers it from the files.
        encoding: The text encoding of the `corpus` and `treebank` files.
        skip_bad: Whether to skip invalid records and trees, with a warning, instead of raising.
        credit: Attribution and licence text to store in the analyser's metadata.
        progress: Whether to show a progress bar. `None` shows one if stderr is a terminal.

    Returns:
        `output`, as a `Path`.

    Raises:
        TypeError: If `output` is missing, if both or neither of `corpus` and `documents` are
            given, or if `documents` is not an iterable of `str`.
        ValueError: If `teacher`, `format` or `unit` is not a valid name.
        InputError: If an input file is missing or invalid, or the treebank contains no words.
        LimitError: If an input or the lexicon exceeds a size limit.
        ModelError: If `output` is not writable or is an input file, or if the spaCy pipeline
            cannot be loaded.
        MissingExtraError: If the teacher or a file format needs a package that is not installed.

    Examples:
        >>> import pathlib, tempfile, popcore
        >>> rows = ["1 책을 _ _ _ _ 2 obj _ _", "2 읽었다 _ _ _ _ 0 root _ _"]
        >>> texts = ["학생이 책을 읽었다.", "나는 밥을 먹었다."] * 3
        >>> with tempfile.TemporaryDirectory() as name:
        ...     directory = pathlib.Path(name)
        ...     treebank = directory / "train.conllu"
        ...     _ = treebank.write_text("\n".join(rows).replace(" ", "\t"), "utf-8")
        ...     path = popcore.learn(documents=texts, output=directory / "ko", treebank=treebank)
        ...     model = popcore.build(documents=texts, output=directory / "ko.pop", analyser=path)
        ...     [word.key for word in popcore.load(model).explain("책을 읽었다").words]
        ['책', '읽다']
    """
    if output is None:
        raise TypeError("output is required: pass the path of the analyser file to write")
    output_path = Path(output)
    source = Corpus(
        corpus, documents, CorpusReader(format, encoding, field, unit, skip_bad), progress
    )
    treebank_roots = list_paths(treebank)
    treebank_paths = list_files(treebank_roots)
    validate_container_output(output_path, "an analyser", [*source.files, *treebank_paths])
    teacher_model = get_teacher(teacher)
    language = teacher_model.language
    report = ReadDiagnostics()
    on_error = report.record_skip if skip_bad else None
    trees = [
        redact_tree(tree, include_locations=True)
        for path in treebank_paths
        for tree in read_trees(LineReader(path, encoding), on_error)
    ]
    source.add_diagnostics(report)

    untrained = create_untrained_analyser(language)
    kernel = create_kernel(untrained)
    annotations = TeacherAnnotations(teacher_model, kernel)
    for batch in batch_by_size((tree.text for tree in trees), _TEACHER_BATCH_CHARACTERS):
        annotations.annotate_lines(batch)
    if not annotations.word_count:
        raise InputError(f"the treebank contains no words: {', '.join(map(str, treebank_paths))}")
    # The parser learns weights only for ids in the treebank, so the corpus does not affect them.
    feature_encoder = _build_feature_encoder(language, annotations.iter_pair_counts())
    _annotate_corpus(annotations, source, max_words)
    source.warn_about_skipped_records()
    apply_treebank_corrections(annotations, trees, kernel)
    annotations.add_inflections()

    arrays = train_lexicon(annotations, feature_encoder, untrained)
    arrays = {**arrays, **train_parser(create_kernel(arrays), trees, language, feature_encoder)}
    settings = AnalyserSettings(
        language=language.code,
        key_scheme=language.key_scheme,
        inventory=msgspec.convert(feature_encoder.names, FeatureInventory),
    )
    metadata = AnalyserMetadata(
        **msgspec.structs.asdict(settings),
        digest=container.compute_digest(settings, arrays),
        teacher=f"{teacher_model.name} {teacher_model.version}",
        word_count=annotations.word_count,
        tree_count=len(trees),
        credit=credit,
    )
    sections = add_prefix(AnalyserSections.PREFIX, arrays)
    with restrict_permissions([*source.sources, *list_sources(treebank_roots, treebank_paths)]):
        container.write(output_path, FileMetadata(analyser=metadata), sections)
    return output_path
