"""Payload formats, and the decoder that gives their messages one form."""

import re
from operator import attrgetter
from typing import Any, NamedTuple

from monitor.core.errors import InputError
from monitor.core.spelling import zone
from monitor.live.feeds.config import FeedConfig
from monitor.live.feeds.feed import MAX_PAYLOAD, MAX_SAMPLES, MAX_TAGS, BadMessage, Message, Rejection
from monitor.live.feeds.formats.base import Format, Report
from monitor.live.feeds.formats.gateways import Kepware, OpcUa, Telegraf
from monitor.live.feeds.formats.influx import Influx
from monitor.live.feeds.formats.plain import Json, Tag
from monitor.live.feeds.stamps import instant, refuse_future
from monitor.live.feeds.topics import MAX_NAME, TopicPattern, expression, placeholders

FORMATS = {
    "json": Json,
    "kepware": Kepware,
    "opcua": OpcUa,
    "telegraf": Telegraf,
    "influx": Influx,
    "tag": Tag,
}
MAX_BAD_PARTS = 100  # of one message, after which the rest of it is dropped


class Sample(NamedTuple):
    asset: str
    time: int
    tags: dict[str, Any]  # by the gateway's ids
    stamped: bool  # If not, its time is that of its arrival.


class Decoder:
    """One feed's messages as samples. It needs no model."""

    def __init__(self, config: FeedConfig) -> None:
        self.config, self.zone = config, zone(config.timezone)
        self.pattern, self.format = TopicPattern(config.topic), _open_format(config)
        if (config.format == "tag") != ("channel" in self.pattern.names):
            raise InputError(
                f"topic {config.topic!r}: the tag format needs {{channel}}, and no other takes it"
            )
        self._tag_pattern = None
        if config.tag_pattern:
            if "channel" not in placeholders(config.tag_pattern, ("asset", "channel")):
                raise InputError(f"tag_pattern {config.tag_pattern!r} needs {{channel}}")
            self._tag_pattern = re.compile(expression(config.tag_pattern, ".+?"))

    def decode(self, message: Message, rejections: list[Rejection]) -> list[Sample]:
        samples: list[Sample] = []
        faults: list[BadMessage] = []
        try:
            if len(message.payload) > MAX_PAYLOAD:
                raise BadMessage("too_large", f"a payload may have {MAX_PAYLOAD} bytes")
            names = self.pattern.match(message.topic)
            for report in self.format.decode(message, names) if names is not None else ():
                try:
                    if isinstance(report, BadMessage):
                        raise report
                    samples += self._samples(report, message, names or {})
                except BadMessage as fault:
                    if len(faults) == MAX_BAD_PARTS:
                        raise
                    faults.append(fault)
                if len(samples) > MAX_SAMPLES:
                    samples = []
                    raise BadMessage("too_large", f"a message may have {MAX_SAMPLES} samples")
        except BadMessage as fault:
            faults.append(fault)
        except RecursionError:
            faults.append(BadMessage("too_large", "nested too deeply"))
        except ValueError as error:
            faults.append(BadMessage("malformed", f"not {self.config.format}: {error}"))
        if faults:
            rejections += (Rejection(fault.reason, message.topic, fault.detail) for fault in faults)
        if len(samples) > 1 and self.config.format != "json":  # Gateways batch tag by tag.
            samples.sort(key=attrgetter("time"))
        return samples

    def asset(self, topic: str, names: dict[str, str], stated: str | None = None) -> str:
        """With nothing better to go by, each topic is an asset: two machines must never be mixed."""
        if self.config.asset_key and not stated:
            raise BadMessage("malformed", f"there is no {self.config.asset_key!r} to name the asset")
        named = stated if self.config.asset_key else names.get("asset") or self.config.asset or stated
        if not named and "channel" in names:
            before, _, after = topic.rpartition(names["channel"])
            named = "/".join(filter(None, (before.strip("/"), after.strip("/")))) or "default"
        return printable(named or topic)

    def _samples(self, report: Report, message: Message, names: dict[str, str]) -> list[Sample]:
        if len(report.tags) > MAX_TAGS:
            raise BadMessage("too_large", f"a sample may have {MAX_TAGS} tags")
        stamped = report.stamp is not None
        time = instant(report.stamp, self.zone, message.arrived) if stamped else message.arrived
        refuse_future(time, message.arrived, self.config.max_ahead)
        asset = self.asset(message.topic, names, report.asset)
        if not self._tag_pattern:
            return [Sample(asset, time, report.tags, stamped)]
        by_asset: dict[str, dict[str, Any]] = {}
        for tag, value in report.tags.items():
            found = self._tag_pattern.fullmatch(tag) if len(tag) <= MAX_NAME else None
            parts = found.groupdict() if found else {}
            by_asset.setdefault(parts.get("asset", asset), {})[parts.get("channel", tag)] = value
        return [Sample(printable(asset), time, tags, stamped) for asset, tags in by_asset.items()]


def printable(name: str) -> str:
    """A name that can be stored and shown."""
    if len(name) > MAX_NAME:
        raise BadMessage("too_large", f"a name may have {MAX_NAME} characters")
    return name.encode(errors="replace").decode()  # JSON can hold lone surrogates.


def _open_format(config: FeedConfig) -> Format:
    if config.format == "sparkplug":
        from monitor.live.feeds.formats.sparkplug import Sparkplug  # Protobuf is slow to import.

        if not config.topic.startswith("spBv1.0/"):
            raise InputError(f"topic {config.topic!r}: a Sparkplug topic is like 'spBv1.0/GROUP/#'")
        return Sparkplug(config)
    if config.format not in FORMATS:
        raise InputError(f"the {config.format} format carries waveforms, and needs a vibration model")
    return FORMATS[config.format](config)
