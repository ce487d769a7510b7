"""Periods of time that label a run, or are cut out of it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitor.core import spelling
from monitor.core.errors import InputError
from monitor.core.run import NORMAL, Run
from monitor.core.spelling import EARLIEST, LATEST
from monitor.data.columns import CLOCK
from monitor.data.dates import DAY, Dates
from monitor.data.numbers import marks
from monitor.data.reading import Reading
from monitor.data.sheets import blaming, open_sheet, text_rows
from monitor.data.zones import to_utc

HEADERS = {  # what each column's name may start with, the likeliest first
    "start": ("start", "from", "begin", "von"),
    "end": ("end", "until", "stop", "finish", "bis", "to"),
    "name": ("name", "label", "fault", "event", "what", "cause", "reason", "desc", "comment"),
    "file": ("file",),
}
EXCLUDE = "exclude"  # In a file of labels, this name leaves its period out.


class Period(NamedTuple):
    start: int
    end: int  # included
    name: str
    file: str  # the one run that it belongs to, or empty

    def rows(self, run: Run) -> slice:
        if self.file not in ("", run.name):
            return slice(0, 0)
        return slice(np.searchsorted(run.times, self.start), np.searchsorted(run.times, self.end, "right"))


def read_periods(path: Path, reading: Reading, name: str | None = None) -> list[Period]:
    """`name`, if given, is that of them all."""
    with blaming(path):
        sheet = open_sheet(path, Reading(encoding=reading.encoding), headless=["start", "end", "name"])
        rows = [row for batch in sheet.batches for row in text_rows(batch)]
        keys = [key.casefold() for key in sheet.names]
        found = {
            role: [column for word in words for column, key in enumerate(keys) if key.startswith(word)]
            for role, words in HEADERS.items()
        }
        if not (found["start"] and found["end"]):
            raise InputError(
                f"a file of periods needs the columns start, end and name, not {sheet.names[:5]}"
            )
        others = [c for c in range(len(keys)) if c not in found["start"] + found["end"] + found["file"]]
        found["name"] += sorted(others, key=lambda column: all(marks(row[column]) for row in rows))
        # Notes and empty rows have no time at all.
        rows = [row for row in rows if re.search(r"\d\d", row[found["start"][0]] + row[found["end"][0]])]
        cells = {role: [row[at[0]] if at else "" for row in rows] for role, at in found.items()}
        for role in ("start", "end"):
            cells[role] = [_moment([row[column] for column in found[role]]) for row in rows]
        times = parse_times(cells["start"] + cells["end"], reading, whole_days=len(rows))
        periods = []
        for row, (start, end) in enumerate(zip(times, times[len(rows) :], strict=False)):
            label = name or spelling.label(cells["name"][row])
            if not label:
                raise InputError(f"the period from {cells['start'][row]!r} has no name")
            if start is not None and end is not None and end < start:
                raise InputError(f"the period from {cells['start'][row]!r} ends before it starts")
            periods.append(
                Period(EARLIEST if start is None else start, end or LATEST, label, cells["file"][row])
            )
        return periods


def _moment(cells: list[str]) -> str:
    """The date and the time of day may have a column each."""
    clocks, dates = ([cell for cell in cells if bool(CLOCK.match(cell)) == kind] for kind in (True, False))
    return f"{dates[0]} {clocks[0]}" if clocks and dates and ":" not in dates[0] else cells[0]


def parse_times(texts: list[str], reading: Reading, whole_days: int | None = None) -> list[int | None]:
    """None for an empty text. From the index `whole_days` on, a bare date means the end of that day."""
    given = [index for index, text in enumerate(texts) if text]
    parsed: list[int | None] = [None] * len(texts)
    if given:
        dates = Dates(reading, continuous=False)
        if not dates.add([pa.array([texts[index] for index in given], pa.binary())]).all():
            raise InputError(f"{dates.unreadable[0]!r} is not a time, such as 2026-03-01 08:00")
        for index, time, local in zip(given, *dates.finish(), strict=True):
            if (
                whole_days is not None
                and index >= whole_days
                and local
                and time % DAY == 0
                and ":" not in texts[index]
            ):
                time += DAY - 1
            parsed[index] = int(to_utc(np.array([time]), reading.timezone)[0] if local else time)
    return parsed


def apply(run: Run, periods: list[Period], labelling: bool) -> Run:
    """When labelling, a row that has no label and lies in no period is normal."""
    labels, kept = run.labels, np.ones(len(run), bool)
    if labelling:
        labels = np.full(len(run), NORMAL, object) if labels is None else labels.copy()
    for period in periods:
        if period.name.casefold() == EXCLUDE:
            kept[period.rows(run)] = False
        elif labels is not None:
            labels[period.rows(run)] = period.name
    run = replace(run, labels=labels)
    return run if kept.all() else run[kept]
