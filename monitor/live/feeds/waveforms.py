"""The feed of a vibration model: blocks of samples become windows, and windows become rows of features."""

import math
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.core.errors import InputError
from monitor.core.times import SECOND
from monitor.core.vibration.stream import Stream, Window
from monitor.core.vibration.waveform import Waveform
from monitor.live.feeds.config import FeedConfig
from monitor.live.feeds.feed import MAX_PAYLOAD, BadMessage, Message, Rejection, Samples
from monitor.live.feeds.formats import Decoder, printable
from monitor.live.feeds.formats.base import objects, parse_json
from monitor.live.feeds.stamps import instant, refuse_future
from monitor.live.feeds.topics import TopicPattern
from monitor.live.feeds.waveform_blocks import RAW, Block, decode_json, decode_raw, decode_speed

STATE_VERSION = 1
MAX_SENSORS = 20_000  # Each holds up to two windows.
PATIENCE = 2 * SECOND  # After this silence, a burst that is shorter than a window is over.
EVERY_ASSET = ""


class Cut(NamedTuple):
    asset: str
    samples: np.ndarray
    time: int
    sample_rate: float
    rpm: float
    label: str


class WaveformFeed:
    def __init__(self, config: FeedConfig, waveform: Waveform) -> None:
        if config.format != "json" and config.format not in RAW:
            raise InputError(
                f"a vibration model takes the formats json, float32 and int16, not {config.format}"
            )
        self.config, self.waveform, self.given = config, waveform, config.waveform
        try:
            waveform.length(self.given.sample_rate or waveform.sample_rate)
        except InputError as error:
            raise InputError(f"the feed on {config.topic!r}: {error}") from error
        self.decoder = Decoder(msgspec.structs.replace(config, format="json"))
        self.speed_pattern = (
            TopicPattern(self.given.speed_topic, ("asset",)) if self.given.speed_topic else None
        )
        self.subscriptions = [
            each.subscription for each in (self.decoder.pattern, self.speed_pattern) if each
        ]
        # Stored streams are of use only for the same windows.
        self._prefix = f"{STATE_VERSION}:{waveform.sample_rate}:{waveform.window}:{waveform.axes}/"
        self._streams: dict[str, Stream] = {}
        self._speeds: dict[str, float] = {}
        self._due: dict[str, tuple[int, str]] = {}  # when each short burst ends, and its topic
        self._latest: dict[str, Cut] = {}
        self._changed: set[str] = set()
        self._obsolete: list[str] = []
        self._cuts: list[Cut] = []
        self._rejections: list[Rejection] = []

    def matches(self, topic: str) -> bool:
        return any(
            each and each.match(topic) is not None for each in (self.decoder.pattern, self.speed_pattern)
        )

    def take(self, messages: list[Message], now: int) -> Samples:
        for message in messages:
            try:
                self._take(message)
            except BadMessage as fault:
                self._rejections.append(Rejection(fault.reason, message.topic, fault.detail))
            except (ValueError, TypeError, OverflowError, RecursionError) as error:
                self._rejections.append(
                    Rejection("malformed", message.topic, f"not a waveform: {error}"[:200])
                )
        if not messages:
            for asset, (due, topic) in list(self._due.items()):
                if due <= now:
                    self._finish(asset, topic)
        cuts, rejections, self._cuts, self._rejections = self._cuts, self._rejections, [], []
        for asset, cut in {cut.asset: cut for cut in cuts}.items():
            self._latest[asset] = cut._replace(samples=cut.samples.copy())  # A view would keep its message.
        assets, times = [cut.asset for cut in cuts], np.array([cut.time for cut in cuts], np.int64)
        return Samples(assets, times, self._rows(cuts), [cut.label for cut in cuts], rejections)

    def envelope(self, asset: str) -> dict[str, Any] | None:
        """The envelope spectrum of the asset's latest window, with the defects' frequencies."""
        cut = self._latest.get(asset)
        return cut and self.waveform.envelope(cut.samples, cut.sample_rate, cut.rpm)

    def changes(self) -> dict[str, bytes | None]:
        entries: dict[str, bytes | None] = dict.fromkeys(self._obsolete)
        for asset in self._changed:
            state = self._streams.get(asset), self._speeds.get(asset), self._due.get(asset)
            entries[self._prefix + asset] = None if state == (None,) * 3 else msgspec.msgpack.encode(state)
        self._changed, self._obsolete = set(), []
        return entries

    def restore(self, entries: dict[str, bytes]) -> None:
        self._obsolete = [key for key in entries if not key.startswith(self._prefix)]
        decoder = msgspec.msgpack.Decoder(tuple[Stream | None, float | None, tuple[int, str] | None])
        tables: tuple[dict[str, Any], ...] = self._streams, self._speeds, self._due
        for key in entries.keys() - self._obsolete:
            with suppress(msgspec.DecodeError):
                for table, value in zip(tables, decoder.decode(entries[key]), strict=True):
                    if value is not None:
                        table[key.removeprefix(self._prefix)] = value

    def forget(self, asset: str) -> None:
        for table in (self._streams, self._speeds, self._due, self._latest):
            table.pop(asset, None)
        self._changed.add(asset)

    def notices(self) -> list[str]:
        return []

    def _take(self, message: Message) -> None:
        topic, payload, axes = message.topic, message.payload, self.waveform.axes
        if len(payload) > MAX_PAYLOAD:
            raise BadMessage("too_large", f"a payload may have {MAX_PAYLOAD} bytes: send shorter blocks")
        if self.speed_pattern and (names := self.speed_pattern.match(topic)) is not None:
            self._set_speed(printable(names.get("asset", EVERY_ASSET)), decode_speed(parse_json(payload)))
        elif (names := self.decoder.pattern.match(topic)) is None:
            return
        elif (kind := RAW.get(self.config.format)) is not None:
            self._add(
                self.decoder.asset(topic, names), decode_raw(payload, kind, axes, self.given.scale), message
            )
        else:
            for document in objects(parse_json(payload)):
                stated = document.get(self.config.asset_key or "")
                asset = self.decoder.asset(topic, names, None if stated is None else str(stated))
                document["timestamp"] = document.get(self.config.time_key or "timestamp")
                self._add(asset, decode_json(document, axes, self.given.scale), message)

    def _add(self, asset: str, block: Block, message: Message) -> None:
        stream = self._streams.get(asset) or Stream()
        rate = block.sample_rate or self.given.sample_rate or self.waveform.sample_rate
        if math.isclose(rate, stream.sample_rate, rel_tol=1e-3):  # Some sensors report the rate they measure.
            rate = stream.sample_rate
        try:
            length = self.waveform.length(rate)
        except InputError as error:
            raise BadMessage("sample_rate", str(error)) from error
        duration, label = round(len(block.samples) / rate * SECOND), printable(block.label)
        if asset not in self._streams:
            _check_room(self._streams)
        start = self._start(stream, block, duration, message)
        self._streams[asset] = stream
        if not stream.continues(start, duration, rate, stamped=block.stamp is not None):
            self._finish(asset, message.topic)
        if block.rpm is not None:
            self._set_speed(asset, block.rpm)
        stream.sample_rate, stream.label = rate, label
        for window in stream.add(block.samples, start, length):
            self._cut(asset, stream, window)
        if self.given.bursts:
            self._finish(asset, message.topic)
        elif stream.begun:
            self._due.pop(asset, None)
        else:
            self._due[asset] = message.arrived + PATIENCE, message.topic
        self._changed.add(asset)

    def _start(self, stream: Stream, block: Block, duration: int, message: Message) -> int:
        """When the block's first sample was taken."""
        if block.stamp is None:
            if message.retained:
                raise BadMessage("retained", "a retained block without a timestamp may be of any age")
            return message.arrived - duration
        start = instant(block.stamp, self.decoder.zone, message.arrived)
        refuse_future(start, message.arrived, self.config.max_ahead)
        if start <= stream.start:
            reason = "duplicate" if start == stream.start else "late"
            raise BadMessage(reason, "its timestamp is no later than that of the block before")
        return start

    def _set_speed(self, asset: str, rpm: float) -> None:
        if asset not in self._speeds:
            _check_room(self._speeds)
        self._speeds[asset] = abs(rpm)
        self._changed.add(asset)

    def _finish(self, asset: str, topic: str) -> None:
        stream = self._streams[asset]
        self._due.pop(asset, None)
        self._changed.add(asset)
        if window := stream.finish(self.waveform.axes):
            try:
                self.waveform.check_burst(window.samples.shape[1], stream.sample_rate)
                self._cut(asset, stream, window)
            except InputError as error:
                self._rejections.append(Rejection("too_short", topic, str(error)))

    def _cut(self, asset: str, stream: Stream, window: Window) -> None:
        rpm = self._speeds.get(asset, self._speeds.get(EVERY_ASSET, self.given.rpm or math.nan))
        self._cuts.append(Cut(asset, *window, stream.sample_rate, rpm, stream.label))

    def _rows(self, cuts: list[Cut]) -> np.ndarray:
        """Windows of the same rate and length are measured together, whichever sensors they came from."""
        groups = defaultdict(list)
        for row, cut in enumerate(cuts):
            groups[cut.sample_rate, cut.samples.shape].append(row)
        values = np.empty((len(cuts), len(self.waveform.channels)))
        for (rate, _), rows in groups.items():
            windows, rpm = (
                [cuts[row].samples for row in rows],
                np.array([cuts[row].rpm for row in rows]),
            )
            values[rows] = self.waveform.rows(windows, rate, rpm)
        return values


def _check_room(table: dict[str, Any]) -> None:
    if len(table) >= MAX_SENSORS:
        raise BadMessage("too_many_assets", f"a feed may have {MAX_SENSORS} sensors")
