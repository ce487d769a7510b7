"""Labels: those that samples carry, and those given later for a period."""

from typing import Annotated

import msgspec
import numpy as np

from monitor.core import spelling
from monitor.core.errors import InputError
from monitor.core.run import NORMAL
from monitor.live.feeds.feed import BadMessage
from monitor.live.feeds.stamps import instant
from monitor.live.state.history import History, Period

MAX_LABELS = 500  # Each becomes a series of metrics. Those beyond are one fault.
OTHER = "other"
MAX_EXPECTED_ASSETS = 20_000
MAX_EXPECTED_PERIODS = 100

Text = Annotated[str, msgspec.Meta(max_length=200)]
Note = Annotated[str, msgspec.Meta(max_length=2000)]


class LabelRequest(msgspec.Struct, forbid_unknown_fields=True):
    """This asset had this fault, or was normal, from then to then. An empty label withdraws one."""

    start: str | int | float
    end: str | int | float
    label: Text
    asset: Text = ""
    model: Text | None = None
    note: Note = ""

    @property
    def period(self) -> Period:
        try:
            start, end = instant(self.start), instant(self.end)
        except BadMessage as error:
            raise InputError(error.detail) from error
        if end < start:
            raise InputError("the period ends before it starts")
        return Period(start, end, spelling.label(self.label))


class Labels(dict[str, int]):
    """One model's labels with their codes, and the labelled periods that its assets have yet to pass."""

    def __init__(self, history: History, model: str) -> None:
        self.history, self.key = history, f"labels of {model}"
        names, self.expected = history.store.get(
            self.key, tuple[list[str], dict[str, list[Period]]], ([], {})
        )
        super().__init__({name: history.code(name) for name in ("", NORMAL, *names)})

    def __missing__(self, label: str) -> int:
        label = label if len(self) < MAX_LABELS else OTHER
        return self.setdefault(label, self.history.code(label))

    def codes(self, labels: list[str]) -> np.ndarray:
        return np.fromiter(map(self.__getitem__, labels), np.uint32, len(labels))

    def expect(self, asset: str, period: Period) -> None:
        self.expected[asset] = [*self.expected.pop(asset, []), period][-MAX_EXPECTED_PERIODS:]
        if len(self.expected) > MAX_EXPECTED_ASSETS:
            del self.expected[next(iter(self.expected))]

    def apply(self, rows: np.ndarray, slots: np.ndarray, asset_at: dict[int, str]) -> None:
        """Label new rows, which are sorted by slot."""
        for slot in np.unique(slots).tolist() if self.expected else ():
            if periods := self.expected.get(asset_at[slot]):
                mine = rows[slice(*slots.searchsorted([slot, slot + 1]))]
                for period in periods:
                    mine["label"][period.covers(mine["time"])] = self[period.label]
                periods[:] = [period for period in periods if period.end > mine["time"][-1]]
                if not periods:
                    del self.expected[asset_at[slot]]

    def save(self) -> None:
        self.history.store.put(self.key, (list(self), self.expected))
