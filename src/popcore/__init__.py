"""Scores how popular the wording of machine-generated text is.

>>> import popcore
>>> scorer = popcore.load("ko")
>>> scorer.score("밥을 먹었다") > scorer.score("밥을 읽었다")
True
"""

from importlib import import_module
from typing import TYPE_CHECKING

from popcore.errors import (
    ClusterError,
    InputError,
    LimitError,
    MissingExtraError,
    ModelError,
    PopcoreError,
    PopcoreWarning,
)
from popcore.version import __version__

if TYPE_CHECKING:
    from popcore import decode, metrics, rerank
    from popcore import study as study  # Not in __all__, since it needs an extra.
    from popcore.core.incremental.engine import State
    from popcore.formats.conllu import read_conllu
    from popcore.scoring.attribution import Attribution, attribute
    from popcore.scoring.batch import Batch
    from popcore.scoring.contrast import Contrast
    from popcore.scoring.explanation import Explanation, Word
    from popcore.scoring.features import FEATURES
    from popcore.scoring.scorer import Scorer, load
    from popcore.training.analyser.learn import learn
    from popcore.training.model.adapt import adapt
    from popcore.training.model.build import build
    from popcore.training.model.merge import merge

# Imported on first use, so that a program that only scores never loads the training code.
_LAZY_IMPORTS = {
    "Explanation": "scoring.explanation",
    "Word": "scoring.explanation",
    "FEATURES": "scoring.features",
    "Attribution": "scoring.attribution",
    "attribute": "scoring.attribution",
    "Contrast": "scoring.contrast",
    "Batch": "scoring.batch",
    "Scorer": "scoring.scorer",
    "State": "core.incremental.engine",
    "load": "scoring.scorer",
    "adapt": "training.model.adapt",
    "build": "training.model.build",
    "learn": "training.analyser.learn",
    "merge": "training.model.merge",
    "read_conllu": "formats.conllu",
}
_LAZY_PACKAGES = ("decode", "metrics", "rerank", "study")

__all__ = [
    "FEATURES",
    "Attribution",
    "Batch",
    "ClusterError",
    "Contrast",
    "Explanation",
    "InputError",
    "LimitError",
    "MissingExtraError",
    "ModelError",
    "PopcoreError",
    "PopcoreWarning",
    "Scorer",
    "State",
    "Word",
    "__version__",
    "adapt",
    "attribute",
    "build",
    "decode",
    "get_include",
    "learn",
    "load",
    "merge",
    "metrics",
    "read_conllu",
    "rerank",
]


def get_include() -> str:
    """Locate the C interface.

    Returns:
        The directory of popcore.h and popcore_api.pxd, for a compiler's include path.
    """
    return f"{__path__[0]}/include"


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _LAZY_PACKAGES:
            return import_module(f"popcore.{name}")
        if name not in _LAZY_IMPORTS:
            raise AttributeError(f"module 'popcore' has no attribute {name!r}")
        return getattr(import_module(f"popcore.{_LAZY_IMPORTS[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
