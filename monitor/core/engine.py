"""The one engine behind scoring, evaluation and the daemon.

Any chunking of a stream, and any interleaving of its assets, gives the same decisions.
"""

from collections.abc import Iterable

import numpy as np

from monitor.core import alarms, events
from monitor.core.decisions import NONE, Decisions
from monitor.core.model import Model
from monitor.core.stages import Assessment
from monitor.core.times import GAP_PERIODS
from monitor.core.tracks import Tracks

TOP_CHANNELS = 3
BLAME_SMOOTHING = 0.2
REMEMBERED_ROWS = 40
NEVER = np.iinfo(np.int64).min


class Engine:
    """Follows many assets with one model.

    `memory` has one record an asset, at `slot_of[asset]`, and is the engine's whole state: copy a record to
    another engine of the same model and the asset continues there. Its fields `time`, `state`, `alarm`,
    `warning`, `score`, `sensors`, `distances`, and during an alarm `finding` and `episode`, describe the
    asset's latest row.
    """

    def __init__(self, model: Model, name: str = "default", delays: alarms.Delays | None = None) -> None:
        self.model, self.name, self.delays = model, name, delays or alarms.Delays()
        self.slot_of: dict[str, int] = {}
        self.asset_at: dict[int, str] = {}
        self._free: list[int] = []
        self.memory = np.zeros(1, _layout(model))

    def slots(self, assets: Iterable[str]) -> np.ndarray:
        """The assets' places in `memory`. A new asset is given one."""
        known = self.slot_of
        return np.array([known[asset] if asset in known else self._add(asset) for asset in assets], np.intp)

    def forget(self, asset: str) -> None:
        slot = self.slot_of.pop(asset)
        del self.asset_at[slot]
        self.memory[slot] = np.zeros((), self.memory.dtype)
        self._free.append(slot)

    def step(self, slots: np.ndarray, times: np.ndarray, values: np.ndarray) -> Decisions:
        """Decide on samples, given in order of arrival. One no later than its asset's latest is skipped."""
        rows, duplicates, late = self._admit(slots, times)
        slots, times, values = slots[rows], times[rows], values.take(rows, axis=0)
        if not len(rows):
            return self._nothing(duplicates, late)
        tracks, detector = Tracks(self.memory, slots), self.model.detector
        started = tracks.previous("started", np.ones(len(rows), bool))
        steps = (times - tracks.previous("time", times)) / self.model.period
        gap = started & (steps > GAP_PERIODS)
        seen = detector.assess(tracks, values, np.where(gap | ~started, np.inf, steps))
        scored = ~np.isnan(seen.score)

        alarm = alarms.latch(tracks, times, seen, detector.release, self.delays)
        seen = alarms.ride_through_stalls(tracks, seen, alarm)
        tracks.keep("score", seen.score)
        was_alarm = tracks.previous("alarm", alarm)
        raised = alarm & ~was_alarm
        unusual = scored & ~seen.quiet
        onset = tracks.hold("onset", times, ~tracks.previous("unusual", unusual))
        episode = tracks.hold("episode", np.column_stack((onset, times)), raised)
        finding = self._investigate(tracks, values, seen, alarm & scored, raised)
        self._measure_distances(tracks, seen, scored)

        batch = events.Batch(self.model, times, values, seen, alarm, was_alarm, finding, episode)
        probabilities = finding["probabilities"] * alarm[:, None]
        confidence = probabilities[np.arange(len(rows)), finding["diagnosis"]]
        return Decisions(
            rows=rows,
            slots=slots,
            times=times,
            state=tracks.keep("state", alarms.states(seen, alarm)),
            alarm=alarm,
            warning=seen.warning,
            score=seen.score,
            diagnosis=np.where(alarm, finding["diagnosis"], NONE),
            confidence=confidence,
            probabilities=probabilities,
            top_channels=np.where(alarm[:, None], finding["top_channels"], NONE),
            gap=gap,
            events=[
                batch.event(self.name, self.asset_at[slots[row]], row, kind)
                for row, kind in batch.changes(tracks)
            ],
            duplicates=duplicates,
            late=late,
        )

    def _add(self, asset: str) -> int:
        slot = self._free.pop() if self._free else len(self.slot_of)
        if slot == len(self.memory):
            self.memory = np.concatenate((self.memory, np.zeros(slot // 2 + 1, self.memory.dtype)))
        self.slot_of[asset], self.asset_at[slot] = slot, asset
        return slot

    def _admit(self, slots: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The rows to take, grouped by asset, and how many were duplicates and how many late."""
        order = np.argsort(slots, kind="stable")
        slots, times = slots[order], times[order]
        newest = self.memory["time"][slots]
        newest[(newest == 0) & ~self.memory["started"][slots]] = NEVER
        same_asset = slots[1:] == slots[:-1]
        if (same_asset & (times[1:] <= times[:-1])).any():
            # A running maximum within each asset: ranks, offset by slot, cannot leak into the next asset.
            distinct, ranks = np.unique(times, return_inverse=True)
            highest = distinct[np.maximum.accumulate(ranks + slots * len(distinct)) % len(distinct)]
            newest[1:] = np.maximum(newest[1:], np.where(same_asset, highest[:-1], NEVER))
        return order[times > newest], int((times == newest).sum()), int((times < newest).sum())

    def _investigate(
        self, tracks: Tracks, values: np.ndarray, seen: Assessment, alarmed: np.ndarray, raised: np.ndarray
    ) -> np.ndarray:
        """The name and the blamed channels of each row's latest alarm. Only alarmed rows pay for this."""
        layout = self.memory.dtype["finding"]
        finding = np.zeros(len(tracks), layout)
        rows = np.flatnonzero(alarmed)
        if len(rows):
            found, during, raised = finding[: len(rows)].copy(), tracks.only(rows), raised[rows]
            if self.model.namer:
                hints = {fault: hinted[rows] for fault, hinted in seen.hints.items()}
                naming = self.model.namer.name(during, seen.window[rows], raised, hints)
                found["diagnosis"], found["probabilities"] = naming
            else:
                found["probabilities"] = 1
            blame, expected = seen.explain(rows)
            blame = during.smooth("blame", blame, np.where(raised, 1, BLAME_SMOOTHING))
            top = np.argsort(-blame, axis=1)[:, :TOP_CHANNELS]
            cells = np.arange(len(rows))[:, None], top
            found["top_channels"] = np.where(blame[cells] > 0, top, NONE)
            found["actual"], found["expected"] = values[rows][cells], expected[cells]
            finding[rows] = found
        return tracks.hold("finding", finding, alarmed)

    def _measure_distances(self, tracks: Tracks, seen: Assessment, scored: np.ndarray) -> None:
        resumed = scored & ~tracks.previous("scored", scored)
        # Only each asset's latest distances are kept, and their EWMA has forgotten all but the last rows.
        wanted = scored.copy()
        wanted[:-REMEMBERED_ROWS] &= tracks.slots[:-REMEMBERED_ROWS] != tracks.slots[REMEMBERED_ROWS:]
        if self.model.namer and wanted.any():
            rows, during = (slice(None), tracks) if wanted.all() else (wanted, tracks.only(wanted))
            during.keep("distances", self.model.namer.distances(during, seen.window[rows], resumed[rows]))

    def _nothing(self, duplicates: int, late: int) -> Decisions:
        whole, flag, real = np.empty(0, np.int64), np.empty(0, bool), np.empty(0)
        layout = self.memory["finding"][:0]
        columns = whole, whole, whole, whole.astype(np.int8), flag, flag, real, whole, real
        return Decisions(
            *columns, layout["probabilities"], layout["top_channels"], flag, [], duplicates, late
        )


def _layout(model: Model) -> np.dtype:
    top = (min(TOP_CHANNELS, len(model.channels)),)
    finding = [
        ("diagnosis", np.int64),
        ("probabilities", float, (len(model.names),)),
        ("top_channels", np.int64, top),
        ("actual", float, top),
        ("expected", float, top),
    ]
    fields = [
        ("started", bool),
        ("time", np.int64),
        ("state", np.int8),
        ("alarm", bool),
        ("score", float),
        ("scored", bool),
        ("unusual", bool),
        ("onset", np.int64),
        ("episode", np.int64, (2,)),
        ("blame", float, (len(model.channels),)),
        ("finding", finding),
        ("distances", float, (len(model.namer.centres) if model.namer else 0,)),
        *alarms.FIELDS,
        *events.fields(model),
        *model.detector.fields(),
        *(model.namer.fields() if model.namer else []),
    ]
    return np.dtype(fields, align=True)
