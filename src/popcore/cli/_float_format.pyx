"""TSV formatting of floats. Python's formatting would take a fifth of `popcore score`'s time."""

from popcore.core.common.buffer cimport ByteBuffer
from popcore.rerank.float_writer cimport MAX_FLOAT_WIDTH, write_float


def format_table(
    const double[:, ::1] columns not None, const unsigned char[::1] is_integer not None
):
    """Return TSV lines. `columns[i]` has 0 decimals if `is_integer[i]`, and otherwise 6."""
    if len(is_integer) != len(columns):
        raise ValueError(f"is_integer must have {len(columns)} elements, got {len(is_integer)}")
    cdef ByteBuffer text = ByteBuffer()
    cdef char* end
    cdef Py_ssize_t row, column
    with nogil:
        for row in range(columns.shape[1]):
            for column in range(columns.shape[0]):
                end = <char*>text.reserve(MAX_FLOAT_WIDTH)
                end = write_float(end, columns[column, row], 0 if is_integer[column] else 6)
                end[0] = c"\t" if column + 1 < columns.shape[0] else c"\n"
                text.size = end + 1 - text.data
    return text.data[:text.size].decode("ascii") if text.size else ""
