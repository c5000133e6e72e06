"""Means by system, and paired t-tests between systems."""

from itertools import combinations

import numpy as np
import pandas as pd

from popcore.errors import LimitError
from popcore.study.correlation import compute_p_value

MAX_SYSTEMS = 100


def compute_system_means(measures: pd.DataFrame, systems: pd.Series) -> pd.DataFrame:
    """Return n and the mean, with a row per system and column of `measures`."""
    if systems.nunique() > MAX_SYSTEMS:
        raise LimitError(
            f"{systems.nunique():,} systems are over the limit of {MAX_SYSTEMS} systems; "
            "check the --system column"
        )
    groups = measures.groupby(systems.to_numpy(), sort=False)
    table = pd.DataFrame({"n": groups.count().stack(), "mean": groups.mean().stack()})
    return table.reset_index(names=["system", "measure"])


def run_paired_tests(
    measures: pd.DataFrame, systems: pd.Series, item_ids: pd.Series
) -> pd.DataFrame:
    """Run a paired t-test per measure and pair of systems, over their common `item_ids`."""
    item_codes = pd.Series(pd.factorize(item_ids)[0], measures.index)
    by_system = {
        name: rows.groupby(item_codes[rows.index].to_numpy()).mean()
        for name, rows in measures.groupby(systems.to_numpy(), sort=False)
    }
    tables = [pd.DataFrame(columns=["a", "b", "measure", "n", "difference", "t", "p"])]
    for a, b in combinations(by_system, 2):
        differences = by_system[a] - by_system[b]
        n, mean = differences.count(), differences.mean()
        # t is undefined for a constant non-zero difference, and 0 for identical values.
        standard_error = differences.sem().where(differences.std() > 1e-9 * mean.abs())
        t = (mean / standard_error).mask((differences.abs().max() == 0) & (n > 1), 0)
        table = {"a": a, "b": b, "measure": differences.columns, "n": n, "difference": mean}
        tables.append(pd.DataFrame(table | {"t": t, "p": compute_p_value(t, np.maximum(n - 1, 1))}))
    return pd.concat(tables[1:] or tables, ignore_index=True)
