"""Markup removal in the wikiextractor reader takes linear time on malformed input."""

import time
import timeit

import pytest

from popcore.formats.corpus.wikiextractor import strip_markup

SMALL_REPEAT_COUNT = 500
SIZE_RATIO = 32
# Linear matching gives a time ratio near SIZE_RATIO, and quadratic matching near its square.
MAX_TIME_RATIO = 6 * SIZE_RATIO


def measure_cpu_time(text, call_count):
    """Return the CPU seconds per `strip_markup` call, as the minimum of three measurements."""
    timer = timeit.Timer(lambda: strip_markup(text), timer=time.thread_time)
    return min(timer.repeat(repeat=3, number=call_count)) / call_count


@pytest.mark.parametrize("fragment", ["<ref>", "<a b=", "<a b=c ", "[[", "[[a:", "[[a|", "_", "&"])
def test_unclosed_markup_takes_linear_time(fragment):
    small_text = "밥 " + fragment * SMALL_REPEAT_COUNT
    large_text = "밥 " + fragment * SMALL_REPEAT_COUNT * SIZE_RATIO
    assert strip_markup(large_text).startswith("밥 ")
    small_time = measure_cpu_time(small_text, call_count=SIZE_RATIO)
    assert measure_cpu_time(large_text, call_count=1) < MAX_TIME_RATIO * small_time
