"""The byte parsers of n-best lines, compared with the general parsers."""

import json
import random

import pytest

from popcore import InputError
from popcore.formats.nbest import NBestReader
from popcore.formats.nbest.utf8_texts import Utf8Texts

LINES = {
    "moses": "12 ||| a | 가 ||| -1.25e1",
    "jsonl": r'{"id": 12, "x": "\"", "text": "a\n\u00e9\ud83d\ude00가", "y": null, "score": -1.25}',
}
INSERTIONS = [*'|"\\ \t\r\u3000\ufeff,:{}[-+.e019u=', "|||", "1e999", "0.1234567890123456789", ""]


def list_candidates(batches):
    return [
        (list_id, batch.texts[i], batch.scores[i], batch.block.line_numbers[i])
        for batch in batches
        for list_id, start, end in zip(batch.ids, batch.bounds, batch.bounds[1:], strict=False)
        for i in range(start, end)
    ]


@pytest.mark.parametrize("name", LINES)
def test_accepted_line_matches_general_parser(tmp_path, name):
    (path := tmp_path / "lists").write_text(LINES[name], "utf-8")
    parser, rng, accepted_count = NBestReader()._open_parser(path), random.Random(0), 0
    line_parser = parser.create_line_parser()
    for _ in range(20_000):
        line = LINES[name]
        for _ in range(rng.randint(1, 2)):
            i = rng.randint(0, len(line))
            line = line[:i] + rng.choice(INSERTIONS) + line[i + rng.randint(0, 2) :]
        if columns := line_parser.parse_lines(data := line.encode()):
            text, [score], _, [(_, start, end)] = columns
            assert (data[start:end].decode(), text.decode(), score) == parser.parse_record(line)
            accepted_count += 1
    assert 1000 < accepted_count < 19_000


def format_line(name, list_id, text, score):
    if name == "moses":
        return f"{list_id} ||| {text} ||| F0= 1 ||| {score}"
    return json.dumps({"id": list_id, "text": text, "score": score})


@pytest.mark.parametrize("name", LINES)
@pytest.mark.parametrize("last_score", [-1.0, float("-inf")])
def test_file_of_several_blocks_matches_general_reader(tmp_path, name, last_score):
    rng, lines = random.Random(0), []
    for list_id, size in enumerate([3] * 500 + [6000] + [7] * 500):
        text = f"가 {'word ' * 20}{list_id}"
        lines += [format_line(name, list_id, text, -rng.random()) for _ in range(size)]
    lines += ["", format_line(name, 1001, "▁it ▁&apos;s", last_score), ""]
    (path := tmp_path / "lists").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    batches = NBestReader().read_with_sort_fallback(path, list)
    assert isinstance(batches[0].texts, Utf8Texts) == (last_score == -1)
    assert list_candidates(batches) == list_candidates(NBestReader().read(path))


@pytest.mark.parametrize("name", LINES)
def test_invalid_utf8_after_first_block_names_its_line(tmp_path, name):
    content = "".join(f"{format_line(name, i, 'word ' * 60, -1)}\n" for i in range(2000)).encode()
    last_line = format_line(name, 2000, "?", -1).encode().replace(b"?", b"\xff")
    (path := tmp_path / "lists").write_bytes(content + last_line)
    with pytest.raises(InputError, match="line 2001: this is not utf-8"):
        NBestReader().read_with_sort_fallback(path, list)
