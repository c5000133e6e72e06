"""Compression, line endings and directory listing."""

import gzip

import pytest
from xopen import xopen

import popcore
from popcore.formats.lines import LineReader, list_files


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_concatenated_streams_are_read_and_truncation_is_rejected(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with xopen(path, "w", threads=0) as file:
        file.write("밥\nrice\n")
    content = path.read_bytes()
    path.write_bytes(content * 2)
    assert LineReader(path).read_lines() == ["밥", "rice"] * 2
    for corrupt_content in content[:-5], content[:10] + b"\xff" * 40:
        path.write_bytes(corrupt_content)
        with pytest.raises(popcore.InputError, match=f"cannot read .*a.{suffix}"):
            LineReader(path).read_lines()


@pytest.mark.parametrize(
    "content", ["a\rb", "a\rb\r", "a\rb\rc\n", "a b\r" * 3_000_000], ids=lambda text: text[:9]
)
def test_cr_line_endings_are_rejected(tmp_path, content):
    (tmp_path / "a").write_bytes(content.encode())
    with pytest.raises(popcore.InputError, match="line 1: lines end in CR alone"):
        list(LineReader(tmp_path / "a").iter_raw_blocks())


@pytest.mark.parametrize(
    ("content", "expected"),
    [("a\rb\n", ["a\rb"]), ("a\rb\rc\r\nd", ["a\rb\rc", "d"]), ("a\r", ["a"])],
)
def test_stray_cr_in_first_line_is_accepted(tmp_path, content, expected):
    (tmp_path / "a").write_bytes(content.encode())
    assert LineReader(tmp_path / "a").read_lines() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a", mtime=0), "compressed data"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0\0\0\0\x80?", "KenLM"),
    ],
    ids=["gzip", "kenlm"],
)
def test_decoding_error_names_binary_format(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(popcore.InputError, match=message):
        LineReader(tmp_path / "a").read_lines()


def test_data_set_metadata_is_not_listed(tmp_path):
    for name in "_SUCCESS", "_common_metadata", "_metadata", "_committed_7", "_a.txt", "b.parquet":
        (tmp_path / name).touch()
    assert [path.name for path in list_files([tmp_path])] == ["_a.txt", "b.parquet"]
