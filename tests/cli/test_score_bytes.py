"""`popcore score` on files of several blocks, which it scores as UTF-8 bytes."""

import pytest

LINES = [f"밥을 {i}번 먹었다{'.' * (i % 3)}" * (i % 5) for i in range(15_000)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_scores_equal_those_of_str(cli, ko, tmp_path, encoding):
    (tmp_path / "a").write_bytes("\r\n".join(LINES).encode(encoding))
    result = cli("score", "-m", "ko", "--threads", 2, "--encoding", encoding, tmp_path / "a")
    assert result.stdout.split() == [f"{score:.6f}" for score in ko.score_batch(LINES)]


@pytest.mark.parametrize("threads", [1, 2])
def test_first_invalid_line_is_reported(cli, tmp_path, threads):
    (tmp_path / "a").write_bytes("\n".join(LINES).encode() + b"\na \xff\nb\n")
    (tmp_path / "b").write_bytes(b"\xff")
    paths = tmp_path / "a", tmp_path / "b"
    result = cli("score", "-m", "ko", "--threads", threads, *paths, status=1)
    assert f"a, line {len(LINES) + 1}: this is not utf-8 text" in result.stderr
