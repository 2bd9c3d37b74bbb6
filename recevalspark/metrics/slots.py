"""A semi-join of fixed size, to drop most unwanted rows before they are shuffled or sorted."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.frames import quoted, types

_WORDS = 1 << 15


def probably_among(rows: DataFrame, wanted: DataFrame, keys: list[str]) -> DataFrame:
    """Every row whose keys are wanted, and the few others that share a hash slot with one.

    The broadcast is a bitmap of two million slots, however many users there are.
    """
    keys = [key for key in keys if _hash_alike(*(types(f)[key.lower()] for f in (rows, wanted)))]
    if not keys:
        return rows
    slot = f"xxhash64({', '.join(quoted(keys))})"
    word, bit = f"shiftright({slot}, 6) & {_WORDS - 1}", f"shiftleft(1L, int({slot} & 63))"
    # Spark reuses a shuffle of `wanted` only if no column of it is pruned here.
    keeps_columns = f"count({', '.join(quoted(wanted.columns))}) >= 0"
    bits = F.expr(f"if({keeps_columns}, bit_or({bit}), 0) AS _bits")
    bitmap = wanted.groupBy(F.expr(f"{word} AS _word")).agg(bits)
    is_taken = F.expr(f"({word}) = _word AND ({bit} & _bits) != 0")
    return rows.join(F.broadcast(bitmap), is_taken, "left_semi")


def _hash_alike(left: T.DataType, right: T.DataType) -> bool:
    """A join matches an int with a bigint, and under a collation "a" with "A". Hashes do not."""
    return left == right and (left == T.StringType() or not isinstance(left, T.StringType))
