"""Formatting of the feature values that annotation adds to n-best records."""

from popcore.rerank.float_writer cimport MAX_FLOAT_WIDTH, write_float


def format_feature_rows(tuple names not None, const double[:, ::1] columns not None):
    """Return, for each candidate, a dict from feature name to its value with 6 decimals."""
    if len(columns) != len(names):
        raise ValueError(f"columns must have {len(names)} features, got {len(columns)}")
    cdef char[MAX_FLOAT_WIDTH] text
    cdef Py_ssize_t row, column, length
    rows = []
    for row in range(columns.shape[1]):
        values = {}
        for column in range(columns.shape[0]):
            length = write_float(text, columns[column, row], 6) - &text[0]
            values[names[column]] = text[:length].decode("ascii")
        rows.append(values)
    return rows
