"""Time and memory of complete processes, including start-up."""

import statistics

import pytest
from conftest import measure_peak_megabytes

FIRST_SCORE_SCRIPT = """
import sys, popcore
popcore.load("ko").score("뉴욕의 중앙에 위치한다.")
assert not {"kiwipiepy", "spacy"} & set(sys.modules)
"""


def test_first_score_time_and_memory(benchmark, check_result, run_program, work_directory):
    benchmark.pedantic(run_program, ["python", "-c", FIRST_SCORE_SCRIPT], rounds=9)
    check_result(
        "import, load ko, first score: seconds", benchmark.stats["median"], ceiling=0.21, target=0.3
    )
    peaks = [
        measure_peak_megabytes(run_program, work_directory, "python", "-c", FIRST_SCORE_SCRIPT)
        for _ in range(3)
    ]
    check_result(
        "import, load ko, first score: MB", statistics.median(peaks), ceiling=100, target=100
    )


@pytest.mark.parametrize(
    ("options", "floor"), [([], 2), (["--threads", "1"], 1.05)], ids=["default", "one thread"]
)
def test_score_command_speed(
    time_interleaved, check_result, run_program, work_directory, ko, million_lines, options, floor
):
    lines, kenlm_file = million_lines[1], ko.kenlm_file
    command = "popcore", "score", "-m", ko.model_file, *options
    seconds, peer_seconds = time_interleaved(
        lambda: run_program(*command, source=lines, output=work_directory / "output"),
        lambda: run_program(
            "query", "-v", "sentence", kenlm_file, source=lines, output=work_directory / "peer"
        ),
        5,
    )
    assert (work_directory / "output").read_bytes().count(b"\n") == 10**6
    label = f"popcore score{' '.join(['', *options])}, a million lines, x query"
    check_result(
        label,
        peer_seconds / seconds,
        floor=floor,
        target=2.5 if options else 2,
        note=f"{seconds:.2f} against {peer_seconds:.2f} s",
    )


def test_score_command_memory(check_result, run_program, work_directory, ko, million_lines):
    small_input_peak, large_input_peak = (
        measure_peak_megabytes(
            run_program, work_directory, "popcore", "score", "-m", ko.model_file, file
        )
        for file in million_lines
    )
    note = f"{large_input_peak:.0f} against {small_input_peak:.0f} MB"
    check_result(
        "popcore score: memory, x that for a tenth of the lines",
        large_input_peak / small_input_peak,
        ceiling=1.05,
        target=1.05,
        note=note,
    )


def test_build_command_speed_and_model_size(
    time_interleaved, check_result, run_program, work_directory, ko
):
    model, peer_size = work_directory / "timed.pop", ko.kenlm_file.stat().st_size
    seconds, peer_seconds = time_interleaved(
        lambda: run_program("popcore", "build", ko.corpus, "-o", model), ko.build_kenlm, 3
    )
    note = f"{seconds:.1f} against {peer_seconds:.1f} s"
    check_result(
        "popcore build, x lmplz + build_binary",
        peer_seconds / seconds,
        floor=1.5,
        target=2,
        note=note,
    )

    size = model.stat().st_size
    note = f"{size / 1e6:.0f} against {peer_size / 1e6:.0f} MB"
    check_result(
        "  times smaller than KenLM's file", peer_size / size, floor=1, target=1, note=note
    )


def test_full_wikipedia_build(
    time_interleaved, check_result, run_program, work_directory, ko, wikipedia
):
    command = "popcore", "build", "--memory", "2G", "-o", work_directory / "full.pop"
    subset, peaks = ko.corpus, []
    full_seconds, subset_seconds = time_interleaved(
        lambda: peaks.append(
            measure_peak_megabytes(run_program, work_directory, *command, wikipedia)
        ),
        lambda: run_program(*command, subset),
        3,
    )
    check_result(
        "all of Wikipedia with --memory 2G: peak MB", max(peaks), ceiling=2000, target=2000
    )
    note = f"{full_seconds:.1f} against {subset_seconds:.1f} s"
    check_result(
        "  its time, x that of an eighth",
        full_seconds / subset_seconds,
        ceiling=12,
        target=10,
        note=note,
    )
