"""The detector for process data. Its score is the highest of its charts, each over its own limit."""

import numpy as np

from monitor.core.baseline import Baseline
from monitor.core.charts import Charts, Probe, ProjectedDistance, Wandering
from monitor.core.stages import Assessment, Detector
from monitor.core.tracks import Fields, Tracks
from monitor.core.windows import Windower, Windows

NAMED_ROWS = 2  # of a window, for the projection and the namer


def general_statistics(baseline: Baseline, cells: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """Each channel's level, each channel's surprise, the whole row's surprise, and then any other columns."""
    each, whole = baseline.surprises(cells)
    return np.concatenate((cells[:, : baseline.channels], each, whole[:, None], *others), axis=1)


class ProcessDetector(Detector):
    windower: Windower
    baselines: tuple[Baseline, ...]  # one a mode
    general: bool  # False in a method's textbook form, which has only its own statistics
    own: ProjectedDistance | None
    charts: Charts  # of the general statistics, then the method's own
    wandering: Wandering | None
    probes: tuple[Probe, ...]
    usual_score: float

    def fields(self) -> Fields:
        probes = (field for key, probe in self._keyed_probes() for field in probe.fields(key))
        wandering = self.wandering.fields() if self.wandering else []
        return [("charts", float, self.charts.limits.shape), *self.windower.fields(), *probes, *wandering]

    def assess(self, tracks: Tracks, values: np.ndarray, steps: np.ndarray) -> Assessment:
        windows = self.windower.cut(tracks, values, steps)
        cells, ready = windows.cells, windows.ready
        jumps = self.wandering.weigh_jumps(tracks, cells, steps) if self.wandering else None
        cells[~ready] = 0
        readable = {key: probe.can_read(tracks, key, values, cells) for key, probe in self._keyed_probes()}
        statistics = self._statistics(cells, windows.mode)
        if jumps:
            statistics[jumps[0]] += jumps[1]

        ratios = self.charts.follow(tracks, "charts", statistics, ready, windows.stopped)
        score = np.abs(ratios, out=ratios).max(axis=1)
        # A strong fault would wind the slow charts up, and they would hold its alarm long after its end.
        probing, hints = ready & (score <= 1), {}
        for key, probe in self._keyed_probes():
            ratio = probe.follow(tracks, key, cells, readable[key], probing, windows.stopped)
            score, hints[probe.fault] = np.maximum(score, ratio), probing & (ratio > self.release)
        score[~ready] = np.nan
        return Assessment(
            score=score,
            quiet=(score < self.usual_score) & (np.abs(statistics) < self.charts.ceilings).all(axis=1),
            warning=np.zeros(len(score), bool),
            blind=windows.blind,
            stopped=windows.stopped,
            stalled=windows.stalled,
            sensors=windows.sensors,
            window=cells[:, : NAMED_ROWS * values.shape[1]],
            hints=hints,
            explain=lambda rows: self._explain(windows, statistics, rows),
        )

    def _statistics(self, cells: np.ndarray, mode: np.ndarray) -> np.ndarray:
        """One column a chart. Fills the cells' holes."""
        if len(self.baselines) == 1:
            return self._statistics_in(self.baselines[0], cells)
        statistics = np.empty((len(cells), len(self.charts.limits)))
        for rows, baseline in self._by_mode(mode):
            filled = cells[rows]
            statistics[rows], cells[rows] = self._statistics_in(baseline, filled), filled
        return statistics

    def _statistics_in(self, baseline: Baseline, cells: np.ndarray) -> np.ndarray:
        baseline.fill(cells)
        own = [self.own.statistics(cells[:, : NAMED_ROWS * baseline.channels])] if self.own else []
        return general_statistics(baseline, cells, *own) if self.general else own[0]

    def _explain(
        self, windows: Windows, statistics: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        cells, mode, channels = windows.cells[rows], windows.mode[rows], self.windower.means.shape[1]
        blame, expected = np.empty((2, len(rows), channels))
        for some, baseline in self._by_mode(mode):
            blame[some], expected[some] = baseline.reconstruct(cells[some])
        blame[blame < 1e-6] = 0  # A filled channel is blameless, up to round-off.
        if self.general:
            # A channel that is far from its history counts only as far as its own charts mind.
            levels, surprises = slice(channels), slice(channels, 2 * channels)
            ratios = statistics[rows] / self.charts.limits
            minded = np.maximum(ratios[:, levels] ** 2, ratios[:, surprises]) + 0.2
            blame = np.sqrt(blame / self.charts.limits[surprises] * minded)
        return blame, self.windower.means[mode] + self.windower.scales[mode] * expected

    def _by_mode(self, mode: np.ndarray) -> list[tuple[np.ndarray | slice, Baseline]]:
        if len(self.baselines) == 1:
            return [(slice(None), self.baselines[0])]
        return [(mode == number, self.baselines[number]) for number in np.unique(mode)]

    def _keyed_probes(self) -> list[tuple[str, Probe]]:
        return [(f"probe{number}", probe) for number, probe in enumerate(self.probes)]
