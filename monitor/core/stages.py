"""What the engine asks of a model's two stages: a detector, and a namer that says which fault it is."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, dataclass_transform

import msgspec
import numpy as np

from monitor.core.tracks import Fields, Tracks

Weight = Annotated[float, msgspec.Meta(gt=0, le=1)]  # of a new value in an EWMA


@dataclass_transform(frozen_default=True)  # Type checkers do not see that subclasses are frozen too.
class Frozen(msgspec.Struct, frozen=True, eq=False, dict=True, tag=True, forbid_unknown_fields=True):
    """A part of a model. Its class name and its fields are the model file's format."""


class Sensor(IntEnum):
    OK = 0
    DEAD = 1
    FROZEN = 2
    OUT_OF_RANGE = 3
    CLIPPED = 4


@dataclass(frozen=True)
class Assessment:
    """A detector's view of a batch, one entry a row."""

    score: np.ndarray  # smoothed distance over its limit; NaN while warming, blind or stopped
    quiet: np.ndarray  # the score is at its usual level, so a fault's onset lies later
    warning: np.ndarray
    blind: np.ndarray
    stopped: np.ndarray
    sensors: np.ndarray  # rows by channels, int8 Sensor values
    window: np.ndarray  # what the namer sees: scaled and finite
    # For some rows: each channel's share of the blame (>= 0), and its expected value in its own unit.
    explain: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    # For one row: any further facts for its event.
    evidence: Callable[[int], dict[str, Any]] = lambda row: {}
    # Known faults, each with the rows in which a chart of its own holds the alarm.
    hints: dict[str, np.ndarray] = field(default_factory=dict)
    # Most channels stand still, so the row has no score of its own.
    stalled: np.ndarray | bool = False


class Detector(Frozen):
    release: float  # an alarm clears once the score is below this

    def fields(self) -> Fields:
        """What it remembers of each asset."""
        raise NotImplementedError

    def assess(self, tracks: Tracks, values: np.ndarray, steps: np.ndarray) -> Assessment:
        """`values` may hold NaN. `steps` counts periods since the row before: infinite after a gap."""
        raise NotImplementedError


class Namer(Frozen):
    faults: tuple[str, ...]
    centres: tuple[str, ...]  # the classes to whose centres it measures distances

    def fields(self) -> Fields:
        raise NotImplementedError

    def distances(self, tracks: Tracks, window: np.ndarray, restart: np.ndarray) -> np.ndarray:
        """Smoothed distances to the class centres. Called with every scored row."""
        raise NotImplementedError

    def name(
        self, tracks: Tracks, window: np.ndarray, raised: np.ndarray, hints: dict[str, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's choice, and its probabilities, over `faults` and then `unknown`.

        Called with the scored rows of alarms only. `raised` marks an alarm's first row.
        """
        raise NotImplementedError
