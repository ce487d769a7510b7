"""The feed of a process model: messages in any format become rows on the model's time grid."""

import math
import struct
import zlib
from array import array
from contextlib import suppress

import msgspec
import numpy as np

from monitor.core import spelling
from monitor.core.align import NEVER, Grid, Row
from monitor.core.model import Model
from monitor.core.times import GAP_PERIODS, SECOND
from monitor.live.feeds.channels import Channels
from monitor.live.feeds.config import FeedConfig
from monitor.live.feeds.feed import MAX_ASSETS, MAX_SAMPLES, BadMessage, Message, Rejection, Samples
from monitor.live.feeds.formats import Decoder, Sample
from monitor.live.feeds.habits import QUICK
from monitor.live.feeds.streams import Reading, Rules, Stream
from monitor.live.feeds.whole_rows import WholeRow, whole_row_reader

STATE_VERSION = 1


class TagFeed:
    def __init__(self, config: FeedConfig, model: Model) -> None:
        self.config, self.decoder, self.channels = config, Decoder(config), Channels(config, model.channels)
        self.subscriptions = [self.decoder.pattern.subscription]
        grid = Grid(model.period, spelling.staleness(model.channels, config.stale))
        resting = frozenset(map(model.channels.index, model.resting))
        default = None if config.format == "json" and not config.stale else True
        self._rules = Rules(
            grid, resting, default if config.align is None else config.align, config.trust_clock
        )
        self._sentinels = [*config.missing, *model.notes.get("reading", {}).get("missing", ())]
        self._pack = struct.Struct(f"{len(model.channels)}d").pack
        self._whole_rows = None if self._rules.align else whole_row_reader(self.decoder, self.channels)
        self._in_step = math.ceil(QUICK * model.period), GAP_PERIODS * model.period
        # Stored streams are of use only on the same grid.
        self._prefix = f"{zlib.crc32(repr((STATE_VERSION, model.channels, model.period)).encode()):08x}/"
        self._streams: dict[str, Stream] = {}
        self._changed: set[str] = set()
        self._obsolete: list[str] = []
        self._expired = NEVER  # the newest sample of any asset that has been forgotten
        self._due: dict[str, int] = {}
        self._soonest: float = math.inf
        self._start_batch()

    def matches(self, topic: str) -> bool:
        return self.decoder.pattern.match(topic) is not None

    def take(self, messages: list[Message], now: int) -> Samples:
        for message in messages:
            self._rows_before = len(self._rows)
            if self._whole_rows and (found := self._whole_rows(message)):
                self._take_whole_rows(message, *found)
            else:
                self._take_samples(message)
        if not messages and now >= self._soonest:
            self._release(now)
        samples = self._batch
        samples.times = np.array(self._times, np.int64)
        samples.values = np.frombuffer(bytearray().join(self._rows)).reshape(-1, len(self.channels.names))
        for sentinel in self._sentinels:
            samples.values[samples.values == sentinel] = np.nan
        samples.replies, self.decoder.format.replies = self.decoder.format.replies, []
        self._start_batch()
        return samples

    def changes(self) -> dict[str, bytes | None]:
        encode, streams = msgspec.msgpack.encode, self._streams
        entries: dict[str, bytes | None] = dict.fromkeys(self._obsolete)
        for asset in self._changed:
            entries[self._prefix + asset] = encode(streams[asset]) if asset in streams else None
            if asset not in streams:
                entries["expired"] = encode(self._expired)
        self._changed, self._obsolete = set(), []
        return entries | {f"format/{key}": value for key, value in self.decoder.format.changes().items()}

    def restore(self, entries: dict[str, bytes]) -> None:
        sessions = {}
        for key, stored in entries.items():
            kind, _, name = key.partition("/")
            with suppress(msgspec.DecodeError):
                if key.startswith(self._prefix):
                    self._streams[name] = stream = msgspec.msgpack.decode(stored, type=Stream)
                    if self._rules.align is False:
                        stream.aligner = None
                    self._schedule(name, stream)
                elif kind == "format":
                    sessions[name] = stored
                elif kind == "expired":
                    self._expired = msgspec.msgpack.decode(stored, type=int)
                else:
                    self._obsolete.append(key)
        self.decoder.format.restore(sessions)

    def forget(self, asset: str) -> None:
        if stream := self._streams.pop(asset, None):
            self._expired = max(self._expired, stream.newest)
            self._changed.add(asset)
            self._due.pop(asset, None)

    def notices(self) -> list[str]:
        return self.decoder.format.notices()

    def _start_batch(self) -> None:
        self._batch = Samples([], np.empty(0, np.int64), np.empty(0), [])
        self._times: list[int] = []
        self._rows: list[bytes] = []
        self._rows_before = 0  # the message in hand

    def _take_whole_rows(self, message: Message, asset: str, rows: list[WholeRow]) -> None:
        stream, arrived, batch = self._streams.get(asset), message.arrived, self._batch
        shortest, longest = self._in_step
        for time, label, values in rows:
            if stream and stream.steady and shortest <= time - stream.newest <= longest:
                stream.newest, stream.arrived = time, arrived
                batch.assets.append(asset)
                batch.labels.append(label)
                self._times.append(time)
                self._rows.append(values)
            else:
                self._add(asset, Reading(time, dict(enumerate(array("d", values))), label or None), message)
                stream = self._streams.get(asset)
        if stream:
            self._changed.add(asset)

    def _take_samples(self, message: Message) -> None:
        for sample in self.decoder.decode(message, self._batch.rejections):
            try:
                self._take_sample(sample, message)
            except BadMessage as fault:
                self._reject(message.topic, [fault])
        while self.decoder.format.offline:
            asset = self.decoder.format.offline.pop()
            if stream := self._streams.get(asset):
                faults: list[BadMessage] = []
                self._emit(asset, stream, stream.die(self._rules, faults), message.topic, faults)
                self._batch.offline.append(asset)

    def _take_sample(self, sample: Sample, message: Message) -> None:
        asset, time, tags, stamped = sample
        (cells, label), stream = self.channels.cells(tags), self._streams.get(asset)
        if not cells and stream and stream.aligner:
            if label is None:
                return  # A gateway publishes more tags than a model needs.
        elif not cells and not (stream and stamped and len(tags) == (label is not None)):  # a blind row
            raise BadMessage("no_channels", f"none of the model's channels is among {list(tags)[:3]}")
        if message.retained and not stream and stamped and time <= self._expired:
            raise BadMessage("retained", "the last message of an asset that has expired")
        if message.retained and not stamped:
            if not self._rules.align:
                raise BadMessage("retained", "a retained message without a time may be of any age")
            self._stream(asset).seed(self._rules, cells)
            self._changed.add(asset)
            return
        if stream and not stamped and 0 <= stream.newest - time < SECOND:
            time = stream.newest + 1  # Messages that were read together still have an order.
        self._add(asset, Reading(time, cells, label), message)

    def _stream(self, asset: str) -> Stream:
        if asset not in self._streams:
            if len(self._streams) >= MAX_ASSETS:
                raise BadMessage("too_many_assets", f"a feed may have {MAX_ASSETS} assets")
            self._streams[asset] = Stream()
        return self._streams[asset]

    def _add(self, asset: str, reading: Reading, message: Message) -> None:
        faults: list[BadMessage] = []
        try:
            if len(self._rows) - self._rows_before > MAX_SAMPLES:
                raise BadMessage("too_large", f"a message may fill {MAX_SAMPLES} steps")
            stream = self._stream(asset)
        except BadMessage as fault:
            return self._reject(message.topic, [fault])
        rows = stream.add(self._rules, reading, message.arrived, faults)
        return self._emit(asset, stream, rows, message.topic, faults)

    def _emit(
        self, asset: str, stream: Stream, rows: list[Row], topic: str, faults: list[BadMessage]
    ) -> None:
        for time, values, label in rows:
            self._batch.assets.append(asset)
            self._batch.labels.append(label)
            self._times.append(time)
            self._rows.append(self._pack(*values))
        if faults:
            self._reject(topic, faults)
        self._changed.add(asset)
        self._schedule(asset, stream)

    def _reject(self, topic: str, faults: list[BadMessage]) -> None:
        self._batch.rejections += (Rejection(fault.reason, topic, fault.detail) for fault in faults)

    def _schedule(self, asset: str, stream: Stream) -> None:
        due = stream.due(self._rules)
        if due is None:
            self._due.pop(asset, None)
        else:
            self._due[asset], self._soonest = due, min(self._soonest, due)

    def _release(self, now: int) -> None:
        for asset in sorted(asset for asset, due in self._due.items() if due <= now):
            stream, faults = self._streams[asset], list[BadMessage]()
            self._emit(asset, stream, stream.release(self._rules, faults), self.config.topic, faults)
        self._soonest = min(self._due.values(), default=math.inf)
