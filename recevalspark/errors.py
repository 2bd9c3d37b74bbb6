"""Failures that the user can mend, each with the exit code that the command gives it."""

from collections.abc import Iterable
from difflib import get_close_matches


class RecevalError(Exception):
    """A failure whose message names the cause and the remedy, so it needs no stack trace."""

    exit_code = 1


class InputError(RecevalError, ValueError):
    """The config, an argument or the data is wrong."""

    exit_code = 2


class MissingInput(InputError):
    """A path or table does not exist, or holds no data."""


class NotReady(RecevalError):
    """The data for a day has not all arrived. The same run may succeed later."""

    exit_code = 3


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else lists them."""
    words = list(known)
    if near := get_close_matches(word.lower(), words, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(words[:30]) or '(there are none)'}."
