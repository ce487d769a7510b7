"""Payloads that carry a block of a waveform."""

from typing import Annotated

import msgspec

Positive = Annotated[float, msgspec.Meta(gt=0, lt=1e9)]


class WaveformConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the messages leave unsaid."""

    sample_rate: Positive | None = None  # the model's, if absent
    scale: Positive = 1.0  # the model's unit, for one count
    rpm: Positive | None = None  # a fixed speed; the model's, if absent
    speed_topic: str | None = None  # a pattern with {asset}, on which the rpm is published
    bursts: bool = False  # no message continues the one before it
