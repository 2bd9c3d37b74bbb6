"""From a TOML file and `--set` overrides to a `Config`, or to a message of a few lines."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from recevalspark.config.root import Config
from recevalspark.config.secrets import scrub, secrets_of
from recevalspark.errors import InputError
from recevalspark.spec import Spec, UnknownKey

_SHOWN_ERRORS = 4


def load_config(path: str | Path, overrides: Iterable[str] = ()) -> Config:
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot open the config {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    table.setdefault("name", Path(path).stem)
    for override in overrides:
        _set(table, override)
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        lines = list(dict.fromkeys(_describe(each, table) for each in error.errors()))
        message = f"{path}: " + "\n".join(lines[:_SHOWN_ERRORS])
        raise InputError(scrub(message, secrets_of(table))) from None


def _set(table: dict[str, Any], override: str) -> None:
    """A value is read as TOML where it is TOML, and as text otherwise."""
    key, equals, text = override.partition("=")
    *sections, last = key.strip().split(".")
    if not equals or not last:
        raise InputError(f"--set takes KEY=VALUE, such as replay.train_days=7, not {key!r}.")
    for section in sections:
        table = table.setdefault(section, {})
        if not isinstance(table, dict):
            raise InputError(f"--set {key}: {section} is not a table.")
    try:
        table[last] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        table[last] = text


def _describe(error: Mapping[str, Any], table: Any) -> str:
    place = []
    for step in error["loc"]:
        # Pydantic's path also names the branches of unions, which the file does not have.
        if isinstance(table, list) or (isinstance(table, dict) and step in table):
            table = table[step] if isinstance(table, dict) or isinstance(step, int) else None
            place.append(str(step))
    cause = error.get("ctx", {}).get("error")
    if error["type"] == "missing":
        problem = f"{error['loc'][-1]} is missing"
    elif error["type"] == "union_tag_not_found":
        problem = 'kind is missing, such as kind = "popular" or "snapshots"'
    elif isinstance(cause, UnknownKey) and (homes := _homes(cause.key)):
        problem = f"unknown key {cause.key!r}. It belongs {homes}."
    else:
        problem = str(cause or error["msg"])
    return f"{'.'.join(place)}: {problem}" if place else problem


def _homes(key: str) -> str:
    if key in Config.model_fields:
        return "at the top of the file, above the first [section]"
    sections = [
        f"[{name}]"
        for name, field in Config.model_fields.items()
        for kind in (field.annotation, *get_args(field.annotation))
        if isinstance(kind, type) and issubclass(kind, Spec) and key in kind.model_fields
    ]
    return f"under {' or '.join(sections)}" if sections else ""
