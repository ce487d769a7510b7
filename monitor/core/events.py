"""Events: the rows at which an asset's condition changes.

raised, diagnosed, cleared   an alarm opens, its name settles, changes or becomes sure, it closes
warning, warning_cleared     the level below an alarm
blind, restored              too few channels are left to judge, or enough are back
sensors                      the set of faulty sensors changes
"""

import math
from dataclasses import dataclass

import numpy as np

from monitor.core.decisions import NONE, REVIEW_BELOW, Blame, Event, event_id, needs_review
from monitor.core.model import Model
from monitor.core.stages import Assessment, Sensor
from monitor.core.times import rfc3339
from monitor.core.tracks import Fields, Tracks

SETTLED_ROWS = 3  # A name is announced once it has lasted this long.
OF_AN_ALARM = ("raised", "diagnosed", "cleared")


def fields(model: Model) -> Fields:
    return [
        ("warning", bool),
        ("blind", bool),
        ("sensors", np.int8, (len(model.channels),)),
        ("diagnosis", np.int16),
        ("name_age", np.int64),
        ("announced", np.int16),
        ("announced_before", np.int16),
        ("sure", bool),
        ("sure_before", bool),
    ]


@dataclass(frozen=True)
class Batch:
    """All that is known of a batch's rows once they are decided."""

    model: Model
    times: np.ndarray
    values: np.ndarray
    seen: Assessment
    alarm: np.ndarray
    was_alarm: np.ndarray
    finding: np.ndarray  # of the latest alarm
    episode: np.ndarray  # its onset, and when it was raised

    def changes(self, tracks: Tracks) -> list[tuple[int, str]]:
        """The row and the type of each event, in order."""
        seen, raised = self.seen, self.alarm & ~self.was_alarm
        was_warning = tracks.previous("warning", seen.warning)
        was_blind = tracks.previous("blind", seen.blind)
        marks = {
            "sensors": (seen.sensors != tracks.previous("sensors", seen.sensors)).any(axis=1),
            "blind": seen.blind & ~was_blind,
            "restored": was_blind & ~seen.blind,
            "warning": seen.warning & ~was_warning,
            "raised": raised,
            "diagnosed": self._newly_named(tracks, raised),
            "cleared": self.was_alarm & ~self.alarm,
            "warning_cleared": was_warning & ~seen.warning,
        }
        kinds = list(marks)
        return [(row, kinds[kind]) for row, kind in np.argwhere(np.array(list(marks.values())).T).tolist()]

    def _newly_named(self, tracks: Tracks, raised: np.ndarray) -> np.ndarray:
        if not self.alarm.any():
            return self.alarm
        name = np.where(self.alarm, self.finding["diagnosis"], NONE)
        age = tracks.streak("name_age", (name == tracks.previous("diagnosis", name)) & ~raised)
        settled = self.alarm & (age == SETTLED_ROWS - 1)
        announced = tracks.hold("announced", np.where(settled, name, NONE), settled | raised)
        renamed = settled & (announced != tracks.previous("announced_before", announced))
        confident = self.finding["probabilities"][np.arange(len(name)), name] >= REVIEW_BELOW
        confirmed = confident & self.alarm & (name == announced)
        sure = tracks.hold("sure", confirmed, confirmed | renamed | raised)
        return renamed | (sure & ~tracks.previous("sure_before", sure) & (name != len(self.model.names) - 1))

    def event(self, source: str, asset: str, row: int, kind: str) -> Event:
        time, finding, names = self.times[row], self.finding[row], self.model.names
        score, sensors = float(self.seen.score[row]), self.seen.sensors[row]
        of_alarm = kind in OF_AN_ALARM or bool(self.alarm[row])
        chances = finding["probabilities"].round(4).tolist()
        confidence = chances[finding["diagnosis"]]
        explained = kind in ("raised", "diagnosed", "warning")
        onset, raised_at = self.episode[row]
        return Event(
            id=event_id(source, asset, kind, time),
            model=source,
            asset=asset,
            type=kind,
            timestamp=rfc3339(time),
            diagnosis=names[finding["diagnosis"]] if of_alarm else None,
            alarm_id=event_id(source, asset, "raised", raised_at) if of_alarm else None,
            score=None if math.isnan(score) else round(score, 4),
            confidence=confidence if of_alarm else None,
            needs_review=bool(needs_review(finding["diagnosis"], confidence, self.model))
            if of_alarm
            else None,
            onset=rfc3339(onset) if of_alarm else None,
            channels=blamed(self.model, finding) if of_alarm else (),
            probabilities=dict(zip(names, chances, strict=True)) if of_alarm else {},
            sensors={self.model.channels[c]: Sensor(sensors[c]).name.lower() for c in sensors.nonzero()[0]},
            evidence=self.seen.evidence(row) if explained else {},
        )


def blamed(model: Model, finding: np.ndarray) -> tuple[Blame, ...]:
    """The channels most responsible, from a finding."""
    columns = (finding[field].tolist() for field in ("top_channels", "actual", "expected"))
    return tuple(
        Blame(model.channels[channel], actual if math.isfinite(actual) else None, float(f"{expected:.6g}"))
        for channel, actual, expected in zip(*columns, strict=True)
        if channel != NONE
    )
