"""`popcore info`"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator

import msgspec

from popcore.errors import ModelError
from popcore.storage import container
from popcore.storage.schema import CorpusMetadata, LsaSections


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model or analyser file, or ko or en")
    parser.add_argument("--json", action="store_true", help="print the stored metadata as JSON")


def _format_pruned_count(kept_count: int, total_count: int, min_count: float) -> str:
    if kept_count == total_count:
        return f"{total_count:,}"
    threshold = f", seen {min_count} times or more" if min_count > 1 else ""
    return f"{kept_count:,} of {total_count:,}{threshold}"


def _iter_corpus_rows(corpus: CorpusMetadata) -> Iterator[tuple[str, object]]:
    source = corpus.source_analyser
    yield "counted by", source.name
    yield "documents", f"{corpus.document_count:,}" if corpus.document_count else "not known"
    yield "words (N)", f"{corpus.word_count:,}"
    yield "keys", _format_pruned_count(corpus.kept_key_count, corpus.key_count, corpus.min_count)
    pairs = _format_pruned_count(corpus.kept_pair_count, corpus.pair_count, corpus.min_pair_count)
    yield "pairs", pairs if source.has_arcs else "none in its source"
    if source.has_sequences:
        min_count = max(corpus.min_count, corpus.min_gram_count)
        yield "n-grams", f"those seen {min_count} times or more" if min_count > 1 else "all"
    yield "credit", corpus.credit


def _iter_rows(file: container.MappedFile) -> Iterator[tuple[str, object]]:
    analyser, corpus = file.metadata.analyser, file.metadata.corpus
    source = corpus.source_analyser if corpus else analyser
    if source is None:
        raise ModelError(f"{file.path} is a shard of an unfinished build, not a model")
    yield "file", file.path
    yield "kind", f"{'model' if corpus else 'analyser'}, format {file.version}"
    yield "size", f"{file.size / 1e6:.1f} MB"
    yield "digest", file.digest
    yield "language", f"{source.language} (keys by the rules {source.key_scheme})"
    if corpus:
        yield from _iter_corpus_rows(corpus)
    if adaptation := file.metadata.adaptation:
        yield "base", adaptation.base_digest
        for item in adaptation.corpora:
            yield "adapted to", f"{item.word_count:,} words, with weight {item.weight:.3g}"
    if (vectors := file.arrays.get(f"{LsaSections.PREFIX}/{LsaSections.VECTORS}")) is not None:
        yield "LSA space", f"{vectors.shape[1]} dimensions, {len(vectors):,} keys"
    if analyser:
        yield "analyser", analyser.name
        yield "taught by", f"{analyser.teacher} on {analyser.word_count:,} words"
        yield "parser", f"trained on {analyser.tree_count:,} trees"
        yield "analyser credit", analyser.credit


def run_command(arguments: Namespace) -> None:
    file = container.read(container.resolve_model_path(arguments.model))
    if arguments.json:
        metadata = msgspec.to_builtins(file.metadata, order="sorted")
        if file.metadata.analyser:  # The inventory consists of words of the training data.
            del metadata["analyser"]["inventory"]
        print(json.dumps({"digest": file.digest, **metadata}, ensure_ascii=False))
        return
    for name, value in _iter_rows(file):
        if value:
            print(f"{name:<16} {value}")
