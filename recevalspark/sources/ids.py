"""Ids match as text: 7 is "7" and is not "007". Integers stay integers where both sides are."""

from collections.abc import Callable, Iterable

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError
from recevalspark.frames import col, is_whole, refuse, types

type Complaint = Callable[[Column, str | Column], Column]
"""Given a value and what is wrong with it, the column to use in its place."""

IDS = ("user_id", "item_id", "request_id")

_TEXT, _WHOLE = T.StringType(), T.LongType()


def rows_without(column: str) -> str:
    """The name under which `quality` counts the rows that lack this column's value."""
    return f"rows_without_{column.removesuffix('_id')}"


def complain_about(what: str) -> Complaint:
    return lambda value, problem: refuse(f"{what} holds '", value, "': ", problem)


def as_id(value: Column, kind: T.DataType, complain: Complaint) -> Column:
    """An integer or a text; null where the id is missing."""
    if isinstance(kind, T.IntegralType):
        return value
    if isinstance(kind, T.StringType):
        return F.when(value != "", value)
    if isinstance(kind, T.DecimalType) and kind.scale == 0:
        return value.cast(_WHOLE if kind.precision <= 18 else _TEXT)
    if isinstance(kind, T.FractionalType):
        bits = 24 if isinstance(kind, T.FloatType) else 53
        problem = (
            f"a floating-point id must be whole and below 2^{bits}, or digits may have been lost. "
            "Store ids as integers or text."
        )
        return (
            F.when(value.isNull() | F.isnan(value), None)
            .when((F.abs(value) < 2**bits) & is_whole(value), value.cast(_WHOLE))
            .otherwise(complain(value, problem))
        )
    if isinstance(kind, T.BinaryType):
        return F.lower(F.hex(value))
    if isinstance(kind, T.ArrayType | T.MapType | T.StructType):
        raise InputError(f"An id must be a number or text, not {kind.simpleString()}.")
    return value.cast(_TEXT)


def as_ids(values: Column, kind: T.DataType, complain: Complaint) -> Column:
    """An array of ids, from an array of ids or of structs that hold one."""
    if not isinstance(kind, T.ArrayType):
        raise InputError(f"The items column must be an array, not {kind.simpleString()}.")
    element = kind.elementType
    if isinstance(element, T.StructType):
        field = _id_field(element)
        values, element = values.getField(field.name), field.dataType
    if isinstance(element, T.IntegralType | T.StringType):
        return values
    return F.transform(values, lambda value: as_id(value, element, complain))


def _id_field(struct: T.StructType) -> T.StructField:
    named = [f for f in struct if f.name.lower() in ("item_id", "itemid", "item", "id")]
    fields = named or [f for f in struct if isinstance(f.dataType, T.IntegralType | T.StringType)]
    if len(fields) != 1:
        raise InputError(
            f"Cannot tell which of the fields {struct.names} of items is the id. "
            'Select it, as in items = "recommendations.sku".'
        )
    return fields[0]


def _id_columns(frame: DataFrame) -> dict[str, T.DataType]:
    """Beside an `item_id`, a column named `items` is the log's own and holds no list."""
    kinds = types(frame)
    names = ("user_id", "request_id", "item_id" if "item_id" in kinds else "items")
    return {name: kinds[name] for name in names if name in kinds}


def with_ids(frame: DataFrame, what: str) -> DataFrame:
    """The frame with whichever id columns it has made into ids."""
    readers = dict.fromkeys(IDS, as_id) | {"items": as_ids}
    changes = {
        name: readers[name](col(name), kind, complain_about(f"Column {name} of {what}"))
        for name, kind in _id_columns(frame).items()
        if not isinstance(kind, T.IntegralType)
    }
    return frame.withColumns(changes) if changes else frame


def aligner(frames: Iterable[DataFrame]) -> Callable[[DataFrame], DataFrame]:
    """A function that casts ids to the type on which all these frames can be joined."""
    seen: dict[str, set[T.DataType]] = {name: set() for name in IDS}
    for frame in frames:
        for name, kind in _id_columns(frame).items():
            if isinstance(kind, T.ArrayType):
                seen["item_id"].add(kind.elementType)
            elif name in seen:
                seen[name].add(kind)
    common: dict[str, T.DataType] = {
        name: _WHOLE if all(isinstance(kind, T.IntegralType) for kind in kinds) else _TEXT
        for name, kinds in seen.items()
        if len(kinds) > 1
    }
    if "item_id" in common:
        common["items"] = T.ArrayType(common["item_id"])

    def align(frame: DataFrame) -> DataFrame:
        casts = {
            name: col(name).cast(common[name]) for name in _id_columns(frame) if name in common
        }
        return frame.withColumns(casts) if casts else frame

    return align


def tie_keys(item: str, kind: T.DataType) -> list[str]:
    """Ascending sort keys in SQL: whole numbers by value, as numbers or text, then other text."""
    if not isinstance(kind, T.StringType):
        return [item]
    is_number = rf"{item} RLIKE r'\A-?[0-9]{{1,37}}\z'"
    return [f"cast(if({is_number}, {item}, repeat('9', 38)) AS decimal(38,0))", item]


def tie_order(rows: DataFrame) -> list[Column]:
    return [F.expr(key) for key in tie_keys("item_id", types(rows)["item_id"])]
