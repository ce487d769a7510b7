"""Running totals. They are kept by feed, so that a partition takes its own along to another worker."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from monitor.core.rates import Rates, ratio
from monitor.live.store import Store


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
