"""Payloads that carry a block of a waveform."""

from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np

from monitor.core import spelling
from monitor.core.times import rfc3339
from monitor.live.feeds.feed import BadMessage

Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e9)]
Speed = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
RAW: dict[str, np.dtype] = {"float32": np.dtype("<f4"), "int16": np.dtype("<i2")}
SYNONYMS = {
    **dict.fromkeys(("values", "data", "waveform"), "samples"),
    **dict.fromkeys(("rate", "fs", "sampleRate", "sampling_rate", "sample_rate_hz"), "sample_rate"),
}


class WaveformConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the messages leave unsaid."""

    sample_rate: Positive | None = None  # the model's, if absent
    scale: Positive = 1.0  # the model's unit, for one count
    rpm: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None  # the model's, if absent
    speed_topic: str | None = None  # a pattern on which the rpm is published
    bursts: bool = False  # no message continues the one before it


class Payload(msgspec.Struct, omit_defaults=True):
    samples: list[Any] | dict[str, list[Any]]
    timestamp: str | int | float | None = None  # of the first sample
    sample_rate: Positive | None = None
    rpm: Speed | None = None
    scale: Positive | None = None
    label: str | int | float | None = None


class Block(NamedTuple):
    samples: np.ndarray  # by axes
    stamp: object = None
    sample_rate: float | None = None
    rpm: float | None = None
    label: str = ""


def encode_block(
    time: int, samples: np.ndarray, sample_rate: float, rpm: float | None = None, label: str | None = None
) -> bytes:
    """`samples` has a column for each axis."""
    values = samples.reshape(len(samples), -1).T.tolist()
    axes = values[0] if len(values) == 1 else values
    return msgspec.json.encode(Payload(axes, rfc3339(time), sample_rate, rpm, label=label or None))


def decode_raw(payload: bytes, kind: np.dtype, axes: int, scale: float) -> Block:
    if len(payload) % (kind.itemsize * axes) or not payload:
        raise BadMessage(
            "malformed", f"{len(payload)} bytes are no whole number of {axes}-axis {kind} samples"
        )
    if payload.startswith(b'{"') and payload[:64].isascii():
        raise BadMessage("malformed", f"it is JSON, and the feed's format is {kind}")
    return Block(_scaled(np.frombuffer(payload, kind).reshape(-1, axes), scale))


def decode_json(document: dict[str, Any], axes: int, scale: float) -> Block:
    """Several axes come as a list for each, as an object of such lists, or as a list for each instant."""
    renamed = {SYNONYMS[key]: value for key, value in document.items() if key in SYNONYMS}
    payload = msgspec.convert(renamed | document, Payload, strict=False)
    given = payload.samples
    lists = [given[name] for name in sorted(given)] if isinstance(given, dict) else given
    samples = _scaled(np.array(lists, float), payload.scale or scale)
    if samples.ndim == 1:
        samples = samples[:, None]
    elif len(samples) == axes:
        samples = samples.T
    if samples.shape[1:] != (axes,) or not len(samples):
        raise BadMessage(
            "malformed", f"its samples have the shape {samples.shape}: the model's axes are {axes}"
        )
    return Block(samples, payload.timestamp, payload.sample_rate, payload.rpm, spelling.label(payload.label))


def decode_speed(document: object) -> float:
    """A number, or an object with `rpm` or `value`."""
    value = document.get("rpm", document.get("value")) if isinstance(document, dict) else document
    return msgspec.convert(value, Speed, strict=False)


def _scaled(samples: np.ndarray, scale: float) -> np.ndarray:
    if scale == 1 and samples.dtype == np.float32:
        return samples
    with np.errstate(all="ignore"):  # What overflows is no measurement, and is judged a sensor's fault.
        return np.multiply(samples, scale, dtype=np.float32)
