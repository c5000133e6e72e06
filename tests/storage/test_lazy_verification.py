"""Lazy verification reads only the sections in use, and reports damage before any result."""

import numpy as np
import pytest
from samples import DOCUMENTS

import popcore
from popcore.storage import container

TEXTS = ["밥을 먹었다", "책을 읽었다"]


def write_damaged_copy(source, section_name, output):
    """Copy the model `source`, inverting the lowest bit of every byte of one section."""
    arrays = container.read(source).arrays
    content = np.fromfile(source, np.uint8)
    last_array, array = list(arrays.values())[-1], arrays[section_name]
    end_address = last_array.ctypes.data + last_array.nbytes + -last_array.nbytes % 64
    start = len(content) - (end_address - array.ctypes.data)
    content[start : start + array.nbytes] ^= 1
    content.tofile(output)
    return output


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    output = tmp_path_factory.mktemp("lazy") / "model.pop"
    return popcore.build(documents=DOCUMENTS, output=output)


def test_damage_is_reported_or_does_not_affect_the_result(model_path, tmp_path):
    calls = {
        name: lambda scorer, name=name: scorer.features(TEXTS, [name])[name].tolist()
        for name in popcore.FEATURES
    }
    calls["keys"] = lambda scorer: sorted(scorer.keys())
    calls["explain"] = lambda scorer: repr(scorer.explain(TEXTS[0]))
    expected = {name: call(popcore.load(model_path)) for name, call in calls.items()}
    for section, array in container.read(model_path).arrays.items():
        if not array.size:
            continue
        path = write_damaged_copy(model_path, section, tmp_path / "damaged.pop")
        with pytest.raises(popcore.ModelError, match=f"{section} fails its checksum"):
            popcore.load(path)
        if section.startswith(("analyser/", "counts/keys", "counts/profile", "counts/pair")):
            with pytest.raises(popcore.ModelError, match=f"{section} fails its checksum"):
                popcore.load(path, verify="lazy")
            continue
        errors = {}
        for name, call in calls.items():
            try:
                assert call(popcore.load(path, verify="lazy")) == expected[name], (section, name)
            except popcore.ModelError as error:
                errors[name] = str(error)
        assert all(f"{section} fails its checksum" in message for message in errors.values())
        assert "popularity" not in errors


def test_score_command_verifies_the_sections_of_its_features(cli, model_path, tmp_path):
    path = write_damaged_copy(model_path, "order/trigrams.slots", tmp_path / "damaged.pop")
    expected = f"{popcore.load(model_path).score(TEXTS[0]):.6f}\n"
    assert cli("score", "-m", path, stdin=TEXTS[0]).stdout == expected
    result = cli("score", "-m", path, "--features", stdin=TEXTS[0], status=1)
    assert "order/trigrams.slots fails its checksum" in result.stderr
    assert not result.stdout
