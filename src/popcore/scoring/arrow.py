"""Recognition of pandas, Polars and Arrow columns, whose texts may be null."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from popcore.scoring._arrow import StringChunk


def _is_pandas_object(texts: Any) -> bool:
    return type(texts).__module__.partition(".")[0] == "pandas"


def _is_arrow_column(column: Any) -> bool:
    is_exportable = hasattr(column, "__arrow_c_array__") or hasattr(column, "__arrow_c_stream__")
    return is_exportable and not hasattr(column, "columns")


def convert_column_to_list(texts: Any) -> list[Any] | None:
    """Return the items of a column, with `None` for each null; `None` if `texts` is no column."""
    if _is_pandas_object(texts) and hasattr(texts, "isna") and hasattr(texts, "tolist"):
        pairs = zip(texts.tolist(), texts.isna().tolist(), strict=True)
        return [None if is_null else item for item, is_null in pairs]
    convert = getattr(texts, "to_pylist", None) or getattr(texts, "to_list", None)
    return convert() if convert and _is_arrow_column(texts) else None


def import_string_column(texts: Any) -> "list[StringChunk] | None":
    """Return the chunks of `texts` without a copy, or `None` if it is no Arrow string column."""
    column = texts
    if _is_pandas_object(texts):
        # pandas exports every Series, but converts one that is not backed by Arrow.
        if getattr(getattr(texts, "dtype", None), "storage", None) != "pyarrow":
            return None
        column = getattr(texts, "array", texts).__arrow_array__()
    if not _is_arrow_column(column):
        return None
    from popcore.scoring._arrow import import_array, import_stream

    if hasattr(column, "__arrow_c_array__"):
        return import_array(*column.__arrow_c_array__())
    return import_stream(column.__arrow_c_stream__())
