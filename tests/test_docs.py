"""Tests of the examples and links in the README and the docs."""

import re
import shlex
from pathlib import Path

import pytest
from samples import DOCUMENTS, ENGLISH, SENTENCES, format_conllu, format_wikiextractor

import popcore

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = {
    f"{page.name}-{index}": code
    for page in PAGES
    for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S))
}


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=EXAMPLES)
def test_python_example_runs(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    if "transformers" in code:
        pytest.importorskip("torch")
        pytest.importorskip("transformers")
    exec(code, namespace)
    assert "popcore" in namespace


def extract_commands(page):
    """Extract a page's commands, except those that need a cluster or a German pipeline."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.S))
    lines = re.findall(r"^popcore ([^>#\n]*)", blocks, re.M)
    return [shlex.split(line) for line in lines if not re.search("--scheduler|dewiki", line)]


NBEST_LISTS = "0 ||| a book ||| F= -1 ||| -1\n0 ||| book a ||| F= -2 ||| -2\n"
INPUT_FILES = {
    **dict.fromkeys(["output.txt", "baseline.txt", "new.txt", "a.txt", "b.txt"], "a b c d\n"),
    **dict.fromkeys(["nbest.txt", "dev.nbest"], NBEST_LISTS),
    **{f"{name}/1.txt": ENGLISH[i] for i, name in enumerate(["logs", "hamilton", "madison"])},
    "disputed/1.txt": ENGLISH[3],
    "dev.ref": "a book\n",
    "candidates.txt": "\n".join(SENTENCES),
    "wiki/1": format_wikiextractor(DOCUMENTS),
    "scratch/.keep": "",
    "train.conllu": format_conllu("밥을 _ NOUN _ 2", "먹었다 _ VERB _ 0"),
    "rated.csv": "sentence,fluency,adequacy\n"
    + "".join(f"{text},{i % 4},{i % 3}\n" for i, text in enumerate(SENTENCES)),
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_commands(page)], ids=lambda page: page.name
)
def test_shell_examples_run(page, cli, tmp_path):
    for name, content in INPUT_FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    for name in "news.pop", "logs.pop":
        popcore.build(documents=DOCUMENTS, output=tmp_path / name)
    for command in extract_commands(page):
        output = cli(*command, cwd=tmp_path).stdout
        assert output or (tmp_path / command[command.index("-o") + 1]).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert anchor in [title.replace(" ", "-").replace("'", "") for title in headings]


def test_ci_runs_readme_test_command():
    [command] = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text("utf-8"), re.M)
    assert command in (ROOT / ".ci" / "run").read_text()


def test_readme_matches_explain_output(cli):
    readme = (ROOT / "README.md").read_text("utf-8")
    [text] = re.findall(r'popcore explain -m ko "(.*)"', readme)
    assert cli("explain", "-m", "ko", text).stdout in readme
