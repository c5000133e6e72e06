"""The spaCy component `popcore`, which sets `doc._.popularity`. An entry point registers it."""

from pathlib import Path
from typing import NamedTuple

from spacy.language import Language
from spacy.tokens import Doc

from popcore.analysers.teachers.base import format_analyser_name, format_spacy_name
from popcore.errors import ModelError
from popcore.scoring.features import ALPHA, BETA
from popcore.scoring.scorer import Scorer
from popcore.storage.container import make_absolute


class _ModelLocation(NamedTuple):
    """An entry of `nlp.meta["popcore"]`. In the metadata of a loaded pipeline it is a list."""

    configured_path: str
    absolute_path: str


def _resolve_model(nlp: Language, name: str, model: str) -> str:
    """Return the path that `model` had when the component was added, and record it in `nlp.meta`.

    spaCy saves the configured path unchanged, which is relative to an unknown working directory.
    """
    locations = nlp.meta.setdefault("popcore", {})
    saved = locations.get(name)
    is_saved = isinstance(saved, list) and saved[0] == model and Path(saved[1]).is_file()
    path: str = saved[1] if is_saved else str(make_absolute(model))
    locations[name] = _ModelLocation(model, path)
    return path


def _register_extension() -> None:
    """Register `Doc._.popularity`, unless an attribute of that name can store the score."""
    if Doc.has_extension("popularity"):
        _, method, getter, setter = Doc.get_extension("popularity")
        if setter or not (method or getter):
            return
    Doc.set_extension("popularity", default=None, force=True)


class PopularityComponent:
    """A pipeline component that stores each document's score in `doc._.popularity`.

    Args:
        scorer: The scorer to apply.
        use_annotations: Whether to score the document's lemmas and heads instead of its text.
    """

    def __init__(self, scorer: Scorer, use_annotations: bool) -> None:
        self._scorer, self._use_annotations = scorer, use_annotations
        _register_extension()

    def __call__(self, doc: Doc) -> Doc:
        """Set `doc._.popularity`, and return `doc`."""
        _register_extension()  # An unpickled component may be in a new process.
        doc._.popularity = self._scorer.score(doc if self._use_annotations else doc.text)
        return doc


@Language.factory(
    "popcore",
    default_config={"model": None, "alpha": ALPHA, "beta": BETA},
    assigns=["doc._.popularity"],
)
def make_component(
    nlp: Language, name: str, model: str | None, alpha: float, beta: float
) -> PopularityComponent:
    """Create the component for `nlp.add_pipe("popcore", config=...)`.

    If the same pipeline, at the same version, counted the model, the component scores the
    pipeline's annotations. Otherwise the model's analyser processes the document's text.

    Args:
        nlp: The host pipeline, which spaCy passes.
        name: The component's name in the pipeline, which spaCy passes.
        model: A starter model's name or a model file's path. If `None`, the starter model of the
            pipeline's language.
        alpha: Passed to `Scorer`.
        beta: Passed to `Scorer`.

    Returns:
        The component.

    Raises:
        ModelError: The model cannot be loaded, or its language is not the pipeline's.

    >>> import spacy
    >>> nlp = spacy.blank("en")
    >>> component = nlp.add_pipe("popcore")
    >>> nlp("a powerful computer")._.popularity > nlp("a qzxv wvkq")._.popularity
    True
    """
    scorer = Scorer(
        _resolve_model(nlp, name, model) if model else nlp.lang or "", alpha=alpha, beta=beta
    )
    if scorer.language != nlp.lang:
        raise ModelError(
            f"the model {model} has the language {scorer.language!r}, "
            f"but the pipeline has {nlp.lang!r}"
        )
    pipeline_name = format_analyser_name(format_spacy_name(nlp.meta), nlp.meta["version"])
    use_annotations = scorer.signature.settings["analyser"] == pipeline_name
    return PopularityComponent(scorer, use_annotations)
