"""Detect a bearing's damage by how far its bands have risen over their healthy levels.

Load and run-in move the spectrum by a few dB, in both directions. To a statistical distance that is far,
while damage only adds vibration, and much more of it.
"""

from typing import Any

import numpy as np

from monitor.core.stages import Assessment, Detector, Sensor
from monitor.core.tracks import Fields, Tracks
from monitor.core.vibration.geometry import DEFECTS
from monitor.core.vibration.locator import standing_out
from monitor.core.vibration.waveform import LEVELS, SCORES, SENSOR, VELOCITY, Waveform

WORST_BANDS = 3  # The score is their mean, as a defect's impacts are broad and a moving tone is not.
CAP = 2.5  # on what enters the EWMA, so that one knock raises no alarm
WARNING, WARNING_RELEASE, QUIET = 0.75, 0.6, 0.4
CLEAR_DEFECT = 1.5  # A defect with this score warns, and halves the rise that an alarm needs.
SILENT_DB = 20  # A signal this far below the healthy one, in every band, is the amplifier's own noise.


class BandDetector(Detector):
    waveform: Waveform
    healthy: np.ndarray  # each channel's usual value
    limits: np.ndarray  # axes by levels: the rise, in dB, that alarms
    lowest: np.ndarray  # axes by levels: the quietest that healthy history was
    weight: float  # of the EWMA
    # The namer sees (row - centre) * gain.
    centre: np.ndarray
    gain: np.ndarray

    def fields(self) -> Fields:
        return [
            ("windows", float),
            ("level", float),
            ("rise", float),
            ("velocity", float),
            ("defect_excess", float, (self.waveform.axes, len(DEFECTS))),
            ("defect_scores", float, (len(DEFECTS),)),
            ("warned", bool),
        ]

    def assess(self, tracks: Tracks, values: np.ndarray, steps: np.ndarray) -> Assessment:
        """Damage outlasts a pause, so smoothing carries on from one burst to the next."""
        by_axis = self.waveform.by_axis
        features, stopped = by_axis(values), values[:, -1] == 0
        faults = self._sensor_faults(features) * ~stopped[:, None]
        sound = (faults == Sensor.OK) & ~stopped[:, None]
        judged = sound.any(axis=1)
        usable = np.zeros(values.shape, bool)
        by_axis(usable)[sound] = True
        excess = by_axis(np.where(usable, values - self.healthy, 0))
        rises = excess[:, :, LEVELS]
        shares = rises / self.limits

        count = tracks.recur("windows", 1.0 - stopped, judged)
        score, defects = np.full(len(values), np.nan), np.zeros((len(values), len(DEFECTS)))
        if judged.any():
            during, weight = tracks.only(judged), np.where(count[judged] == 1, 1, self.weight)
            worst = np.sort(shares[judged], axis=2)[:, :, -WORST_BANDS:].mean(axis=2).max(axis=1)
            level = during.smooth("level", worst.clip(0, CAP), weight)
            standing = standing_out(during, "defect_excess", excess[judged, :, SCORES], count[judged])
            defects[judged] = during.keep("defect_scores", standing)
            score[judged] = np.maximum(level, np.minimum(2 * level, standing.max(axis=1) / CLEAR_DEFECT))
            during.smooth("rise", rises[judged].max(axis=(1, 2)), weight)
            velocity = np.where(sound, features[:, :, VELOCITY], -np.inf)[judged].max(axis=1)
            during.smooth("velocity", 10 ** (velocity / 20), weight)

        high = (score > WARNING) | (defects.max(axis=1) > CLEAR_DEFECT)
        low = (score < WARNING_RELEASE) & (defects.max(axis=1) < 1)
        sensors = np.zeros(values.shape, np.int8)
        by_axis(sensors)[:, :, SENSOR] = faults

        def explain(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            blame = np.zeros((len(rows), values.shape[1]))
            by_axis(blame)[:, :, LEVELS] = shares[rows].clip(0)
            return blame, np.broadcast_to(self.healthy, blame.shape)

        return Assessment(
            score=score,
            quiet=score < QUIET,
            warning=tracks.hold("warned", high, high | low | stopped),
            blind=~judged & ~stopped,
            stopped=stopped,
            sensors=sensors,
            window=np.where(usable, values - self.centre, 0) * self.gain,
            explain=explain,
            evidence=lambda row: self._evidence(values[row], rises[row], defects[row]),
        )

    def _sensor_faults(self, features: np.ndarray) -> np.ndarray:
        """Rows by axes."""
        silent = (features[:, :, :VELOCITY] < self.lowest[:, :VELOCITY] - SILENT_DB).all(axis=2)
        return np.where(silent | ~np.isfinite(features).all(axis=2), Sensor.DEAD, features[:, :, SENSOR])

    def _evidence(self, row: np.ndarray, rises: np.ndarray, defects: np.ndarray) -> dict[str, Any]:
        waveform = self.waveform
        axis, level = np.unravel_index(rises.argmax(), rises.shape)
        evidence: dict[str, Any] = {
            "band": waveform.channels[axis * len(waveform.features) + level],
            "rise_db": round(float(rises.max()), 1),
            "velocity_mm_s": round(float(10 ** (waveform.by_axis(row[None])[0, axis, VELOCITY] / 20)), 3),
        }
        if waveform.orders and row[-1] > 0:
            evidence["defect_scores"] = dict(zip(DEFECTS, defects.round(2).tolist(), strict=True))
            if defects.max() > 1:
                evidence["defect"] = DEFECTS[defects.argmax()]
                evidence["frequency_hz"] = round(float(waveform.orders[defects.argmax()] * row[-1] / 60), 1)
        return evidence
