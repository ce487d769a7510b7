"""Fit the process detector."""

import numpy as np

from monitor.core.charts import ProjectedDistance
from monitor.core.process import ProcessDetector
from monitor.core.projections import Projection
from monitor.training.baselines import Allowance, folds
from monitor.training.limits import RELEASE, alarmed, fit_charts, follow, widened

SHARES = [0.3, 0.02, 0.05, 0.02]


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


def fit_detector(normal, faulty, windower, baselines, allowances, statistics, projection, settings):
    channels = windower.means.shape[1]
    own, far = None, settings.far
    chances = np.repeat(np.array(SHARES[:3]) / [channels, channels, 1], [channels, channels, 1])
    if projection:
        own, unseen = fit_own(projection, normal.cells[:, : 2 * channels], allowances[0])
        statistics = np.column_stack((statistics, unseen))
        chances = np.append(chances, [SHARES[3]] * unseen.shape[1])
    charts = fit_charts(statistics, settings.smoothing, chances * far, far)
    while True:
        score = follow(charts, statistics).max(axis=1)
        alarm = alarmed(score)
        if alarm.mean() <= far / 2:
            break
        charts = widened(charts, 1.03)
    notes = {"backtest_far": float(alarm.mean())}
    return ProcessDetector(
        RELEASE,
        windower,
        baselines,
        True,
        own,
        charts,
        (),
        float(np.quantile(score, 0.75)),
        charts.limits[:channels],
    ), notes
