"""The spaCy component's effect on its host."""

import subprocess
import sys

import pytest

import popcore

spacy = pytest.importorskip("spacy")


def test_import_preserves_user_extension():
    code = (
        "import spacy; spacy.tokens.Doc.set_extension('popularity', default=7);"
        "import popcore.spacy_component; print(spacy.blank('en')('a')._.popularity)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "7\n"


def test_saved_pipeline_loads_from_another_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scorer = popcore.load(popcore.build(documents=["a dog", "dog, cat"], output="m", lang="en"))
    nlp = spacy.blank("en")
    nlp.add_pipe("popcore", config={"model": "m"})
    nlp.to_disk("pipeline")
    monkeypatch.chdir("pipeline")
    assert spacy.load(tmp_path / "pipeline")("a dog")._.popularity == scorer.score("a dog")
