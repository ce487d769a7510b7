"""Alarms and what is done about them, after ISA-18.2.

Each event and each action of an operator is one entry of the journal, and waits in the outbox until every
destination has it. An alarm is open or cleared, and acknowledged or not. Shelving an asset keeps its alarms
from webhooks and alert rules for a time. They are still recorded, shown and published over MQTT.
"""

import csv
import io
import uuid
from collections.abc import Iterable
from typing import Any, NamedTuple, get_args

import msgspec

from monitor.core.decisions import Event, event_id
from monitor.core.errors import InputError
from monitor.core.times import rfc3339
from monitor.data.cells import as_text
from monitor.live.config import ModelConfig, Priority
from monitor.live.feeds.stamps import instant
from monitor.live.logs import log
from monitor.live.state.store import Store

MQTT = "mqtt"
PRIORITIES: tuple[str, ...] = get_args(Priority)
ANNUNCIATED = ("raised", "diagnosed", "warning", "blind", "sensors")
CSV_COLUMNS: tuple[str, ...] = (
    "recorded",
    "timestamp",
    "model",
    "asset",
    "type",
    "diagnosis",
    "confidence",
    "priority",
)
CSV_COLUMNS += ("label", "start", "end", "until", "note", "alarm_id", "id")

Entry = dict[str, Any]


class Alarm(NamedTuple):
    id: str
    model: str
    asset: str
    onset: int
    raised: int
    cleared: int | None
    priority: int  # the highest that it has had
    acknowledged: int | None
    verdict: str | None
    event: bytes  # the latest `raised` or `diagnosed`


class Journal:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.destinations: dict[str, Priority] = {}  # webhooks, with the lowest priority that each takes

    def record(self, event: Event, config: ModelConfig, now: int) -> Alarm | None:
        """Returns the event's alarm. An event that a replay finds again changes nothing."""
        priority = PRIORITIES.index(config.priorities.get(event.diagnosis or "", config.priority))
        if alarm := self.find(event.alarm_id):
            priority = max(priority, alarm.priority)
        if body := self._append(msgspec.to_builtins(event), priority, now):
            time = instant(event.timestamp)
            if event.type == "raised":
                row = (
                    event.id,
                    event.model,
                    event.asset,
                    instant(event.onset or event.timestamp),
                    time,
                    priority,
                    body,
                )
                self.store.run("REPLACE INTO alarms VALUES (?, ?, ?, ?, ?, NULL, ?, NULL, NULL, ?)", *row)
            elif event.type == "diagnosed":
                self.store.run(
                    "UPDATE alarms SET priority = ?, event = ? WHERE id = ?", priority, body, event.alarm_id
                )
            elif event.type == "cleared":
                self.store.run("UPDATE alarms SET cleared = ? WHERE id = ?", time, event.alarm_id)
            if event.type in ("raised", "diagnosed", "cleared", "blind", "restored"):
                log.info(
                    "%s %r %s", event.type, event.asset, repr(event.diagnosis) if event.diagnosis else ""
                )
        return self.find(event.alarm_id)

    def withdraw(self, alarm: Alarm, reason: str, now: int) -> None:
        """Clear an alarm that nothing watches any more, so that no one downstream waits for ever."""
        cleared = _about(alarm, "cleared", now) | {"evidence": {"reason": reason}}
        self._append(
            cleared | {"id": event_id(alarm.model, alarm.asset, "withdrawn", alarm.raised)},
            alarm.priority,
            now,
        )
        self.store.run("UPDATE alarms SET cleared = ? WHERE id = ?", max(now, alarm.raised), alarm.id)

    def acknowledge(self, alarm: Alarm, note: str, now: int) -> None:
        if not alarm.acknowledged:
            self.store.run("UPDATE alarms SET acknowledged = ? WHERE id = ?", now, alarm.id)
            self._append(_about(alarm, "acknowledged", now) | {"note": note}, alarm.priority, now)

    def judge(self, alarm: Alarm, label: str, note: str, now: int) -> None:
        self.store.run("UPDATE alarms SET verdict = ? WHERE id = ?", label or None, alarm.id)
        self._append(_about(alarm, "verdict", now) | {"label": label, "note": note}, alarm.priority, now)

    def shelve(self, model: str, asset: str, until: int, note: str, now: int) -> None:
        """A time that has passed unshelves, and an alarm that is still open is then announced again."""
        self.store.run("DELETE FROM shelves WHERE model = ? AND asset = ?", model, asset)
        if until > now:
            self.store.run("INSERT INTO shelves VALUES (?, ?, ?)", model, asset, until)
            self.note(model, asset, "shelved", now, until=rfc3339(until), note=note)
        else:
            self.note(model, asset, "unshelved", now, note=note)

    def note(self, model: str, asset: str, kind: str, now: int, **facts: object) -> None:
        if alarms := self.alarms("cleared IS NULL AND model = ? AND asset = ?", model, asset):
            self._append(_about(alarms[0], kind, now) | facts, alarms[0].priority, now)
        else:
            self._append(_entry(model, asset, kind, now) | facts, 0, now)

    def shelves(self) -> dict[tuple[str, str], int]:
        return {(model, asset): until for model, asset, until in self.store.run("SELECT * FROM shelves")}

    def alarms(self, condition: str = "cleared IS NULL", *values: object) -> list[Alarm]:
        return list(map(Alarm._make, self.store.run(f"SELECT * FROM alarms WHERE {condition}", *values)))

    def alarm(self, identity: str) -> Alarm:
        """By its id, or the start of it."""
        found = self.alarms("id >= ?1 AND id < ?1 || 'z' LIMIT 2", identity)
        if len(found) != 1 or not identity:
            raise InputError(f"{'more than one' if found else 'no'} alarm has the id {identity!r}")
        return found[0]

    def entries(self, after: int, limit: int) -> list[Entry]:
        query = "SELECT number, recorded, entry FROM journal WHERE number > ? ORDER BY number LIMIT ?"
        return [
            {"number": number, "recorded": rfc3339(recorded), **msgspec.json.decode(entry)}
            for number, recorded, entry in self.store.run(query, after, limit)
        ]

    def pending(self, destination: str, after: int, limit: int) -> list[tuple[int, str, bytes]]:
        """The number, the asset and the JSON of the next entries to deliver."""
        query = """SELECT number, asset, entry FROM outbox JOIN journal USING (number)
            WHERE destination = ? AND number > ? ORDER BY number LIMIT ?"""
        return self.store.run(query, destination, after, limit).fetchall()

    def delivered(self, destination: str, numbers: Iterable[int]) -> None:
        rows = [(destination, number) for number in numbers]
        self.store.db.executemany("DELETE FROM outbox WHERE destination = ? AND number = ?", rows)

    def backlog(self) -> dict[str, int]:
        counts = self.store.run("SELECT destination, count(*) FROM outbox GROUP BY destination")
        return dict.fromkeys((MQTT, *self.destinations), 0) | dict(counts)

    def deliver_to(self, destinations: dict[str, Priority]) -> None:
        self.destinations = destinations
        for gone in self.backlog().keys() - {MQTT, *destinations}:
            self.store.run("DELETE FROM outbox WHERE destination = ?", gone)

    def prune(self, entries: int, oldest: int) -> None:
        """Open alarms stay, and undelivered entries do not age."""
        young = self.store.one(
            "SELECT number FROM journal WHERE recorded >= ? ORDER BY number LIMIT 1", oldest
        )
        newest = self.store.one("SELECT max(number) FROM journal") or 0
        keep = min(young or newest + 1, self.store.one("SELECT min(number) FROM outbox") or newest + 1)
        keep = max(keep, newest + 1 - entries)
        theirs = "SELECT json_extract(CAST(entry AS TEXT), '$.alarm_id') FROM journal WHERE number < ?"
        self.store.run(f"DELETE FROM alarms WHERE cleared IS NOT NULL AND id IN ({theirs})", keep)
        self.store.run("DELETE FROM journal WHERE number < ?", keep)

    def find(self, identity: str | None) -> Alarm | None:
        return next(iter(self.alarms("id = ?", identity)), None)

    def _append(self, entry: Entry, priority: int, now: int) -> bytes | None:
        place = entry["model"], entry["asset"]
        shelved = bool(
            self.store.one("SELECT until > ? FROM shelves WHERE model = ? AND asset = ?", now, *place)
        )
        body = msgspec.json.encode(entry | {"priority": PRIORITIES[priority], "shelved": shelved})
        query = "INSERT OR IGNORE INTO journal VALUES (NULL, ?, ?, ?, ?, ?) RETURNING number"
        if not (number := self.store.one(query, entry["id"], now, *place, body)):
            return None
        quiet = shelved and entry["type"] in ANNUNCIATED
        webhooks = [name for name, least in self.destinations.items() if priority >= PRIORITIES.index(least)]
        for destination in [MQTT] if quiet else [MQTT, *webhooks]:
            self.store.run("INSERT INTO outbox VALUES (?, ?)", number, destination)
        return body


def as_csv(entries: Iterable[Entry], header: bool) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows([CSV_COLUMNS] if header else [])
    for entry in entries:
        cells = map(entry.get, CSV_COLUMNS)
        writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode()


def _entry(model: str, asset: str, kind: str, now: int) -> Entry:
    identity = str(uuid.uuid4())
    return {
        "id": identity,
        "model": model,
        "asset": asset,
        "type": kind,
        "timestamp": rfc3339(now),
        "diagnosis": None,
    }


def _about(alarm: Alarm, kind: str, now: int) -> Entry:
    diagnosis = msgspec.json.decode(alarm.event)["diagnosis"]
    return _entry(alarm.model, alarm.asset, kind, now) | {"diagnosis": diagnosis, "alarm_id": alarm.id}
