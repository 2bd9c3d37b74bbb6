"""Keeps credentials in reader options and URIs out of messages and tables."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "***"

_SECRET_KEY = re.compile(
    r"secret|pass|pwd|token|key(?!space)|credential|auth|sas|signature|jaas|cookie", re.I
)
_IN_TEXT = (
    re.compile(r"://[^/\s:@]*:(\S+)@"),
    re.compile(r"https?://([^/\s:@]+)@"),
    re.compile(
        r"(?:(?:^|[?&;\s])[\w.-]*(?:secret|token|key|sig|signature|credential)"
        r"|password|passwd|pwd|private_key\w*)="
        r"""(\{.*?\}|'.*?'|".*?"|[^&;\s]+)""",
        re.I,
    ),
    re.compile(r"jdbc:oracle:\w+:[^/\s]+/(\S+)@"),
)


def secrets_of(value: Any, in_options: bool = False) -> set[str]:
    """Every credential in a config's table."""
    if isinstance(value, str):
        return {*pattern.findall(value) for pattern in _IN_TEXT}
    if not isinstance(value, Mapping):
        return set()
    found = {str(inner) for key, inner in value.items() if in_options and _is_secret(key, inner)}
    for key, inner in value.items():
        if in_options or key in ("path", "output") or isinstance(inner, Mapping):
            found |= secrets_of(inner, in_options or key == "options")
    return found


def _is_secret(key: str, value: object) -> bool:
    return bool(_SECRET_KEY.search(key)) and not isinstance(value, bool) and value != ""


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        # A short one would also match inside innocent words.
        edge = "" if len(secret) > 7 else r"\w"
        pattern = rf"(?<!{edge}){re.escape(secret)}(?!{edge})" if edge else re.escape(secret)
        text = re.sub(pattern, HIDDEN, text)
    return text


def scrubbed(value: Any, secrets: set[str]) -> Any:
    if isinstance(value, Mapping):
        return {key: scrubbed(inner, secrets) for key, inner in value.items()}
    if isinstance(value, str):
        return scrub(value, secrets)
    return HIDDEN if str(value) in secrets else value
