"""Benchmark results, with their regression thresholds and targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BenchmarkResult:
    """A measured value.

    Attributes:
        label: What was measured.
        value: The measurement.
        floor: The minimum that is not a regression, for a value where higher is better.
        ceiling: The maximum that is not a regression, for a value where lower is better.
        target: The project's goal. A maximum if there is a `ceiling`, and otherwise a minimum.
        note: Text to print after the thresholds.
    """

    label: str
    value: float
    floor: float | None = None
    ceiling: float | None = None
    target: float | None = None
    note: str = ""

    @property
    def limit(self):
        return self.floor if self.ceiling is None else self.ceiling

    @property
    def is_regression(self):
        return self.limit is not None and not self.meets_threshold(self.limit)

    def meets_threshold(self, threshold):
        """Compare the value with `threshold`. NaN meets none."""
        return self.value >= threshold if self.ceiling is None else self.value <= threshold

    def __str__(self):
        limit = target = ""
        if self.limit is not None:
            limit_name = "floor" if self.ceiling is None else "ceiling"
            limit = f"{limit_name} {self.limit:g}{' FAILED' if self.is_regression else ''}"
        if self.target is not None:
            target = (
                f"target {self.target:g} {'met' if self.meets_threshold(self.target) else 'missed'}"
            )
        return f"{self.label:<62}{self.value:>8.2f}  {limit:<20}{target:<20}{self.note}".rstrip()
