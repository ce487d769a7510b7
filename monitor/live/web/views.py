"""What the page and the metrics show of the fleet. Callers hold its lock."""

from collections import Counter
from typing import Any

import msgspec
import numpy as np

from monitor.core.alarms import State
from monitor.core.events import blamed
from monitor.core.stages import Sensor
from monitor.core.times import rfc3339
from monitor.core.vibration.geometry import DEFECTS
from monitor.live.state.fleet import Fleet
from monitor.live.state.journal import PRIORITIES, Alarm
from monitor.live.state.watch import Watch

View = dict[str, Any]
STATES = [state.name.lower() for state in State]


class Overview:
    """The fleet's assets, with what operators have done about them."""

    def __init__(self, fleet: Fleet) -> None:
        self.shelves = fleet.journal.shelves()
        self.alarms = {(alarm.model, alarm.asset): alarm for alarm in fleet.journal.alarms()}

    def status(self, alarm: Alarm) -> str:
        shelved = (alarm.model, alarm.asset) in self.shelves
        return "shelved" if shelved else "acknowledged" if alarm.acknowledged else "unacknowledged"

    def worst_first(self, watch: Watch) -> list[tuple[float, int]]:
        """Each asset's badness and slot: alarms by status and priority, then blind, warning and score."""
        memory, slots = watch.engine.memory, slots_of(watch)
        score = np.nan_to_num(memory["score"].clip(0, 1e6))
        badness = score / (1 + score) + np.select([memory["blind"], memory["warning"]], [2, 1])
        for (model, asset), alarm in self.alarms.items():
            if model == watch.name and asset in watch.engine.slot_of:
                attention = ("shelved", "acknowledged", "unacknowledged").index(self.status(alarm))
                badness[watch.engine.slot_of[asset]] += 3 * (1 + alarm.priority + len(PRIORITIES) * attention)
        slots = slots[np.argsort(-badness[slots], kind="stable")]
        return list(zip(badness[slots].tolist(), slots.tolist(), strict=True))

    def asset(self, watch: Watch, slot: int) -> View:
        record, asset = watch.engine.memory[slot], watch.engine.asset_at[slot]
        alarm, until = self.alarms.get((watch.name, asset)), self.shelves.get((watch.name, asset))
        finding, alarmed = record["finding"], bool(record["alarm"])
        return {
            "model": watch.name,
            "asset": asset,
            "state": STATES[record["state"]],
            "alarm": alarmed,
            "warning": bool(record["warning"]),
            "score": float(record["score"]),
            "diagnosis": watch.model.names[finding["diagnosis"]] if alarmed else None,
            "confidence": float(finding["probabilities"][finding["diagnosis"]]) if alarmed else None,
            "time": rfc3339(record["time"]),
            "heard": rfc3339(watch.presence.pulses["heard"][slot]),
            "alarm_id": alarm and alarm.id,
            "priority": alarm and PRIORITIES[alarm.priority],
            "acknowledged": bool(alarm and alarm.acknowledged),
            "shelved": bool(until),
            "shelved_until": until and rfc3339(until),
        }

    def alarm(self, alarm: Alarm) -> View:
        event, until = msgspec.json.decode(alarm.event), self.shelves.get((alarm.model, alarm.asset))
        times = {name: getattr(alarm, name) for name in ("onset", "raised", "cleared", "acknowledged")}
        return {
            **{name: getattr(alarm, name) for name in ("id", "model", "asset", "verdict")},
            **{name: None if time is None else rfc3339(time) for name, time in times.items()},
            **{name: event.get(name) for name in ("diagnosis", "confidence", "needs_review")},
            "channels": event.get("channels", []),
            "evidence": event.get("evidence", {}),
            "priority": PRIORITIES[alarm.priority],
            "shelved_until": until and rfc3339(until),
        }


def slots_of(watch: Watch) -> np.ndarray:
    return np.fromiter(watch.engine.asset_at, np.intp)


def states(watch: Watch) -> Counter[str]:
    counts = np.bincount(watch.engine.memory["state"][slots_of(watch)], minlength=len(STATES))
    return Counter(dict(zip(STATES, counts.tolist(), strict=True)))


def rates(watch: Watch) -> View:
    total = watch.tallies.total()
    faulty = sum(total.rates.rows[fault] for fault in total.rates.faults)
    return {
        "model": watch.name,
        "fdr": total.rates.fdr(),
        "far": total.rates.far,
        "cdr": total.rates.cdr(),
        "faulty": faulty,
        "normal": total.rates.rows.total() - faulty,
        "labelled_share": total.labelled_share,
    }


def readings(watch: Watch, slot: int) -> View:
    """What the engine made of an asset's latest row."""
    record, model = watch.engine.memory[slot], watch.model
    finding, alarmed, scored = record["finding"], record["alarm"], not np.isnan(record["score"])
    centres = model.namer.centres if model.namer and scored else ()
    sensors = record["sensors"]
    vibration = None
    if model.waveform and scored:
        defects = dict(zip(DEFECTS, record["defect_scores"].tolist(), strict=True))
        vibration = {
            "rise": float(record["rise"]),
            "velocity": float(record["velocity"]),
            "defect_scores": defects,
        }
    return {
        "distances": dict(zip(centres, record["distances"].tolist(), strict=False)),
        "probabilities": dict(zip(model.names, finding["probabilities"].tolist(), strict=True))
        if alarmed
        else {},
        "channels": blamed(model, finding) if alarmed else (),
        "sensors": {
            model.channels[each]: Sensor(sensors[each]).name.lower() for each in sensors.nonzero()[0]
        },
        "vibration": vibration,
    }


def history(watch: Watch, asset: str, rows: int, channels: list[str]) -> View:
    chunks = watch.latest_rows(asset, rows)
    if not chunks:
        return {"times": [], "scores": [], "alarm": [], "labels": [], "channels": {}}
    decisions = np.concatenate([chunk.decisions for chunk in chunks])
    latest = np.argsort(decisions["time"])[-rows:]
    decisions, names = decisions[latest], watch.history.names
    return {
        "times": [rfc3339(time) for time in decisions["time"].tolist()],
        "scores": decisions["score"].astype(float).round(4).tolist(),
        "alarm": (decisions["diagnosis"] != 0).tolist(),
        "labels": [names[code] for code in decisions["label"].tolist()],
        "channels": {
            name: np.concatenate([watch.history.column(chunk, name) for chunk in chunks])[latest].tolist()
            for name in channels
        },
    }
