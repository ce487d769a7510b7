"""InfluxDB's line protocol."""

import re

from monitor.live.feeds.feed import BadMessage, Message
from monitor.live.feeds.formats.base import Report, Reports
from monitor.live.feeds.formats.gateways import Telegraf

NAME = r"(?:[^\\ ,=]++|\\.)++"
VALUE = r'"(?:[^"\\]++|\\.)*+"|[^ ,"]++'
LINE = re.compile(
    rf"((?:[^\\ ,]++|\\.)++)((?:,{NAME}={NAME})*+) ++((?:{NAME}=(?:{VALUE}),?+)++)(?: ++(-?\d{{1,19}}))?"
)
TAG = re.compile(rf",({NAME})=({NAME})")
FIELD = re.compile(rf"({NAME})=({VALUE}),?")
ESCAPE = re.compile(r'\\([ ,="\\])')
FLAGS = {"t": True, "T": True, "f": False, "F": False}


class Influx(Telegraf):
    def decode(self, message: Message, names: dict[str, str]) -> Reports:
        for line in map(str.strip, message.payload.decode().split("\n")):
            if line and not line.startswith("#"):
                parts = LINE.fullmatch(line)
                yield self._line(*parts.groups()) if parts else BadMessage("malformed", "not line protocol")

    def _line(self, name: str, tags: str, fields: str, stamp: str | None) -> Report:
        return self.metric(
            _plain(name),
            {_plain(key): _plain(value) for key, value in TAG.findall(tags)},
            {_plain(key): _value(text) for key, text in FIELD.findall(fields)},
            int(stamp) if stamp else None,
        )


def _plain(text: str) -> str:
    return ESCAPE.sub(r"\1", text) if "\\" in text else text


def _value(text: str) -> object:
    try:
        return float(text)
    except ValueError:
        return _plain(text[1:-1]) if text[0] == '"' else FLAGS.get(text, text.rstrip("iu"))
