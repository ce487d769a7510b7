"""What the engine returns."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from monitor.core.model import Model
from monitor.core.run import UNKNOWN

NONE = -1  # in place of an index, where there is no diagnosis or no channel
REVIEW_BELOW = 0.7  # A diagnosis with less confidence needs review.


class Blame(msgspec.Struct, frozen=True):
    name: str
    actual: float | None
    expected: float


class Event(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    model: str
    asset: str
    type: str
    timestamp: str
    diagnosis: str | None
    alarm_id: str | None = None  # the id of the episode's `raised` event
    score: float | None = None
    confidence: float | None = None
    needs_review: bool | None = None
    onset: str | None = None
    channels: tuple[Blame, ...] = ()
    probabilities: dict[str, float] = {}
    sensors: dict[str, str] = {}
    evidence: dict[str, Any] = {}


def event_id(model: str, asset: str, kind: str, time: int) -> str:
    """The same for the same event, whichever process finds it and however often."""
    return hashlib.blake2b(msgspec.json.encode((model, asset, kind, int(time))), digest_size=16).hexdigest()


def needs_review(diagnosis: np.ndarray, confidence: np.ndarray, model: Model) -> np.ndarray:
    return (confidence < REVIEW_BELOW) | (diagnosis == model.names.index(UNKNOWN))


@dataclass(frozen=True)
class Decisions:
    """One entry for each sample taken, grouped by asset and in time order within it."""

    rows: np.ndarray  # its place in the input
    slots: np.ndarray
    times: np.ndarray
    state: np.ndarray
    alarm: np.ndarray
    warning: np.ndarray
    score: np.ndarray
    diagnosis: np.ndarray  # index into the model's names
    confidence: np.ndarray
    probabilities: np.ndarray  # over the model's names; zeros outside an alarm
    top_channels: np.ndarray  # indices of channels, most responsible first
    gap: np.ndarray  # it follows a gap
    events: list[Event]
    duplicates: int
    late: int
