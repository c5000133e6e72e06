"""Analysers, which convert text to words, keys and heads, and the functions that load them."""

from popcore.analysers.compiled import ANALYSER_HINT, CompiledAnalyser
from popcore.analysers.feature_encoder import FeatureEncoder
from popcore.analysers.parse import Analyser
from popcore.analysers.teachers import get_teacher, is_teacher_spec
from popcore.errors import ModelError
from popcore.storage import container
from popcore.storage.container import MappedFile, StrPath

COMPILED = "compiled"
"""The analyser spec of the compiled analyser in a model file or a starter model."""


def resolve_analyser_spec(spec: StrPath, analyser: Analyser | None) -> StrPath:
    """Return a spec that loads `analyser`, loaded from `spec`, in any working directory."""
    if analyser and analyser.identity.teacher:
        return analyser.identity.teacher
    return spec if spec == COMPILED else container.make_absolute(spec)


def load_compiled_analyser(source: MappedFile | str) -> CompiledAnalyser:
    """Load the compiled analyser of an open file, or of the starter model for a language code.

    Raises:
        ModelError: The language has no starter model, or the file has no compiled analyser.
    """
    if isinstance(source, str):
        if source not in (starter_names := container.get_starter_names()):
            raise ModelError(
                f"there is no built-in analyser for the language {source!r}, "
                f"only for {', '.join(starter_names)}: {ANALYSER_HINT}"
            )
        source = container.read(container.get_starter_path(source))
    return CompiledAnalyser(source)


def load_feature_encoder(file: MappedFile) -> FeatureEncoder | None:
    """Load the feature encoder of the compiled analyser in `file`; `None` if it has none."""
    metadata = file.metadata.analyser
    return FeatureEncoder.from_inventory(metadata.inventory) if metadata else None


def load_analyser(spec: StrPath, default_source: MappedFile | str) -> Analyser:
    """Load the analyser that an `analyser=` argument specifies.

    Args:
        spec: "compiled", "kiwi", "spacy:NAME", or the path of an analyser or model file.
        default_source: An open file or a language code. Its compiled analyser is the result for
            "compiled", and supplies the parser for "kiwi".

    Raises:
        ModelError: The analyser cannot be loaded.
    """
    if not is_teacher_spec(spec):
        if spec == COMPILED:
            return load_compiled_analyser(default_source)
        return load_compiled_analyser(container.read(container.resolve_model_path(spec)))
    from popcore.analysers.hybrid import HybridAnalyser
    from popcore.analysers.spacy import SpacyAnalyser
    from popcore.analysers.teachers.spacy import SpacyTeacher

    teacher = get_teacher(spec)
    if isinstance(teacher, SpacyTeacher):
        encoder = None if isinstance(default_source, str) else load_feature_encoder(default_source)
        return SpacyAnalyser(teacher, encoder)
    return HybridAnalyser(teacher, load_compiled_analyser(default_source))
