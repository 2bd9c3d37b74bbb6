"""Spark's complaints about the user's files and SQL, as short input errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from recevalspark.errors import InputError, RecevalError
from recevalspark.frames import refusals

_REMEDIES = {
    r"\S+ is not a Parquet file": 'Set format, such as "csv" or "json", or remove the file.',
    r"\[CANNOT_READ_FILE_FOOTER|\[FAILED_READ_FILE.CANNOT_READ_FILE_FOOTER": "Set format.",
    r"\[CAST_INVALID_INPUT\]": (
        "This came from an SQL expression in the config. Columns of CSV and JSON files are text: "
        "write cast(price AS double) > 0, or try_cast to skip such values."
    ),
    r"\[MALFORMED_RECORD_IN_PARSING|Malformed records are detected": (
        "JSON must hold one record a line; otherwise set options.multiLine = true."
    ),
    r"\[FAILED_READ_FILE.PARQUET_COLUMN|Parquet column cannot be converted": (
        "The files of one input must give a column one type."
    ),
    r"\[(INVALID_DATETIME_PATTERN|INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN)": (
        'time_format takes "seconds", "millis", "micros", "nanos", or a pattern such as '
        '"dd/MM/yyyy HH:mm".'
    ),
    r"\[DATA_SOURCE_NOT_FOUND\]": "Check format.",
    r"\[CONFLICTING_DIRECTORY_STRUCTURES\]|Conflicting directory structures": (
        "Point path at the root of one table."
    ),
    r"No FileSystem for scheme|Class \S+FileSystem not found": (
        "Check the URI, or give Spark that file system's connector."
    ),
    r"\[(DIVIDE_BY_ZERO|CANNOT_PARSE_TIMESTAMP|INVALID_ARRAY_INDEX)\]": (
        "Check the SQL expressions in the config."
    ),
    r"\[(FAILED_READ_FILE|INVALID_PARAMETER_VALUE.CHARSET|PARQUET_TYPE_ILLEGAL)": (
        "Check the file, format and options."
    ),
}


def first_line(text: str) -> str:
    return re.split(r"\n| SQLSTATE| Expected magic|; line \d", text.strip())[0][:400]


@contextmanager
def input_failures() -> Iterator[None]:
    try:
        with refusals():
            yield
    except RecevalError:
        raise
    except Exception as error:
        text = str(error)
        if "No space left on device" in text:
            raise RecevalError(
                "No space left on the output's disk or on Spark's own (spark.local.dir). Free some "
                "and run again."
            ) from None
        for pattern, remedy in _REMEDIES.items():
            if found := re.search(pattern, text):
                cause = first_line(text[found.start() :])
                file = re.search(r"while reading file (\S+?)\.?\s", text)
                place = f" (in {file[1]})" if file and file[1] not in cause else ""
                raise InputError(f"Cannot read the input{place}: {cause}\n{remedy}") from None
        raise
