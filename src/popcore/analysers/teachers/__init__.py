"""Third-party analysers from which compiled analysers are distilled. Each is an optional extra."""

from pkgutil import resolve_name
from typing import TypeGuard

from popcore.analysers.teachers.base import SPACY_PREFIX, Teacher

MORPHOLOGY_TEACHERS = {
    "kiwi": "popcore.analysers.teachers.kiwi:KiwiTeacher",
}
"""The class of each teacher that applies a language's specific rules, and has no parser."""


def is_teacher_spec(spec: object) -> TypeGuard[str]:
    """Return whether `spec` is "spacy:NAME" or the name of a morphology teacher."""
    return isinstance(spec, str) and (spec in MORPHOLOGY_TEACHERS or spec.startswith(SPACY_PREFIX))


def get_teacher(spec: str) -> Teacher:
    """Load the teacher that `spec` names.

    Raises:
        ValueError: `spec` names no teacher.
        ModelError: spaCy cannot load the pipeline.
    """
    if not is_teacher_spec(spec):
        names = ", ".join(MORPHOLOGY_TEACHERS)
        raise ValueError(f"teacher must be {names} or spacy:NAME, got {spec!r}")
    if spec in MORPHOLOGY_TEACHERS:
        teacher: Teacher = resolve_name(MORPHOLOGY_TEACHERS[spec])()
        return teacher
    from popcore.analysers.teachers.spacy import SpacyTeacher

    return SpacyTeacher(spec.removeprefix(SPACY_PREFIX))
