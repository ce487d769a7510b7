"""Fit the process detector, sharing one false alarm budget among its charts."""

import numpy as np

from monitor.core.charts import Charts, ProjectedDistance, Wandering
from monitor.core.process import NAMED_ROWS, ProcessDetector, general_statistics
from monitor.core.projections import Chain, Kernel, Projection
from monitor.core.windows import Windower
from monitor.training import limits
from monitor.training.allowance import Allowance
from monitor.training.baselines import fit_baselines, folds
from monitor.training.probes import WeakFault, fit_probes
from monitor.training.windows import Examples

# Shares of the false alarm rate. The rest goes to hysteresis, and is the margin.
SURPRISES, LEVELS, WHOLE, OWN, PROBES = 0.2, 0.05, 0.01, 0.02, 0.3
BACKTEST = 0.5  # of the rate, for the general charts together
WEAK = 0.8  # A known fault that is detected in a smaller share of its rows may get a probe.
KERNEL_MARGIN = 2.5  # A kernel's T² grows with the fourth power of a row, so its tail is long.
SUDDEN = 3  # deviations in one step, at the least
CAUTION = 10  # over the root of the rows: the share by which a channel's errors may exceed their estimate


class DetectorFit:
    """In two steps, since the method's projection is fitted to the rows that the first detects."""

    def __init__(
        self, windower: Windower, normal: Examples, faulty: Examples, far: float, weight: float
    ) -> None:
        """Fits the baselines and the general charts. Fills the examples' holes."""
        self.windower, self.normal, self.faulty, self.far = windower, normal, faulty, far
        self.channels = channels = windower.means.shape[1]
        newest = np.nan_to_num(normal.cells[:, :channels])
        self.allowance = Allowance(newest, normal.mode, windower.means, windower.scales)
        self.baselines, self.statistics = fit_baselines(normal, self.allowance)

        # A regression errs more on new rows than on those that it was fitted to, by about this ratio.
        rows, width = 0.9 * np.bincount(normal.mode).min(), normal.cells.shape[1]
        inflation = (1 + CAUTION / np.sqrt(rows)) * min((rows + width) / max(rows - width, 1), 4)
        levels, each, whole = np.split(self.statistics, (channels, 2 * channels), axis=1)
        self.charts = limits.joined(
            limits.level_charts(levels, weight, LEVELS * far / channels, self.allowance.wander),
            limits.square_charts(each, weight, SURPRISES * far / channels, inflation),
            limits.square_charts(whole, weight, WHOLE * far, least=0.3),
        )
        self.charts, _ = limits.backtest(self.charts, self.statistics, BACKTEST * far)
        self.caught = self._alarms_on(faulty)

    def finish(self, projection: Projection | None) -> tuple[ProcessDetector, np.ndarray]:
        """Adds the method's own charts and the probes. Also gives the normal rows' score, out of fold."""
        own, charts, statistics = None, self.charts, self.statistics
        if projection:
            own, unseen = fit_own(projection, self.named(self.normal), self.allowance)
            added = limits.square_charts(unseen, charts.weight, OWN * self.far, least=unseen.mean(axis=0))
            is_kernel = isinstance(projection.back if isinstance(projection, Chain) else projection, Kernel)
            charts = limits.joined(charts, limits.widened(added, KERNEL_MARGIN if is_kernel else 1))
            statistics = np.column_stack((statistics, unseen))
        charts, score = limits.backtest(charts, statistics, BACKTEST * self.far)

        faults = {name: self.faulty.labels == name for name in np.unique(self.faulty.labels)}
        weak = {
            name: WeakFault(self.faulty.cells[rows], self.caught[rows])
            for name, rows in faults.items()
            if self.caught[rows].mean() < WEAK
        }
        probes = []
        found = fit_probes(self.normal.cells, weak, self.baselines[0], self.allowance, PROBES * self.far)
        for probe, healthy in found:
            probes.append(probe)
            score[-len(healthy) :] = np.maximum(score[-len(healthy) :], healthy)
        detector = ProcessDetector(
            release=limits.RELEASE,
            windower=self.windower,
            baselines=self.baselines,
            general=True,
            own=own,
            charts=charts,
            wandering=self._wandering(),
            probes=tuple(probes),
            usual_score=float(np.quantile(score, 0.95)),
        )
        return detector, score

    def finish_textbook(self, projection: Projection) -> tuple[ProcessDetector, np.ndarray]:
        """The method's own statistics alone, unsmoothed, with the limits that its training rows give."""
        own, _ = fit_own(projection, self.named(self.normal), self.allowance)
        statistics = own.statistics(self.named(self.normal))
        bounds = np.quantile(statistics, 1 - self.far / statistics.shape[1], axis=0) + 1e-12
        charts = Charts(1.0, np.zeros(len(bounds)), 1e9 * bounds, bounds)
        detector = ProcessDetector(1.0, self.windower, self.baselines, False, own, charts, None, (), 1.0)
        return detector, (statistics / bounds).max(axis=1)

    def named(self, examples: Examples) -> np.ndarray:
        return examples.cells[:, : NAMED_ROWS * self.channels]

    def _wandering(self) -> Wandering | None:
        channels = np.flatnonzero(self.allowance.wander > 1.1)
        sudden = np.maximum(self.windower.sensors.spike / self.windower.scales.min(axis=0), SUDDEN)
        return (
            Wandering(channels, self.allowance.wander[channels], sudden[channels]) if len(channels) else None
        )

    def _alarms_on(self, examples: Examples) -> np.ndarray:
        caught = np.zeros(len(examples), bool)
        statistics = np.empty((len(examples), self.statistics.shape[1]))
        for mode, baseline in enumerate(self.baselines):
            rows = examples.mode == mode
            cells = examples.cells[rows]
            baseline.fill(cells)
            examples.cells[rows], statistics[rows] = cells, general_statistics(baseline, cells)
        for spell in examples.spells():
            caught[spell] = limits.alarmed(np.abs(limits.follow(self.charts, statistics[spell])).max(axis=1))
        return caught


def fit_own(
    projection: Projection, window: np.ndarray, allowance: Allowance
) -> tuple[ProjectedDistance, np.ndarray]:
    """The distance to the normal centre in the method's space, and its statistics out of fold."""
    z = projection.apply(window)
    some = window[:: len(window) // 3000 + 1]
    moves = projection.apply(some + allowance.sample(*some.shape)) - projection.apply(some)
    extra = moves.T @ moves / len(moves) + (1e-9 * z.var(axis=0).mean() + 1e-30) * np.eye(z.shape[1])

    mean = z.mean(axis=0)

    def distance(covariance: np.ndarray) -> ProjectedDistance:
        return ProjectedDistance(projection, mean, np.linalg.inv(np.linalg.cholesky(covariance + extra)).T)

    unseen = [distance(covariance).statistics(window[held]) for held, covariance in folds(z - mean)]
    return distance(np.atleast_2d(np.cov(z.T))), np.concatenate(unseen)
