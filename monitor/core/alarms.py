"""The alarm's state machine.

    warming ──> normal ──score above 1 for the on delay──> alarm
                normal <──score below the release level for the off delay── alarm

A row without a score (warming after a gap, or blind) changes nothing, so an open alarm stays open.
A stopped plant closes it.
"""

from dataclasses import replace
from enum import IntEnum

import msgspec
import numpy as np

from monitor.core.stages import Assessment
from monitor.core.times import SECOND
from monitor.core.tracks import Fields, Tracks

FIELDS: Fields = [("side", np.int8), ("side_since", np.int64), ("latch", bool), ("last_score", float)]


class State(IntEnum):
    WARMING = 0
    NORMAL = 1
    ALARM = 2
    STOPPED = 3
    BLIND = 4


class Delays(msgspec.Struct, frozen=True):
    """Seconds, by the samples' own timestamps."""

    on: float = 0
    off: float = 0


def latch(tracks: Tracks, times: np.ndarray, seen: Assessment, release: float, delays: Delays) -> np.ndarray:
    """Whether an alarm is open at each row."""
    high, low = seen.score > 1, seen.score < release
    if delays.on or delays.off:
        side = high.astype(np.int8) - low
        since = tracks.hold("side_since", times, side != tracks.previous("side", side))
        high &= times - since >= delays.on * SECOND
        low &= times - since >= delays.off * SECOND
    return tracks.hold("latch", high, high | low | seen.stopped)


def ride_through_stalls(tracks: Tracks, seen: Assessment, alarm: np.ndarray) -> Assessment:
    """Keep the last score while readings stand still: briefly, or in an alarm, as when a plant trips."""
    last_score = tracks.hold("last_score", seen.score, ~np.isnan(seen.score))
    riding = seen.stalled & (alarm | ~seen.blind) & (last_score > 0)
    if not riding.any():
        return seen
    return replace(seen, score=np.where(riding, last_score, seen.score), blind=seen.blind & ~riding)


def states(seen: Assessment, alarm: np.ndarray) -> np.ndarray:
    state = np.full(len(alarm), State.NORMAL, np.int8)
    state[np.isnan(seen.score)] = State.WARMING
    state[alarm] = State.ALARM
    state[seen.blind] = State.BLIND
    state[seen.stopped] = State.STOPPED
    return state
