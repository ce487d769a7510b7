"""The short way through flat JSON that holds every channel: several times faster than building a dict."""

import struct
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import astuple

from monitor.core import spelling
from monitor.core.times import SECOND
from monitor.live.feeds.channels import LABEL, Channels
from monitor.live.feeds.feed import MAX_PAYLOAD, MAX_SAMPLES, BadMessage, Message
from monitor.live.feeds.formats import Decoder, printable
from monitor.live.feeds.stamps import instant
from monitor.live.feeds.topics import MAX_NAME

WholeRow = tuple[int, str, bytes]  # time, label and float64 values
Reader = Callable[[Message], tuple[str, list[WholeRow]] | None]


def whole_row_reader(decoder: Decoder, channels: Channels) -> Reader | None:
    """It gives the asset and its rows, or None for a message that must take the long way."""
    config, width = decoder.config, len(channels.names)
    row_type = _row_type(decoder, channels)
    if row_type is None:
        return None
    decode, pack = msgspec.json.Decoder(row_type).decode, struct.Struct(f"{width}d").pack
    max_ahead, zone = round(config.max_ahead * SECOND), decoder.zone

    @lru_cache(maxsize=2**15)
    def asset_of(topic: str) -> str | None:
        names = decoder.pattern.match(topic)
        return None if names is None else decoder.asset(topic, names)

    @lru_cache(maxsize=256)
    def label_of(written: object) -> str:
        return printable(spelling.label(written))

    def read(message: Message) -> tuple[str, list[WholeRow]] | None:
        topic, payload, arrived, retained = message
        if retained or len(payload) > MAX_PAYLOAD or len(topic) > MAX_NAME:
            return None
        rows = []
        try:
            asset, decoded = asset_of(topic), decode(payload)
            for row in decoded if type(decoded) is list else (decoded,):
                time = instant(row.time, zone, arrived)
                if time - arrived > max_ahead:
                    return None
                rows.append((time, label_of(row.label), pack(*astuple(row)[:width])))
        except (ValueError, RecursionError, BadMessage):
            return None
        return (asset, rows) if asset and len(rows) <= MAX_SAMPLES else None

    return read


def _row_type(decoder: Decoder, channels: Channels) -> Any:
    """A Struct with just the expected keys, or a list of them."""
    config, columns = decoder.config, range(len(channels.names))
    tag_of = {channels.column(tag): tag for tag in (*channels.names, "label", *config.mapping)}
    if config.format != "json" or config.asset_key or config.tag_pattern or {*columns, LABEL} - set(tag_of):
        return None
    keys = {f"c{column}": tag_of[column] for column in columns}
    fields: list[Any] = [(field, float) for field in keys]
    fields += [("time", str | int | float), ("label", str | int | float | None, None)]
    fields += [("Label", None, None), ("LABEL", None, None)]  # These spellings must take the long way.
    keys |= {"time": config.time_key or "timestamp", "label": tag_of[LABEL]}
    try:
        row: Any = msgspec.defstruct("Row", fields, rename=keys, gc=False)
        return row | list[row]
    except ValueError:  # A Struct's keys cannot hold quotes or backslashes.
        return None
