"""What every payload format is."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from monitor.live.feeds.config import FeedConfig
from monitor.live.feeds.feed import BadMessage, Message


class Report(NamedTuple):
    """What a payload says of one moment, in its own words. A value of bad quality is None."""

    stamp: object  # None when it has no time
    tags: dict[str, Any]
    asset: str | None = None  # where the payload itself names one


Reports = Iterator[Report | BadMessage]  # A bad part of a message does not spoil the rest.


class Format:
    """Only `decode` is needed. The rest serves a protocol that has sessions."""

    def __init__(self, config: FeedConfig) -> None:
        self.config = config
        self.replies: list[tuple[str, bytes]] = []
        self.offline: list[str] = []

    def decode(self, message: Message, names: dict[str, str]) -> Reports:
        """`names` holds the topic's placeholders. May raise BadMessage or ValueError."""
        raise NotImplementedError

    def changes(self) -> dict[str, bytes | None]:
        return {}

    def restore(self, entries: dict[str, bytes]) -> None:
        pass

    def notices(self) -> list[str]:
        return []


def parse_json(payload: bytes) -> Any:
    try:
        return msgspec.json.decode(payload)
    except msgspec.DecodeError:
        return json.loads(payload)  # Slower, but takes the bare NaN that Python writes.


def objects(document: Any) -> list[dict[str, Any]]:
    """One object, or an array of them."""
    found = document if isinstance(document, list) else [document]
    if not all(isinstance(item, dict) for item in found):
        raise BadMessage("malformed", "expected a JSON object, or an array of objects")
    return found
