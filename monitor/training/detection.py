"""Fit the process detector."""

import numpy as np
from scipy import stats

from monitor.core.charts import Charts, ProjectedDistance
from monitor.core.process import ProcessDetector, general_statistics
from monitor.core.projections import Projection
from monitor.training.baselines import Allowance, folds
from monitor.training.limits import RELEASE, alarmed, fit_charts, follow, widened
from monitor.training.probes import fit_probes

SHARES = [0.2, 0.1, 0.02, 0.02, 0.3]
INFL, LEVEL, OWN = 1.5, 1, 1


def fit_own(
    projection: Projection, window: np.ndarray, allowance: Allowance
) -> tuple[ProjectedDistance, np.ndarray]:
    z = projection.apply(window)
    some = window[:: len(window) // 5000 + 1]
    moves = projection.apply(some + allowance.sample(*some.shape)) - projection.apply(some)
    extra = moves.T @ moves / len(moves) + 1e-9 * z.var(axis=0).mean() * np.eye(z.shape[1])

    def distance(mean: np.ndarray, covariance: np.ndarray) -> ProjectedDistance:
        return ProjectedDistance(projection, mean, np.linalg.inv(np.linalg.cholesky(covariance + extra)).T)

    unseen = np.concatenate([distance(mean, cov).statistics(window[held]) for held, mean, cov in folds(z)])
    return distance(z.mean(axis=0), np.atleast_2d(np.cov(z.T))), unseen


PW, LM, LD, NZ, RW, LF, LC = 1, 1, 2, 1, 30, 20, 3


def level_charts(z, weight, chance, wander):
    from monitor.training.limits import effective_rows, ewma

    smoothed = ewma(z.clip(-6, 6), weight)
    rows = effective_rows(smoothed)
    noise = np.clip(np.diff(z, axis=0).var(axis=0) / 2 / (z.var(axis=0) + 1e-12), 1e-3, 1)

    limits = (
        LM
        * stats.t.isf(chance / 2, np.maximum(LD * rows, LF))
        * np.maximum(smoothed.std(axis=0), 0.15)
        * wander
    )
    return Charts(weight, np.zeros(len(limits)), LC * limits, limits)


def fit_detector(normal, faulty, windower, baselines, allowances, statistics, projection, settings):
    channels = windower.means.shape[1]
    own, far = None, settings.far
    rows, width = normal.cells.shape
    inflation = min((0.9 * rows + width) / max(0.9 * rows - width, 1), 4) * INFL
    chances = np.append(np.full(channels, SHARES[0] / channels), SHARES[2])
    least = np.append(np.full(channels, inflation), 0.3)
    if projection:
        own, unseen = fit_own(projection, normal.cells[:, : 2 * channels], allowances[0])
        statistics = np.column_stack((statistics, unseen))
        chances = np.append(chances, [SHARES[3]] * unseen.shape[1])
        least = np.append(least, [OWN] * unseen.shape[1])
    charts = fit_charts(statistics[:, channels:], settings.smoothing, chances * far, least, far)
    levels = level_charts(
        statistics[:, :channels], settings.smoothing, SHARES[1] * far / channels, allowances[0].wander
    )
    charts = Charts(
        charts.weight,
        *(np.append(getattr(levels, f), getattr(charts, f)) for f in ("usual", "ceilings", "limits")),
    )
    while True:
        ratios = np.abs(follow(charts, statistics))
        score = ratios.max(axis=1)
        alarm = alarmed(score)
        if alarm.mean() <= far / 2:
            break
        charts = widened(charts, np.where((ratios > 1).any(axis=0), 1.1, 1))
    weak = {}
    for fault in np.unique(faulty.labels):
        cells = faulty.cells[faulty.labels == fault]
        seen = np.column_stack(
            (general_statistics(baselines[0], cells), own.statistics(cells[:, : 2 * channels]))
        )
        caught = alarmed(np.abs(follow(charts, seen)).max(axis=1))
        if caught.mean() < 0.8:
            weak[fault] = cells, caught
    probes = fit_probes(normal.cells, weak, allowances[0], SHARES[4] * far)
    score = np.max([score, *(s for _, s in probes)], axis=0)
    notes = {"backtest_far": float(alarmed(score).mean())}
    return ProcessDetector(
        RELEASE,
        windower,
        baselines,
        True,
        own,
        charts,
        tuple(p for p, _ in probes),
        float(np.quantile(score, 0.75)),
        charts.limits[channels : 2 * channels],
    ), notes
