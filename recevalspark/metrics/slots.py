"""A semi-join of fixed size, to drop most unwanted rows before they are shuffled or sorted."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark.frames import quoted, types

_WORDS = 1 << 15


def probably_among(rows: DataFrame, wanted: DataFrame, keys: list[str]) -> DataFrame:
    """Every row whose keys are wanted, and the few others that share a hash slot with one.

    The broadcast is a bitmap of two million slots, however many users there are.
    """
    # A join matches an int with a bigint, or a date with text. Their hashes differ.
    keys = [key for key in keys if types(rows)[key.lower()] == types(wanted)[key.lower()]]
    slot = f"xxhash64({', '.join(quoted(keys))})"
    word, bit = f"shiftright({slot}, 6) & {_WORDS - 1}", f"shiftleft(1L, int({slot} & 63))"
    # Spark reuses a shuffle of `wanted` only if no column of it is pruned here.
    keeps_columns = f"count({', '.join(quoted(wanted.columns))}) >= 0"
    bits = F.expr(f"if({keeps_columns}, bit_or({bit}), 0) AS _bits")
    bitmap = wanted.groupBy(F.expr(f"{word} AS _word")).agg(bits)
    is_taken = F.expr(f"({word}) = _word AND ({bit} & _bits) != 0")
    return rows.join(F.broadcast(bitmap), is_taken, "left_semi")
