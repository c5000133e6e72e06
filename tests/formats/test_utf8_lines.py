"""The reader of UTF-8 line ranges gives the lines and the errors of the `str` reader."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from popcore import InputError
from popcore.formats import lines
from popcore.formats.lines import LineReader
from popcore.formats.utf8_lines import read_utf8_lines

TEXTS = st.text(st.sampled_from("\n\n\r\ufeff a밥😀\0\x85\u2028é"), max_size=30)


def read_ranges(source):
    for block in read_utf8_lines(source):
        block.validate_encoding()
        yield [block.data[i:j].decode() for i, j in zip(block.starts, block.ends, strict=True)]


def get_outcome(blocks):
    try:
        return [line for block in blocks for line in block]
    except InputError as error:
        return type(error), str(error)


def compare_readers(path, encoding, **constants):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in constants.items():
            patch.setattr(lines, name, value)
        expected = get_outcome(LineReader(path, encoding).iter_raw_blocks())
        assert get_outcome(read_ranges(LineReader(path, encoding))) == expected
    return expected


@settings(max_examples=200)
@given(TEXTS, st.sampled_from(["utf-8", "UTF8", "utf-8-sig", "utf-16"]), st.integers(1, 9))
def test_lines_and_limits_match_the_str_reader(tmp_path_factory, text, encoding, block_size):
    path = tmp_path_factory.getbasetemp() / "utf8_lines"
    path.write_bytes(text.encode(encoding))
    compare_readers(path, encoding, _BLOCK_BYTES=block_size, MAX_TEXT_LENGTH=10)


@pytest.mark.parametrize("block_size", [1, 2, 5, 11, 100])
@pytest.mark.parametrize("suffix", [b"\xff\nb\n", b"\xeb\xb0\nb", b"\xeb\xb0", b"\xed\xa0\x80\n"])
def test_invalid_utf8_is_reported_by_line(tmp_path, block_size, suffix):
    (tmp_path / "a").write_bytes("밥\n\n밥 a\nb".encode() + suffix)
    _, message = compare_readers(tmp_path / "a", "utf-8", _BLOCK_BYTES=block_size)
    assert "a, line 4: this is not utf-8 text" in message
