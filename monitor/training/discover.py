"""Find candidate faults and modes: cut the history into episodes that are not normal, and group those."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from monitor.core.decisions import NONE
from monitor.core.errors import InputError
from monitor.core.model import Model
from monitor.core.process import ProcessDetector
from monitor.core.projections import squared_distances
from monitor.core.run import NORMAL, UNKNOWN, UNLABELLED, Run
from monitor.core.scoring import score_run
from monitor.training.clustering import Algorithm, Clustering, agreement, cluster
from monitor.training.fit import fit_model
from monitor.training.history import gather
from monitor.training.replay import windows_at
from monitor.training.sampling import spread
from monitor.training.settings import Settings
from monitor.training.subspaces import pca

JOIN_ROWS = 30  # An alarm that returns this soon is the same episode.
FEWEST_ROWS = 10
MOST_EPISODES = 2000
DESCRIBED_ROWS = 1000
DIRECTIONS = 96
STRETCH = 40


@dataclass(frozen=True)
class Episode:
    run: Run
    rows: np.ndarray  # the alarmed ones that have a score
    diagnosis: str
    blame: Counter[int]  # how often each channel was among the most responsible
    windows: np.ndarray

    @property
    def times(self) -> tuple[int, int]:
        return self.run.times[self.rows[0]], self.run.times[self.rows[-1]]

    @property
    def truth(self) -> str:
        return UNLABELLED if self.run.labels is None else commonest(self.run.labels[self.rows])


@dataclass(frozen=True)
class Discovery:
    model: Model
    episodes: list[Episode]  # those that the model calls unknown
    known: list[Episode]
    brief: int  # alarms too short to describe
    points: np.ndarray  # one an episode
    clustering: Clustering

    @property
    def names(self) -> list[str]:
        """Each episode's group, under a name that the model does not use."""
        unused = (f"group_{n}" for n in range(1, 2 * MOST_EPISODES) if f"group_{n}" not in self.model.names)
        return np.array(list(unused))[self.clustering.groups].tolist()

    def groups(self) -> dict[str, list[Episode]]:
        groups: dict[str, list[Episode]] = {}
        for name, episode in zip(self.names, self.episodes, strict=True):
            groups.setdefault(name, []).append(episode)
        return groups

    def agreement(self) -> dict[str, float] | None:
        """With the true labels, where the data has some that name faults."""
        truth = np.array([episode.truth for episode in self.episodes])
        if np.isin(truth, (UNLABELLED, NORMAL)).all():
            return None
        return agreement(truth[truth != UNLABELLED].tolist(), self.clustering.groups[truth != UNLABELLED])

    def describe(self, episodes: list[Episode]) -> list[str]:
        """The channels most to blame, each with how it differs from normal history."""
        blame: Counter[int] = sum((episode.blame for episode in episodes), Counter())
        words = []
        for column, count in blame.most_common(4):
            if count >= max(blame.values()) / 3:
                name = self.model.channels[column]
                values = np.concatenate(
                    [e.run[e.rows].select(self.model.channels)[:, column] for e in episodes]
                )
                words.append(f"{name} {behaviour(values, *self.model.history.get(name, (0, 0))[:2])}".strip())
        return words


def behaviour(values: np.ndarray, mean: float, deviation: float) -> str:
    values = values[np.isfinite(values)]
    if not len(values) or not deviation:
        return ""
    shift, swing = (np.median(values) - mean) / deviation, values.std() / deviation
    if abs(shift) > max(1, 0.7 * swing):
        return f"{'high' if shift > 0 else 'low'} ({np.median(values):.4g}, usually {mean:.4g})"
    return f"swinging ({swing:.1f} times its usual spread)" if swing > 1.5 else "out of step with the others"


def commonest(values: np.ndarray) -> str:
    return Counter(values.tolist()).most_common(1)[0][0]


def discover(model: Model, runs: list[Run], algorithm: Algorithm, count: int | None = None) -> Discovery:
    found = [episode for run in runs if len(run) for episode in find_episodes(model, run)]
    lasting = [episode for episode in found if len(episode.rows) >= FEWEST_ROWS]
    episodes = [episode for episode in lasting if episode.diagnosis == UNKNOWN]
    if len(episodes) > MOST_EPISODES:
        raise InputError(
            f"there are {len(episodes):,} alarms to group, and the limit is {MOST_EPISODES:,}: "
            "take a shorter period with --from and --until"
        )
    points = signatures(model, episodes) if episodes else np.empty((0, 2))
    known = [episode for episode in lasting if episode.diagnosis != UNKNOWN]
    return Discovery(
        model, episodes, known, len(found) - len(lasting), points, cluster(points, algorithm, count)
    )


def find_episodes(model: Model, run: Run) -> list[Episode]:
    decisions = score_run(model, run)
    alarmed = decisions.alarm & ~np.isnan(decisions.score)
    if not alarmed.any():
        return []
    breaks = np.flatnonzero(np.diff(run.times[alarmed]) > JOIN_ROWS * model.period) + 1
    parts = (np.split(part, breaks) for part in (np.flatnonzero(alarmed), windows_at(model, run, alarmed)))
    episodes = []
    for rows, windows in zip(*parts, strict=True):
        top = decisions.top_channels[rows]
        blame = Counter(top[:, 0].tolist()) + Counter(top[:, :3].ravel().tolist())
        del blame[NONE]
        name = model.names[np.bincount(decisions.diagnosis[rows]).argmax()]
        episodes.append(Episode(run, rows, name, blame, windows[spread(len(rows), DESCRIBED_ROWS)]))
    return episodes


def signatures(model: Model, episodes: list[Episode]) -> np.ndarray:
    """Unit vectors that say in which directions an episode strays, whatever its size and its length.

    Each is the matrix logarithm of the whitened second moments, with their mean beside it to keep the sign.
    """
    width = episodes[0].windows.shape[1]
    whitener: np.ndarray = np.eye(width)
    if isinstance(model.detector, ProcessDetector):
        covariance = np.linalg.inv(model.detector.baselines[0].precision)[:width, :width]
        whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
    roots, shifts = [], []
    for episode in episodes:
        z = episode.windows @ whitener
        directions, moments = pca(z)
        # Marchenko and Pastur's edge: noise alone reaches this far in so few rows.
        excess = np.log(np.maximum(moments / (1 + np.sqrt(width / len(z))) ** 2, 1))
        excess[0] += 1e-3
        roots.append(directions[:, excess > 0] * np.sqrt(excess[excess > 0] / np.linalg.norm(excess)))
        # Only a steady shift has a sign worth keeping, so the mean counts by its share of the largest moment.
        mean = z.mean(axis=0)
        shifts.append(0.5 * mean * np.linalg.norm(mean) ** 3 / (moments[0] ** 2 + 1e-12))
    basis = pca(np.hstack(roots).T)[0][:, :DIRECTIONS]
    logarithms = [(part @ part.T).ravel() for part in (basis.T @ root for root in roots)]
    points = np.hstack((logarithms, shifts))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    points -= points.mean(axis=0)
    squares, axes = np.linalg.eigh(points @ points.T)
    return (axes * np.sqrt(squares.clip(0)))[:, :-DIRECTIONS:-1]


def fit_usual(runs: list[Run]) -> Model:
    """A model of the history's commonest behaviour, for when nobody has said what is normal."""
    runs = gather([replace(run, labels=None) for run in runs]).runs
    usual = densest_stretches(runs)
    for _ in range(2):  # The calmest stretches understate normal, so add all that they do not alarm on.
        model = fit_marked(runs, usual)
        usual = [marks | (score_run(model, run).score < 0.9) for run, marks in zip(runs, usual, strict=True)]
    return fit_marked(runs, usual)


def fit_marked(runs: list[Run], marks: list[np.ndarray]) -> Model:
    labels = (np.where(marked, NORMAL, UNLABELLED).astype(object) for marked in marks)
    return fit_model(
        [replace(run, labels=each) for run, each in zip(runs, labels, strict=True)], Settings(modes=1)
    )


def densest_stretches(runs: list[Run]) -> list[np.ndarray]:
    """Marks the fifth of the history whose stretches are most alike in level and in spread."""
    values = np.concatenate([run.values for run in runs])
    values = np.where(np.isfinite(values), values, np.nan)
    values = np.where(np.isnan(values), np.nanmedian(values, axis=0), values)
    stretches = np.array_split(values, np.clip(len(values) // STRETCH, 2, 3000))
    means, spreads = (
        np.array([measure(part, axis=0) for part in stretches]) for measure in (np.mean, np.std)
    )
    scale = np.maximum(np.median(spreads, axis=0), 1e-3 * values.std(axis=0) + 1e-300)
    points = np.hstack(((means - np.median(means, axis=0)) / scale, 3 * np.log(spreads / scale + 0.1)))
    count = max(len(points) // 5, min(len(points) // 2, 8), 2)
    distances = squared_distances(points, points)
    centre = np.partition(distances, count - 1, axis=1)[:, count - 1].argmin()
    chosen = np.isin(np.arange(len(points)), distances[centre].argsort()[:count])
    marks = chosen.repeat([len(part) for part in stretches])
    return np.split(marks, np.cumsum([len(run) for run in runs])[:-1])
