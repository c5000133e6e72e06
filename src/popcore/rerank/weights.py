"""Tuned weights: their JSON file, their compatibility checks and their application."""

import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from popcore.errors import InputError, ModelError, PopcoreWarning
from popcore.formats.lines import LineReader, SizeLimit
from popcore.formats.nbest import NBestBatch
from popcore.formats.nbest.base import SCORE, parse_finite_float
from popcore.metrics.base import Floats
from popcore.rerank.features import FEATURES, RerankFeatureSet
from popcore.rerank.terms import DECODER_TOTAL, Term, create_tunable_term
from popcore.scoring.features import ALPHA, BETA
from popcore.scoring.scorer import Scorer
from popcore.storage.container import StrPath, get_starter_path
from popcore.utils.atomic import open_atomic
from popcore.utils.signature import Signature

_FORMAT_NAME = "popcore-weights"
_FORMAT_VERSION = 1
_FILE_SIZE_LIMIT = SizeLimit(1_000_000, 100_000)  # Characters and lines.
_SUPERSEDED_STARTERS = {
    "model:7f37c0b8facac744|analyser:en-36b37bbf6305593f": "en",
    "model:b64c89495ff700df|analyser:ko-e1d2e1b53fde4007": "ko",
}
"""The name of each starter model of an earlier release, by the start of its signature."""


@dataclass(frozen=True)
class Weights:
    """The result of `tune`: a linear model over the decoder's features and popcore's.

    Attributes:
        model: The signature of the scorer used for tuning, without popcore's version.
        decoder: The weight of each decoder feature.
        features: The weight of each popcore feature.
        sparse: The decoder features that a candidate may omit.
        consensus: The signature of the `consensus` metric, without popcore's version, or None.
        contrast: The signature of the `Contrast`, or None.
        tuned: The tuning metric, list count, seed and corpus scores. Ranking does not use them.
    """

    model: str
    decoder: dict[str, float]
    features: dict[str, float]
    sparse: list[str] = field(default_factory=list)
    consensus: str | None = None
    contrast: str | None = None
    tuned: dict[str, Any] = field(default_factory=dict)

    def save(self, path: StrPath) -> None:
        """Write the weights as JSON. The write is atomic: a failure leaves `path` unchanged.

        Args:
            path: The output file.

        Raises:
            ModelError: `path` cannot be written.
        """
        content = {"format": _FORMAT_NAME, "version": _FORMAT_VERSION, **asdict(self)}
        with open_atomic(Path(path)) as file:
            file.write(f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode())

    @classmethod
    def load(cls, path: StrPath) -> "Weights":
        """Read a weights file.

        Args:
            path: A file written by `save` or by `popcore tune`.

        Returns:
            The weights in the file.

        Raises:
            InputError: The file is unreadable, malformed, too large, or of an unsupported version.
        """
        source = LineReader(Path(path)).set_size_limit("a weights file", _FILE_SIZE_LIMIT)
        text = "\n".join(line for _, line in source)
        try:
            weights = cls(**_parse_weights_json(text))
            resolve_scorer_settings(weights)  # Validates alpha and beta.
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"cannot read {path} as weights: {error}") from None
        return weights


def _parse_weights_json(text: str) -> dict[str, Any]:
    """Return the validated fields of `Weights`."""
    content = json.loads(text)
    if not isinstance(content, dict) or content.pop("format", None) != _FORMAT_NAME:
        raise ValueError(f"it was not written by popcore tune (format must be {_FORMAT_NAME!r})")
    if (version := content.pop("version", None)) != _FORMAT_VERSION:
        raise ValueError(f"it has version {version!r:.40}, not {_FORMAT_VERSION}: upgrade popcore")
    for group in ("decoder", "features"):
        items = dict(content.get(group, {})).items()
        content[group] = {
            name: parse_finite_float(weight, f"weight of {name}") for name, weight in items
        }
    if unknown_names := content["features"].keys() - {*FEATURES}:
        raise ValueError(f"there is no feature {min(unknown_names)!r}")
    content["sparse"] = list(map(str, content.get("sparse", [])))
    return content


def resolve_scorer_settings(
    weights: Weights | None, alpha: float | None = None, beta: float | None = None
) -> dict[str, Any]:
    """Return `Scorer`'s alpha and beta: each argument, else its tuned value, else its default."""
    # A weights file records these two values only in the text of its `model` field.
    stored = dict(Signature.parse(str(weights.model)).settings) if weights else {}
    stored_alpha = parse_finite_float(stored.get("alpha", ALPHA), "alpha")
    stored_beta = parse_finite_float(stored.get("beta", BETA), "beta")
    return {
        "alpha": stored_alpha if alpha is None else alpha,
        "beta": stored_beta if beta is None else beta,
    }


def validate_signatures(weights: Weights, feature_set: RerankFeatureSet) -> None:
    """Raise ModelError unless `feature_set` computes the features that `weights` were tuned on.

    A starter model may replace that of an earlier release, with a warning.
    """
    is_superseded = False

    def match_signature(expected: str | None, actual: str | None) -> bool:
        nonlocal is_superseded
        if expected is None or actual is None:
            return False
        if expected == actual:
            return True
        is_superseded = True
        return _upgrade_signature(str(expected)) == actual

    if not match_signature(weights.model, feature_set.model_signature):
        raise ModelError(
            f"the weights were tuned for {weights.model}, not for {feature_set.model_signature}"
        )
    for name, expected, actual in (
        ("consensus", weights.consensus, feature_set.consensus_signature),
        ("contrast", weights.contrast, feature_set.contrast_signature),
    ):
        if weights.features.get(name) and not match_signature(expected, actual):
            raise ModelError(
                f"the weights were tuned with {name}={expected}, got {name}={actual}: "
                f"pass the same --{name} and settings as for tuning"
            )
    if is_superseded:
        warnings.warn(
            "the weights were tuned for a starter model of an earlier release; they still apply, "
            "but retune them with `popcore tune` for the best results",
            PopcoreWarning,
            stacklevel=4,
        )


def _upgrade_signature(signature: str) -> str:
    """Replace each superseded starter model in `signature` with the installed one."""
    for old_prefix, name in _SUPERSEDED_STARTERS.items():
        old = Signature.parse(old_prefix).settings
        if old["model"] in signature:
            new = Scorer(get_starter_path(name), verify=False).signature.settings
            for setting, old_value in old.items():
                signature = signature.replace(old_value, new[setting])
    return signature


def validate_configured_features(weights: Weights, path: StrPath, names: Iterable[str]) -> None:
    """Raise ValueError if `weights`, read from `path`, would ignore a feature in `names`."""
    for name in names:
        if name not in weights.features:
            raise ValueError(f"{path} has no weight for {name}: tune with --{name}")


def create_tuned_terms(weights: Weights) -> list[Term]:
    """Return the terms of `weights`, with one for all the decoder's features."""
    terms = [create_tunable_term(*item) for item in weights.features.items() if item[1]]
    if weights.sparse or weights.decoder.keys() - {SCORE}:
        return [*terms, Term(DECODER_TOTAL, 1)]
    return [*terms, Term("decoder_score", weights.decoder.get(SCORE, 0))]


def compute_decoder_totals(weights: Weights, batch: NBestBatch) -> Floats:
    """Return each candidate's weighted sum of decoder features, which must match `weights`."""
    decoder_features = batch.get_decoder_features()
    _validate_decoder_features(weights, decoder_features)
    totals = np.zeros(len(batch.texts))
    for name, values in decoder_features.items():
        totals += weights.decoder.get(name, 0) * np.nan_to_num(values, neginf=0)
    return totals


def _validate_decoder_features(weights: Weights, columns: Mapping[str, Floats]) -> None:
    """Reject a missing dense feature, and an unknown one unless `weights` has sparse features."""
    dense_names = {name for name, values in columns.items() if not np.isnan(values).any()}
    missing_names = weights.decoder.keys() - dense_names - {*weights.sparse}
    unknown_names = columns.keys() - weights.decoder.keys()
    if missing_names or (unknown_names and not weights.sparse):
        raise InputError(
            f"the weights are for a decoder with the features {_format_names(weights.decoder)}, "
            f"but the lists have {_format_names(dense_names if missing_names else columns)}"
        )


def _format_names(names: Iterable[str]) -> str:
    return f"({', '.join(sorted(names)):.300})"
