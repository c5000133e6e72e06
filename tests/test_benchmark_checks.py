"""Tests that the benchmarks fail on a regression, and in CI on missing data."""

import math
import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

BENCHES = Path(__file__).parents[1] / "benches"
BenchmarkResult = runpy.run_path(BENCHES / "thresholds.py")["BenchmarkResult"]


@pytest.mark.parametrize(
    ("value", "thresholds", "is_regression", "status"),
    [
        (2, {"floor": 1, "target": 2}, False, "met"),
        (1, {"floor": 1, "target": 2}, False, "missed"),
        (-1, {"floor": 0, "target": 2}, True, "missed"),
        (3, {"floor": 4, "target": 2}, True, "met"),
        (2, {"ceiling": 3, "target": 2}, False, "met"),
        (3, {"ceiling": 3, "target": 2}, False, "missed"),
        (1, {"ceiling": 0, "target": 0}, True, "missed"),
        (math.nan, {"floor": 1, "target": 2}, True, "missed"),
    ],
)
def test_regression_is_independent_of_target(value, thresholds, is_regression, status):
    result = BenchmarkResult("speedup", value, **thresholds)
    assert result.is_regression == is_regression
    assert str(result).endswith(status)


@pytest.mark.parametrize(("ci", "exit_status"), [("true", 1), ("", 0)])
def test_missing_data_fails_accuracy_benchmarks_only_in_ci(tmp_path, ci, exit_status):
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", "-rs", "--tb=line", BENCHES / "test_accuracy.py"],
        env=os.environ
        | {"CI": ci, "POPCORE_DATA": str(tmp_path / "missing"), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert result.returncode == exit_status, result.stdout
    assert "set POPCORE_DATA" in result.stdout
