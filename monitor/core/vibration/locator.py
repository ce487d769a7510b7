"""Name a bearing's defect: from its geometry, and from labelled examples where there are any."""

import numpy as np

from monitor.core.diagnosis import Diagnoser
from monitor.core.stages import Namer
from monitor.core.tracks import Fields, Tracks
from monitor.core.vibration.geometry import DEFECTS

SMOOTHING = 0.2
# The excess over the healthy score at which a frequency stands out: in one window, and in a long average.
ONE_WINDOW, LASTING = 0.8, 0.45
TEMPERATURE = 0.15
SURE = 0.7


def standing_out(tracks: Tracks, field: str, excess: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Each defect's score on its best axis, where 1 is the bar. The bar falls as windows add up.

    `excess` is rows by axes by defects, and `count` says how many windows there have been, from 1.
    """
    mean = tracks.smooth(field, excess, np.maximum(1 / count, SMOOTHING)).max(axis=1)
    return mean.clip(0) / np.maximum(ONE_WINDOW / np.sqrt(count), LASTING)[:, None]


class Locator(Namer):
    """Its `faults` are the diagnoser's, and then the defects that the diagnoser lacks."""

    columns: np.ndarray  # of the defects' scores: axes by defects
    diagnoser: Diagnoser | None

    def fields(self) -> Fields:
        own: Fields = [("alarm_windows", np.int64), ("alarm_excess", float, self.columns.shape)]
        return own + (self.diagnoser.fields() if self.diagnoser else [])

    def distances(self, tracks: Tracks, window: np.ndarray, restart: np.ndarray) -> np.ndarray:
        return self.diagnoser.distances(tracks, window, restart) if self.diagnoser else window[:, :0]

    def name(
        self, tracks: Tracks, window: np.ndarray, raised: np.ndarray, hints: dict[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        unknown = len(self.faults)
        places = np.array([*map(self.faults.index, DEFECTS), unknown])
        count = 1 + tracks.streak("alarm_windows", ~raised)
        scores = standing_out(tracks, "alarm_excess", window[:, self.columns], count)
        scores = np.column_stack((scores, np.ones(len(scores))))
        odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / TEMPERATURE)
        chances = np.zeros((len(window), unknown + 1))
        chances[:, places] = odds / odds.sum(axis=1, keepdims=True)
        choice = np.where(chances.max(axis=1) > SURE, chances.argmax(axis=1), unknown)
        if self.diagnoser:
            # Examples come from a few bearings and geometry holds for all, so it decides the place.
            trained, likely = self.diagnoser.name(tracks, window, raised, hints)
            names = np.array([*range(len(self.diagnoser.faults)), unknown])
            rows = np.flatnonzero((choice == unknown) | ~np.isin(names[trained], places))
            choice[rows], chances[rows] = names[trained[rows]], 0
            chances[rows[:, None], names] = likely[rows]
        return choice, chances
