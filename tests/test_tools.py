"""Tests of the scripts in tools/."""

import runpy
from collections import Counter
from pathlib import Path

from samples import SENTENCES

variants = runpy.run_path(Path(__file__).parents[1] / "tools" / "variants.py")


def test_variants_are_deterministic_and_match_their_type():
    rows = variants["generate_variants"]("ko", [*SENTENCES, "", "!"])
    assert rows == variants["generate_variants"]("ko", [*SENTENCES, "", "!"])
    assert {variant_type for variant_type, _, _ in rows} == set(variants["VARIANT_TYPES"])
    for variant_type, original, variant in rows:
        assert variant != original
        if variant_type in ("missing spaces", "gibberish"):
            assert len(variant.replace(" ", "")) == len(original.replace(" ", ""))
            continue
        before, after = (Counter(text[:-1].split()) for text in (original, variant))
        expected_changes = {
            "drop word": (1, 0),
            "repeat word": (0, 1),
            "move word": (0, 0),
            "move chunk": (0, 0),
        }
        assert ((before - after).total(), (after - before).total()) == expected_changes.get(
            variant_type, (1, 1)
        )


def test_attach_particles_selects_allomorph():
    attach_particles = variants["attach_particles"]
    assert [
        attach_particles("국가", "은"),
        attach_particles("길", "으로"),
        attach_particles("집", "로는"),
    ] == [
        "국가는",
        "길로",
        "집으로는",
    ]
