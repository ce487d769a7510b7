"""Stored decisions and readings, for the page, for late labels and for retraining.

They are kept in chunks: one asset's rows between two checkpoints. A chunk's id is its position, in bytes, in
all that its table was ever given, so keeping a table within its budget is one range deletion.
"""

import functools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.core.errors import InputError
from monitor.core.rates import Rates
from monitor.core.run import Run
from monitor.live.state.store import Store

# Names are stored as codes. The code 0 is no diagnosis, so no alarm, or no label.
DECISION = np.dtype([("time", "<i8"), ("score", "<f4"), ("diagnosis", "<u4"), ("label", "<u4")])
ROW_OVERHEAD = 100  # bytes, beside a chunk's own
FOREVER = 2**63 - 1


class Period(NamedTuple):
    start: int
    end: int  # included
    label: str

    def covers(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.start) & (times <= self.end)


@dataclass
class Chunk:
    model: str
    asset: str
    decisions: np.ndarray
    channels: int  # the code of their names
    values: np.ndarray | None  # Readings are larger than decisions, so they expire sooner.


class Ring:
    """Two tables of chunks, in which the new push out the old."""

    def __init__(self, store: Store, table: str) -> None:
        self.store, self.table = store, table

    def add(self, chunks: Iterable[Chunk], now: int) -> None:
        position, readings = self._head(self.table), self._head(f"{self.table}_readings")
        rows, cells = [], []
        for chunk in chunks:
            times, kept = chunk.decisions["time"], None
            if chunk.values is not None:
                readings = kept = readings + chunk.values.nbytes + ROW_OVERHEAD
                cells.append((readings, now, chunk.channels, chunk.values.data))
            position += chunk.decisions.nbytes + ROW_OVERHEAD + 2 * len(chunk.asset)
            span = int(times[0]), int(times[-1])
            rows.append((position, chunk.model, chunk.asset, *span, now, kept, chunk.decisions.tobytes()))
        self.store.db.executemany(f"INSERT INTO {self.table} VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self.store.db.executemany(f"INSERT INTO {self.table}_readings VALUES (?, ?, ?, ?)", cells)
        self.store.put(self.table, position)
        self.store.put(f"{self.table}_readings", readings)

    def find(
        self, model: str, asset: str, start: int = -FOREVER, end: int = FOREVER
    ) -> Iterator[tuple[int, int]]:
        """The last time and the id of an asset's chunks that reach into a period, latest stored first."""
        # The index leads with the table's section, so a checkpoint rewrites a few pages, not one an asset.
        oldest = self.store.one(f"SELECT min(id) FROM {self.table}") or 0
        for section in range(self._head(self.table) >> 21, (oldest >> 21) - 1, -1):
            query = f"""SELECT last, id FROM {self.table} WHERE id >> 21 = ? AND model = ? AND asset = ?
                AND last >= ? AND first <= ? ORDER BY id DESC"""
            yield from self.store.run(query, section, model, asset, start, end).fetchall()

    def read(self, condition: str, *values: object) -> Iterator[Chunk]:
        query = f"""SELECT model, asset, decisions, channels, cells FROM {self.table} AS chunk
            LEFT JOIN {self.table}_readings AS readings ON readings.id = chunk.readings WHERE {condition}"""
        for model, asset, stored, channels, cells in self.store.run(query, *values):
            decisions = np.frombuffer(stored, DECISION).copy()
            readings = None if cells is None else np.frombuffer(cells).reshape(len(decisions), -1)
            yield Chunk(model, asset, decisions, channels, readings)

    def get(self, number: int) -> Chunk:
        (chunk,) = self.read("chunk.id = ?", number)
        return chunk

    def remove(self, number: int) -> None:
        readings = self.store.one(f"DELETE FROM {self.table} WHERE id = ? RETURNING readings", number)
        self.store.run(f"DELETE FROM {self.table}_readings WHERE id = ?", readings)

    def prune(self, decision_bytes: float, reading_bytes: float, oldest: int) -> None:
        for table, budget in ((self.table, decision_bytes), (f"{self.table}_readings", reading_bytes)):
            young = self.store.one(f"SELECT id FROM {table} WHERE stored >= ? ORDER BY id LIMIT 1", oldest)
            keep = max(self._head(table) - int(budget), young or FOREVER)
            self.store.run(f"DELETE FROM {table} WHERE id < ?", keep)

    def _head(self, table: str) -> int:
        return self.store.get(table, int, 0)


class History:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.recent = Ring(store, "recent")
        self.reviewed = Ring(store, "reviewed")  # What someone took the trouble to label does not age.
        self.names: dict[int, str] = {0: "", **dict(store.run("SELECT code, name FROM names"))}

    def code(self, name: str) -> int:
        code = zlib.crc32(name.encode())
        if code not in self.names:
            self.store.run("INSERT INTO names VALUES (?, ?)", code, name)
            self.names[code] = name
        return code

    def count(self, rates: Rates, decisions: np.ndarray, sign: int = 1) -> None:
        pairs = decisions["label"].astype(np.uint64) << 32 | decisions["diagnosis"]
        for pair, count in Counter(pairs.tolist()).items():
            rates.add(self.names[pair >> 32], self.names[pair & 0xFFFFFFFF] or None, sign * count)

    def relabel(self, model: str, asset: str, period: Period, rates: Rates, now: int) -> int:
        """Give an asset's stored rows a label in place of any that they had. Returns their number."""
        rings, changed = (self.reviewed, self.recent), 0
        found = [(ring, n) for ring in rings for _, n in ring.find(model, asset, period.start, period.end)]
        for ring, number in found:
            chunk = ring.get(number)
            rows = period.covers(chunk.decisions["time"])
            self.count(rates, chunk.decisions[rows], -1)
            chunk.decisions["label"][rows] = self.code(period.label)
            self.count(rates, chunk.decisions[rows])
            changed += int(rows.sum())
            if ring is self.reviewed:
                self.store.run(
                    "UPDATE reviewed SET decisions = ? WHERE id = ?", chunk.decisions.tobytes(), number
                )
            else:
                ring.remove(number)
                self.reviewed.add([chunk], now)
        return changed

    def latest(self, model: str, asset: str, rows: int) -> list[Chunk]:
        """Chunks that hold at least an asset's latest rows, in no order."""
        chunks = []
        reviewed = sorted(self.reviewed.find(model, asset), reverse=True)
        for ring, found in ((self.recent, self.recent.find(model, asset)), (self.reviewed, iter(reviewed))):
            wanted = rows
            while wanted > 0 and (entry := next(found, None)):
                chunks.append(ring.get(entry[1]))
                wanted -= len(chunks[-1].decisions)
        return chunks

    def tail(self, model: str, channels: tuple[str, ...], asset: str, rows: int) -> Run | None:
        """An asset's latest readings of these channels, if any are stored."""
        parts = [run for chunk in self.latest(model, asset, rows) if (run := self._run_of(chunk, channels))]
        return _join(parts)[-rows:] if parts else None

    def prune(self, budget: int, oldest: int) -> None:
        self.recent.prune(0.2 * budget, 0.5 * budget, oldest)
        self.reviewed.prune(0.05 * budget, 0.25 * budget, 0)

    def column(self, chunk: Chunk, channel: str) -> np.ndarray:
        if chunk.values is None or channel not in (channels := _channels(self.names[chunk.channels])):
            return np.full(len(chunk.decisions), np.nan)
        return chunk.values[:, channels.index(channel)]

    def _run_of(self, chunk: Chunk, channels: tuple[str, ...]) -> Run | None:
        if chunk.values is None:
            return None
        labels = np.array([self.names[code] for code in chunk.decisions["label"].tolist()], object)
        run = Run(
            chunk.asset, chunk.decisions["time"], _channels(self.names[chunk.channels]), chunk.values, labels
        )
        try:
            return replace(run, channels=channels, values=run.select(channels))
        except InputError:  # It was stored by a model of other channels altogether.
            return None

    def runs(self, model: str, channels: tuple[str, ...], labelled: bool = False) -> list[Run]:
        """One run an asset, with these channels: all its stored readings, or the chunks that have a label."""
        parts: dict[str, list[Run]] = defaultdict(list)
        for ring in (self.recent, self.reviewed):
            for chunk in ring.read("model = ?", model):
                if (not labelled or chunk.decisions["label"].any()) and (
                    run := self._run_of(chunk, channels)
                ):
                    parts[chunk.asset].append(run)
        return [_join(parts.pop(asset)) for asset in sorted(parts)]


@functools.lru_cache
def _channels(stored: str) -> tuple[str, ...]:
    return msgspec.json.decode(stored, type=tuple[str, ...])


def _join(parts: list[Run]) -> Run:
    times, order = np.unique(np.concatenate([part.times for part in parts]), return_index=True)
    values = np.concatenate([part.values for part in parts])
    labels = np.concatenate([part.labels for part in parts if part.labels is not None])
    return Run(parts[0].name, times, parts[0].channels, values[order], labels[order])
