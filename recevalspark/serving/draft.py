"""Team-draft interleaving."""

from collections.abc import Hashable, Iterable, Mapping
from hashlib import sha256
from itertools import count

from recevalspark.errors import InputError


def team_draft[Item: Hashable](
    lists: Mapping[str, Iterable[Item]], key: str | int, length: int | None = None
) -> list[tuple[Item, str | None]]:
    """Blend ranked lists into one of (item, team). The same key always gives the same blend.

    In each round the teams, in an order hashed from the key, each pick their best item that is
    left. A slot has no team where a click could favour one unfairly: in a prefix that all lists
    share, and in a round that some list is too short to finish.
    """
    if len(lists) < 2:
        raise InputError("team_draft needs two or more lists.")
    if length is not None and length < 0:
        raise InputError(f"length must be 0 or more, not {length}.")
    rankings = {team: list(items) for team, items in lists.items()}
    blend: dict[Item, str | None] = {}
    for items in zip(*rankings.values(), strict=False):
        if len(set(items)) > 1:
            break
        blend[items[0]] = None

    queues = {team: iter(items) for team, items in rankings.items()}
    for round_ in count():
        picks = []
        for team in sorted(
            queues, key=lambda team: sha256(f"{key}:{round_}:{team}".encode()).digest()
        ):
            for item in queues[team]:
                if item not in blend:
                    blend[item] = team
                    picks.append(item)
                    break
        if len(picks) < len(queues):
            blend.update(dict.fromkeys(picks))
        if not picks or (length is not None and len(blend) >= length):
            break
    return list(blend.items())[:length]
