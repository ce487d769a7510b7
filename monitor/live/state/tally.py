"""Running totals. They are kept by feed, so that a partition takes its own along to another worker."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
import numpy as np

from monitor.core.decisions import Decisions
from monitor.core.rates import Rates, ratio
from monitor.live.state.store import Store


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    rates: Rates = field(default_factory=Rates)

    @property
    def counters(self) -> list[Counter[str]]:
        return [self.counts, self.rejected, self.rates.rows, self.rates.alarmed, self.rates.named]

    @property
    def labelled_share(self) -> float | None:
        return ratio(self.rates.rows.total(), self.counts["samples"])

    def count(self, decided: Decisions, before: np.ndarray, period: int) -> None:
        """`before` is the latest time of each row's asset before this batch, or 0 for a new asset."""
        same_asset = decided.slots[1:] == decided.slots[:-1]
        before[1:][same_asset] = decided.times[:-1][same_asset]
        steps = np.rint((decided.times - before)[before != 0] / period)
        self.counts["missed"] += int(np.maximum(steps - 1, 0).sum())
        self.counts["gaps"] += int(decided.gap.sum())
        self.counts["raised"] += sum(event.type == "raised" for event in decided.events)
        self.rejected["duplicate"] += decided.duplicates
        self.rejected["late"] += decided.late

    def add(self, counters: Iterable[dict[str, int]]) -> "Tally":
        for mine, theirs in zip(self.counters, counters, strict=True):
            mine.update(theirs)
        return self


class Tallies(dict[str, Tally]):
    """A model's tallies, by topic."""

    def __init__(self, store: Store, model: str) -> None:
        self.store, self.model = store, model
        for topic, stored in store.run("SELECT topic, tally FROM tallies WHERE model = ?", model):
            self[topic].add(msgspec.json.decode(stored))

    def __missing__(self, topic: str) -> Tally:
        return self.setdefault(topic, Tally())

    def save(self) -> None:
        rows = [(self.model, topic, msgspec.json.encode(tally.counters)) for topic, tally in self.items()]
        self.store.db.executemany("REPLACE INTO tallies VALUES (?, ?, ?)", rows)

    def total(self) -> Tally:
        total = Tally()
        for tally in self.values():
            total.add(tally.counters)
        return total
