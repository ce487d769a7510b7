"""Search a method's parameters. A point of the search is one step on each parameter's ladder of values."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any, Literal

import numpy as np
from msgspec.structs import replace

from monitor.core.errors import InputError
from monitor.training.method import KERNELS, Method
from monitor.training.settings import Settings

Strategy = Literal["grid", "swarm"]
Point = tuple[int, ...]

LADDERS: dict[str, tuple[float, ...]] = {
    "dimension": (4, 8, 16, 32, 64),
    "smoothing": (0.04, 0.08, 0.15, 0.3, 0.6),
    "svm_c": (0.1, 1.0, 10.0, 100.0, 1000.0),
    "svm_gamma": (0.0625, 0.25, 1.0, 4.0, 16.0),
    "kernel_width": (1.0, 4.0, 16.0, 64.0, 256.0, 1024.0),
    "neighbours": (3, 5, 10, 20, 40),
    "regularisation": (1e-5, 1e-4, 1e-3, 1e-2, 1e-1),
    "heat": (0.5, 1.0, 2.0, 8.0),
    "rivals": (3, 6, 12, 24),
}
WORTHWHILE = 0.002  # A smaller gain is noise, and the starting settings stay.
PARTICLES = 6


def parameters_of(method: Method) -> list[str]:
    """Those that this method uses."""
    ndge = "ndge" in method.projection
    graph = ndge or method.projection == "lpp"
    used = {
        "svm_c": method.classifier == "svm",
        "svm_gamma": method.classifier == "svm",
        "kernel_width": method.projection in KERNELS,
        "neighbours": graph or method.classifier == "knn",
        "regularisation": graph or method.projection == "fda",
        "heat": graph,
        "rivals": ndge,
    }
    return [name for name in LADDERS if used.get(name, True)]


def value_of(settings: Settings, name: str) -> Any:
    return getattr(settings if name == "smoothing" else settings.method, name)


@dataclass
class Search:
    start: Settings
    ladders: dict[str, list[Any]]  # None, as a dimension, is the one chosen from the data
    merits: dict[Point, float] = field(default_factory=dict)  # in the order tried

    @classmethod
    def of(cls, start: Settings, names: Sequence[str] = ()) -> "Search":
        used = parameters_of(start.method)
        if unused := [name for name in names if name not in used]:
            raise InputError(f"this method does not use {unused[0]}; it has {', '.join(used)}")
        ladders = {name: {*LADDERS[name], value_of(start, name)} for name in names or used}
        return cls(start, {name: sorted(values, key=lambda v: v or 24) for name, values in ladders.items()})

    @property
    def origin(self) -> Point:
        return tuple(ladder.index(value_of(self.start, name)) for name, ladder in self.ladders.items())

    @property
    def best(self) -> Point:
        best = max(self.merits, key=self.merits.__getitem__)
        return best if self.merits[best] > self.merits[self.origin] + WORTHWHILE else self.origin

    def values(self, point: Point) -> dict[str, Any]:
        return {name: ladder[step] for (name, ladder), step in zip(self.ladders.items(), point, strict=True)}

    def settings(self, point: Point) -> Settings:
        values = self.values(point)
        smoothing = values.pop("smoothing", self.start.smoothing)
        return replace(self.start, smoothing=smoothing, method=replace(self.start.method, **values))

    def sensitivity(self) -> dict[str, dict[Any, float]]:
        """For each parameter, the merit of each value that was tried with the others as they started."""
        return {
            name: {
                value: self.merits[point]
                for step, value in enumerate(ladder)
                if (point := self._moved(axis, step)) in self.merits
            }
            for axis, (name, ladder) in enumerate(self.ladders.items())
        }

    def run(self, merit: Callable[[Settings], float], strategy: Strategy, seconds: float) -> None:
        """Starts no trial that is likely to end after the budget. The first always runs."""
        deadline, slowest = monotonic() + seconds, 0.0
        moves = self._single_moves()
        later = self._grid() if strategy == "grid" else self._swarm()
        # Sensitivity comes first: the grid takes every single move, the swarm two a parameter.
        early = moves if strategy == "grid" else moves[: 2 * len(self.ladders)]
        for point in itertools.chain([self.origin], early, later):
            began = monotonic()
            if self.merits and began + slowest > deadline:
                return
            if point not in self.merits:
                self.merits[point] = merit(self.settings(point))
                slowest = max(slowest, monotonic() - began)

    def _moved(self, axis: int, step: int) -> Point:
        return (*self.origin[:axis], step, *self.origin[axis + 1 :])

    def _single_moves(self) -> list[Point]:
        """The parameters take turns, each from its ends inwards, so that a short budget covers them all."""
        turns = []
        for axis, ladder in enumerate(self.ladders.values()):
            steps = sorted(range(len(ladder)), key=lambda step: (min(step, len(ladder) - 1 - step), -step))
            turns.append([self._moved(axis, step) for step in steps if step != self.origin[axis]])
        return [point for turn in itertools.zip_longest(*turns) for point in turn if point]

    def _grid(self) -> Iterator[Point]:
        """Every point, those that the single moves make most promising first."""
        gains = sum(np.ix_(*(list(merits.values()) for merits in self.sensitivity().values())), np.zeros(()))
        for place in np.argsort(-gains, axis=None, kind="stable"):
            yield tuple(map(int, np.unravel_index(place, gains.shape)))

    def _swarm(self) -> Iterator[Point]:
        rng = np.random.default_rng(0)
        tops = np.array([len(ladder) - 1 for ladder in self.ladders.values()])
        leaders = sorted(self.merits, key=self.merits.__getitem__, reverse=True)
        bests = list(itertools.islice(itertools.cycle(leaders), PARTICLES))
        places = np.array(bests, float)
        speeds = rng.uniform(-0.5, 0.5, places.shape) * tops
        for _ in range(100):
            for number, (place, speed) in enumerate(zip(places, speeds, strict=True)):
                own, shared = 1.5 * rng.random((2, len(tops)))
                leader = max(bests, key=self.merits.__getitem__)
                speed[:] = 0.72 * speed + own * (bests[number] - place) + shared * (leader - place)
                place[:] = (place + speed).clip(0, tops)
                point = tuple(place.round().astype(int).tolist())
                yield point
                bests[number] = max(bests[number], point, key=self.merits.__getitem__)
