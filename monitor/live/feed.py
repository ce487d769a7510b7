"""What the daemon asks of a feed: MQTT messages in, rows for the engine out."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np


class Message(NamedTuple):
    topic: str
    payload: bytes
    arrived: int  # by the daemon's clock
    retained: bool = False


class Rejection(NamedTuple):
    reason: str  # one of a small fixed set, since it becomes a metric's label
    topic: str
    detail: str


@dataclass
class Samples:
    """Rows with the model's channels, in order of arrival."""

    assets: list[str]
    times: np.ndarray
    values: np.ndarray
    labels: list[str]
    rejections: list[Rejection] = field(default_factory=list)
    replies: list[tuple[str, bytes]] = field(default_factory=list)  # topics and payloads to publish


class Feed(Protocol):
    """One topic pattern in one format. It has no socket, and time is an argument."""

    subscriptions: list[str]

    def matches(self, topic: str) -> bool: ...

    def take(self, messages: list[Message], now: int) -> Samples:
        """Never raises on a bad message. Also called with none, so that rows that waited can fall due."""

    def changes(self) -> dict[str, bytes | None]:
        """The entries of its state that changed since the last call, to be stored. None deletes one."""

    def restore(self, entries: dict[str, bytes]) -> None: ...

    def forget(self, asset: str) -> None: ...
