"""Numbers and times, cast on purpose: a value that cannot be read is never a silent null."""

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError
from recevalspark.frames import col, quote
from recevalspark.sources.days import Calendar
from recevalspark.sources.ids import Complaint, as_id
from recevalspark.sources.spec import unquoted

_MICROS_IN = {"seconds": 1e6, "millis": 1e3, "micros": 1.0, "nanos": 1e-3}
_YEAR_1971, _YEAR_3000 = 3.2e13, 3.2e16
_MISSING = ("", "NULL", "null", "NaN", "nan", "NA", "N/A", "#N/A", "\\N", "NaT")
_ISO_DAY = r"^\d{4}-\d\d?-\d\d?"
_ENDS_WITH_ZONE = r":[\d.]+ ?(Z|[+-]\d\d(:?\d\d)?|[A-Za-z][A-Za-z_/]+)$"


def _try_cast(name: str, kind: str) -> Column:
    return F.expr(f"try_cast({quote(name)} AS {kind})")


def _or_complain(parsed: Column, text: Column, complaint: Column) -> Column:
    return F.coalesce(parsed, F.when(~text.isin(*_MISSING), complaint))


def text_id(text: Column, complain: Complaint) -> Column:
    """An id from a text file, where pandas writes 17850.0 and Spark writes 1.785E7."""
    from_double = as_id(text.cast("double"), T.DoubleType(), complain)
    rounded = "a spreadsheet may have rounded this id. Export the column as text."
    garbled = 'the file is not UTF-8. Name its encoding, as in options.encoding = "iso-8859-1".'
    return (
        F.when(text.isin(*_MISSING), None)
        .when(text.contains("\ufffd"), complain(text, garbled))
        .when(~text.contains(".") & ~text.contains("+"), text)
        .when(text.rlike(r"^\d([.,]\d+)?[eE]\+\d+$"), complain(text, rounded))
        .when(text.rlike(r"^\d\.\d+E([7-9]|\d\d)$"), from_double.cast("string"))
        .otherwise(F.regexp_replace(text, r"^(-?\d+)\.0+$", "$1"))
    )


def number(name: str, kind: T.DataType, complain: Complaint) -> Column:
    """A double. True and false are 1 and 0."""
    value = col(name)
    if isinstance(kind, T.NumericType | T.BooleanType | T.NullType):
        return value.cast("double")
    if not isinstance(kind, T.StringType):
        raise InputError(f"{name} must be a number, not {kind.simpleString()}.")
    flag = F.when(F.lower(value) == "true", 1.0).when(F.lower(value) == "false", 0.0)
    problem = (
        "not a number. Correct it, leave the row out with `where`, or convert it under `columns` "
        "(a decimal comma needs \"replace(COLUMN, ',', '.')\")."
    )
    return _or_complain(
        F.coalesce(flag, _try_cast(name, "double")), value, complain(value, problem)
    )


def instant(
    name: str,
    kind: T.DataType,
    time_format: str | None,
    calendar: Calendar,
    complain: Complaint,
) -> Column:
    """A timestamp. A time that carries no zone is in the calendar's."""
    value = col(name)
    if isinstance(kind, T.TimestampType):
        return value
    if isinstance(kind, T.TimestampNTZType):
        return _rezoned(value.cast("timestamp"), calendar)
    if isinstance(kind, T.DateType):
        return _day_start(value, calendar)
    if time_format in _MICROS_IN:
        return _from_epoch(name, kind, time_format, complain)
    if time_format is None and not isinstance(kind, T.StringType):
        raise InputError(
            f"{name} holds {kind.simpleString()} values, so say what they count: set time_format "
            'to "seconds", "millis", "micros", "nanos", or a pattern such as "yyyyMMdd".'
        )
    text = value.cast("string")
    parsed = (
        _from_pattern(text, time_format, calendar) if time_format else _from_iso(text, calendar)
    )
    problem = (
        f"not a time in the format {time_format or 'YYYY-MM-DD hh:mm:ss'}. Set time_format to "
        '"seconds", "millis", "micros", or a pattern such as "dd/MM/yyyy HH:mm".'
    )
    return _or_complain(parsed, text, complain(text, problem))


def day_or_null(name: str, kind: T.DataType, pattern: str | None, calendar: Calendar) -> Column:
    """A date from a date, a time, ISO text, yyyyMMdd or a pattern; null where it is none."""
    value = col(name)
    if isinstance(kind, T.TimestampType):
        return Calendar(calendar.timezone).day_of(value)
    if isinstance(kind, T.DateType | T.TimestampNTZType):
        return value.cast("date")
    text = value.cast("string")
    iso = F.regexp_replace(text, r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3")
    spellings = [F.when(iso.rlike(_ISO_DAY), F.try_to_timestamp(F.substring(iso, 1, 10)))]
    if pattern and pattern not in _MICROS_IN:
        spellings.insert(0, F.try_to_timestamp(text, F.lit(pattern)))
    parsed = F.coalesce(*spellings).cast("date")
    if pattern and not pattern.startswith(("yyyy-MM-dd", "yyyyMMdd", *_MICROS_IN)):
        return parsed
    # The two usual spellings come on every row of a snapshot, and need no parser.
    if isinstance(kind, T.IntegralType):
        year, month, day = (
            F.floor(value / 10_000).cast("int"),
            F.floor(value / 100) % 100,
            value % 100,
        )
        is_plain = year.between(1000, 9999) & month.between(1, 12) & day.between(1, 31)
        rolled = F.date_add(F.make_date(year, month.cast("int"), F.lit(1)), day.cast("int") - 1)
        return F.when(is_plain & ((day <= 28) | (F.dayofmonth(rolled) == day)), rolled)
    if isinstance(kind, T.StringType):
        return F.coalesce(F.when(F.octet_length(text) == 10, _try_cast(name, "date")), parsed)
    return parsed


def day(
    name: str, kind: T.DataType, pattern: str | None, calendar: Calendar, complain: Complaint
) -> Column:
    parsed, text = day_or_null(name, kind, pattern, calendar), col(name).cast("string")
    if isinstance(kind, T.DateType | T.TimestampType | T.TimestampNTZType):
        return parsed
    problem = 'not a day. Write YYYY-MM-DD, or set time_format to a pattern such as "dd/MM/yyyy".'
    return _or_complain(parsed, text, complain(text, problem))


def _rezoned(parsed: Column, calendar: Calendar) -> Column:
    """Spark reads a zoneless time in the session's zone. Move it to the calendar's."""
    session = F.current_timezone()
    moved = F.to_utc_timestamp(F.from_utc_timestamp(parsed, session), calendar.timezone)
    return F.when(session == calendar.timezone, parsed).otherwise(moved)


def _day_start(day: Column, calendar: Calendar) -> Column:
    """A bare date belongs to its own day, also where days start after midnight."""
    start = day.cast("date").cast("timestamp_ntz") + F.lit(calendar.offset)
    return _rezoned(start.cast("timestamp"), calendar)


def _from_iso(text: Column, calendar: Calendar) -> Column:
    def zoned(parsed: Column) -> Column:
        # Spark drops this test where both of its branches are the same.
        return F.when(text.rlike(_ENDS_WITH_ZONE), parsed).otherwise(_rezoned(parsed, calendar))

    is_usual = (F.instr(text, "-") == 5) & (F.substring(text, 17, 1) == ":")
    # Spark takes a zone only after seconds, and would read "12:30" as a time of today.
    with_seconds = F.regexp_replace(text, r"([T ]\d\d:\d\d)(Z|[+-][\d:]+)$", "$1:00$2")
    return (
        F.when(is_usual, zoned(F.try_to_timestamp(text)))
        .when(~text.rlike(_ISO_DAY), None)
        .when(F.length(text) <= 10, _day_start(F.try_to_timestamp(text), calendar))
        .otherwise(zoned(F.try_to_timestamp(with_seconds)))
    )


def _from_pattern(text: Column, pattern: str, calendar: Calendar) -> Column:
    parsed = F.try_to_timestamp(text, F.lit(pattern))
    letters = set(unquoted(pattern))
    if letters & set("VzOXxZ"):
        return parsed
    return _rezoned(parsed, calendar) if letters & set("HhKk") else _day_start(parsed, calendar)


def _from_epoch(name: str, kind: T.DataType, unit: str, complain: Complaint) -> Column:
    def as_time(value: Column, _: str | Column) -> Column:
        return complain(value, f"not a number of {unit}. Correct it, or change time_format.")

    count = F.nanvl(number(name, kind, as_time), F.lit(None))
    micros = count * _MICROS_IN[unit]
    likely = F.lit("seconds")
    for other in list(_MICROS_IN)[1:]:
        likely = F.when(count * _MICROS_IN[other] >= _YEAR_1971, other).otherwise(likely)
    # Small counts of seconds are fine: toy logs and some public sets start at 0.
    lowest = 0 if unit == "seconds" else _YEAR_1971
    problem = f"not a plausible time in {unit}. Correct it, or set time_format = "
    complaint = complain(col(name), F.concat(F.lit(f'{problem}"'), likely, F.lit('".')))
    return F.timestamp_micros(
        F.when((micros < lowest) | (micros >= _YEAR_3000), complaint).otherwise(micros.cast("long"))
    )
