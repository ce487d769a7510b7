"""Puts rows back in order, for brokers that redeliver old messages after newer ones, as NATS does."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.core.times import SECOND
from monitor.live.feeds.feed import Feed, Message, Samples

PREFIX = "held/"
HOLE_PERIODS = 1.5
MAX_ROWS = 200_000  # With more than these waiting, none waits.
LONGEST_TICK = SECOND  # Time in which the daemon was down is no time for a message to arrive in.


class Row(NamedTuple):
    time: int
    since: int
    label: str
    values: bytes


class Resequenced:
    """A feed whose rows wait while an earlier one may be missing, for `patience` at most.

    `latest` gives the time of an asset's newest row in the engine. A row that follows it at once never waits.
    """

    def __init__(self, feed: Feed, period: int, patience: int, latest: Callable[[str], int | None]) -> None:
        self._feed, self._patience, self._latest = feed, patience, latest
        self._step = round(HOLE_PERIODS * period)
        self._held: dict[str, list[Row]] = {}  # heaps
        self._changed: set[str] = set()
        self._clock = self._now = 0
        self.subscriptions = feed.subscriptions

    def matches(self, topic: str) -> bool:
        return self._feed.matches(topic)

    def notices(self) -> list[str]:
        return self._feed.notices()

    def take(self, messages: list[Message], now: int) -> Samples:
        samples = self._feed.take(messages, now)
        self._clock += min(max(now - self._now, 0), LONGEST_TICK)
        self._now = now
        newest: dict[str, int | None] = {}
        passed = []
        for index, (asset, time) in enumerate(zip(samples.assets, samples.times.tolist(), strict=True)):
            last = newest[asset] if asset in newest else self._latest(asset)
            if asset in self._held or last is None or time > last + self._step:
                row = Row(
                    time, self._clock, samples.labels[index], samples.values[index].astype(float).tobytes()
                )
                heapq.heappush(self._held.setdefault(asset, []), row)
                self._changed.add(asset)
                newest[asset] = last
            else:
                passed.append(index)
                newest[asset] = max(time, last)
        if not self._held:
            return samples
        # After a change of model, rows with other channels are of no use.
        width = samples.values.shape[1]
        due = [(asset, row) for asset, row in self._release(newest) if len(row.values) == 8 * width]
        values = np.frombuffer(b"".join(row.values for _, row in due)).reshape(-1, width)
        return replace(
            samples,
            assets=[samples.assets[index] for index in passed] + [asset for asset, _ in due],
            times=np.concatenate((samples.times[passed], np.array([row.time for _, row in due], np.int64))),
            values=np.concatenate((samples.values[passed], values)),
            labels=[samples.labels[index] for index in passed] + [row.label for _, row in due],
        )

    def _release(self, newest: dict[str, int | None]) -> Iterator[tuple[str, Row]]:
        crowded = sum(map(len, self._held.values())) > MAX_ROWS
        overdue = self._clock - (0 if crowded else self._patience)
        for asset in [
            asset for asset, rows in self._held.items() if asset in newest or rows[0].since <= overdue
        ]:
            rows, last = self._held[asset], newest.get(asset)
            while rows and (
                rows[0].since <= overdue or (last is not None and rows[0].time <= last + self._step)
            ):
                row = heapq.heappop(rows)
                last = row.time if last is None else max(row.time, last)
                self._changed.add(asset)
                yield asset, row
            if not rows:
                del self._held[asset]

    def changes(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed, set()
        return self._feed.changes() | {
            PREFIX + asset: msgspec.msgpack.encode(self._held[asset]) if asset in self._held else None
            for asset in changed
        }

    def restore(self, entries: dict[str, bytes]) -> None:
        """Rows that were waiting start to wait anew."""
        self._feed.restore({key: entry for key, entry in entries.items() if not key.startswith(PREFIX)})
        for key, entry in entries.items():
            if key.startswith(PREFIX):
                rows = msgspec.msgpack.decode(entry, type=list[Row])
                self._held[key.removeprefix(PREFIX)] = sorted(row._replace(since=self._clock) for row in rows)

    def forget(self, asset: str) -> None:
        self._feed.forget(asset)
        if self._held.pop(asset, None):
            self._changed.add(asset)
