"""Time and memory of `popcore score` on tables of a million rows, including start-up."""

import csv
import json

import pytest
from conftest import measure_peak_megabytes

import popcore

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

OUTPUT_CASES = pytest.mark.parametrize("has_output", [False, True], ids=["scores", "records"])
# The ceiling of the time, as a multiple of that of `score_batch`, without and with -o.
TIME_CEILINGS = {"parquet": (1.9, 2.4), "jsonl": (4, 6), "csv": (5, 7)}


def write_tables(lines_path):
    """Write the lines with an id column in each format, and return the paths by suffix."""
    texts = lines_path.read_bytes().decode().split("\n")[:-1]
    paths = {suffix: lines_path.with_suffix(f".{suffix}") for suffix in TIME_CEILINGS}
    pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), paths["parquet"])
    with paths["jsonl"].open("w", encoding="utf-8") as file:
        for index, text in enumerate(texts):
            print(json.dumps({"id": index, "text": text}, ensure_ascii=False), file=file)
    with paths["csv"].open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    return paths


@pytest.fixture(scope="module")
def tables(million_lines):
    """The paths by suffix, of a tenth of the rows and of all."""
    return list(map(write_tables, million_lines))


def create_command(model_file, path, has_output):
    output_options = ["-o", path.with_stem("scored")] if has_output else []
    return ["popcore", "score", "-m", model_file, path, *output_options]


def count_rows(path):
    if path.suffix == ".parquet":
        return pq.read_metadata(path).num_rows
    return path.read_bytes().count(b"\n") - (path.suffix == ".csv")


@OUTPUT_CASES
@pytest.mark.parametrize(
    ("suffix", "threads"), [("parquet", 1), ("parquet", 2), ("jsonl", 2), ("csv", 2)]
)
def test_table_speed(
    time_interleaved, check_result, run_program, ko, tables, suffix, threads, has_output
):
    path = tables[1][suffix]
    scorer, column = popcore.load(ko.model_file), pq.read_table(tables[1]["parquet"])["text"]
    command = create_command(ko.model_file, path, has_output)
    scores_path = path.with_name("scores.txt")
    seconds, peer_seconds = time_interleaved(
        lambda: run_program(*command, "--threads", threads, output=scores_path),
        lambda: scorer.score_batch(column, threads),
        3,
        scorers=[scorer],
    )
    assert count_rows(command[-1] if has_output else scores_path) == len(column)
    check_result(
        f"popcore score {suffix}{' -o' * has_output} --threads {threads}: time, x score_batch",
        seconds / peer_seconds,
        ceiling=TIME_CEILINGS[suffix][has_output],
        target=1.5 if suffix == "parquet" else None,
        note=f"{seconds:.2f} against {peer_seconds:.2f} s",
    )


@OUTPUT_CASES
@pytest.mark.parametrize("suffix", TIME_CEILINGS)
def test_table_memory(check_result, run_program, work_directory, ko, tables, suffix, has_output):
    small_input_peak, large_input_peak = (
        measure_peak_megabytes(
            run_program, work_directory, *create_command(ko.model_file, paths[suffix], has_output)
        )
        for paths in tables
    )
    check_result(
        f"popcore score {suffix}{' -o' * has_output}: memory, x that for a tenth",
        large_input_peak / small_input_peak,
        ceiling=1.25,
        target=1.1,
        note=f"{large_input_peak:.0f} against {small_input_peak:.0f} MB",
    )
