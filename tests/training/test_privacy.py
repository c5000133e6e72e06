"""Private strings reach no model, shard or analyser, and ordinary numbers are still counted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import popcore
from popcore.storage import container
from popcore.training.privacy import redact_text

PRIVATE_STRINGS = """\
jane.roe@example.com|JANE_ROE+x@mail.example.co.kr|josé@example.es|홍길동@example.com|roe7@163.com
jane . roe @ example . com|jane @ example.com|jane [at] example [dot] com|jane(at)example.org
jane at example dot com|ｊａｎｅ＠ｅｘａｍｐｌｅ．ｃｏｍ|jane@localhost|o'roe@example.ie
jose\u0301@example.es
4111111111111111|4111 1111 1111 1111|1234-5678-9012-3456|3782 822463 10005|378282246310005
5500.0055.5555.5559|4111 - 1111 - 1111 - 1111|9410 1234 5678 9012|4111\u00a01111\u00a01111\u00a01111
010-1234-5678|01012345678|010 1234 5678|010.1234.5678|02-123-4567|(02) 123-4567|031)123-4567
010–1234–5678|０１０－１２３４－５６７８|010-12345678|+82 10-1234-5678|+82-2-123-4567|+821012345678
010 - 1234 - 5678|010·1234·5678|010-2019-2020|1588-1234|(713) 853-3989|713.853.3989|713/853-3989
+1 (415) 555-0132|1-800-555-0199|4155550132|555-0132|867-5309|415-555-0132 ext. 204|415 555 0132
+44 20 7946 0958|+44 (0)20 7946 0958|020 7946 0958|07700 900123|+33 1 23 45 67 89|06 12 34 56 78
900101-1234567|9001011234567|900101 - 2234567|900101 1234567|078-05-1120|078 05 1120"""
ORDINARY_STRINGS = """\
1990-1995|1990–1995|960-1279|1279-1213 BC|2019 2020 2021 2022|2020-01-15|15.01.2020|01/02/2020
20200115|2020-01-15 10:30:45|2020년 1월 15일|$1,234,567.89|1,000,000,000|2500000000원|$2345678901
7800000000|1 050 000 000|3.14159265358979|0.0123456789|500-1000|1000 2000 3000 4000|299792458
1024 2048 4096 8192|100 200 1000|12345678|978-0-306-40615-7|9780306406157|192.168.100.200|+1.2345678
3 @ 5.00|meet @ noon|@jane|a dot on the map|May 05 1990 - 1995|1234.5678|call in 2019-2020"""


def split_cases(cases):
    return cases.replace("\n", "|").split("|")


@pytest.mark.parametrize("private", split_cases(PRIVATE_STRINGS))
@pytest.mark.parametrize("template", ["In 1999, use {} today.", "1999년에는 {}로 연락", "{}"])
def test_private_string_is_redacted(private, template):
    actual = redact_text(template.format(private))
    assert list(filter(str.isalnum, actual)) == list(filter(str.isalnum, template))


@pytest.mark.parametrize("ordinary", split_cases(ORDINARY_STRINGS))
def test_ordinary_string_is_kept(ordinary):
    text = f"It was {ordinary} then."
    assert redact_text(text) == text


@given(st.text(st.sampled_from("0123456789 -.@+()at\n０＠밥😀\0\ud800"), max_size=60))
def test_redaction_only_replaces_characters_by_spaces(text):
    actual = redact_text(text, include_locations=True)
    assert all(new in (old, " ") for old, new in zip(text, actual, strict=True))


@pytest.mark.parametrize(
    "location",
    [
        "https://u:pw@example.com/a?b=1",
        "www.example.com",
        "example.org/a/b",
        "plan_2.XLS",
        "main.c",
    ],
)
def test_location_is_redacted(location):
    actual = redact_text(f"See {location} e.g. U.S. Ph.D. 3.5 and/or", include_locations=True)
    assert actual.split() == ["See", "e.g.", "U.S.", "Ph.D.", "3.5", "and/or"]


def format_tree(words):
    rows = (
        f"{i}\t{word}\t{word}\tNOUN\t_\t_\t{i - 1}\tdep\t_\t_\n" for i, word in enumerate(words, 1)
    )
    return "".join(rows) + "\n"


WORDS = ["dog", "roe@example.com", "1999", "cat", "713-853-3989", "fox", "4111111111111111"]
CORPORA = {
    "corpus.txt": " ".join(WORDS),
    "corpus.tsv": "word\tcount\n" + "".join(f"{word}\t3\n" for word in WORDS),
    "corpus.conllu": format_tree([*WORDS, "fox", "(", "415", ")", "555", "-", "0132"]),
}


@pytest.mark.filterwarnings("ignore::popcore.PopcoreWarning")
@pytest.mark.parametrize("name", CORPORA)
def test_model_has_no_private_keys(tmp_path, name):
    (tmp_path / name).write_text(CORPORA[name])
    path = popcore.build(tmp_path / name, tmp_path / "m", lang="en")
    assert sorted(popcore.load(path).keys()) == ["1999", "cat", "dog", "fox"]


def test_embedded_inventory_is_redacted(cli, tmp_path):
    path = popcore.build(documents=["a dog", "a cat"], output=tmp_path / "m", lang="en")
    actual = container.read(path).metadata.analyser
    starter = container.read(container.resolve_model_path("en")).metadata.analyser
    assert actual.name == starter.name
    assert b"enron.com" not in path.read_bytes()
    for field in ("lemmas", "suffixes"):
        pairs = zip(
            getattr(starter.inventory, field), getattr(actual.inventory, field), strict=True
        )
        assert all(old == new or ("." in old and new == "<redacted>") for old, new in pairs)
    assert "inventory" not in json.loads(cli("info", "en", "--json").stdout)["analyser"]


def test_analyser_has_no_private_strings(tmp_path):
    spacy = pytest.importorskip("spacy")
    if not spacy.util.is_package("en_core_web_sm"):
        pytest.skip("needs en_core_web_sm")
    words = ["dog", "roe@secret.com", "cat", "secret.xls", "http://secret.org/a", "fox"]
    (tmp_path / "trees.conllu").write_text(format_tree(words) * 5)
    (tmp_path / "trees.conllu").chmod(0o600)
    path = popcore.learn(
        documents=[" ".join(words)] * 5,
        output=tmp_path / "analyser",
        treebank=tmp_path / "trees.conllu",
        teacher="spacy:en_core_web_sm",
    )
    assert "dog" in container.read(path).metadata.analyser.inventory.lemmas
    assert b"secret" not in path.read_bytes()
    assert path.stat().st_mode & 0o077 == 0
