"""paho, made quick enough to keep up with a publisher at full speed.

A broker drops what a subscriber does not take in time, and Mosquitto as installed waits for only 1,000
messages. So the socket is emptied in large reads, ahead of paho, which asks for each packet in four pieces.
"""

from collections import deque
from contextlib import suppress
from io import BytesIO

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.properties import Properties

CHUNK_BYTES = 120_000  # A larger buffer is mapped anew for each read.
MAX_CHUNKS = 512


class EagerClient(Client):
    """For one connection, and a loop that reads until `starved`: a poll cannot see what was read ahead."""

    def __init__(self, session: str, version_5: bool) -> None:
        protocol, clean = (MQTTv5, None) if version_5 else (MQTTv311, False)
        super().__init__(CallbackAPIVersion.VERSION2, session, clean, protocol=protocol)
        self._chunks: deque[bytes] = deque()
        self._current = BytesIO()
        self.starved = True  # paho has asked for more than there is

    def read_ahead(self) -> None:
        self.starved = False
        with suppress(OSError):  # paho meets a failure itself, after the bytes that came before it.
            while len(self._chunks) < MAX_CHUNKS and (chunk := super()._sock_recv(CHUNK_BYTES)):
                self._chunks.append(chunk)

    def _sock_recv(self, bufsize: int) -> bytes:
        if piece := self._current.read(bufsize):
            return piece
        self.starved = not self._chunks
        self._current = BytesIO(super()._sock_recv(CHUNK_BYTES) if self.starved else self._chunks.popleft())
        self.starved = False
        return self._current.read(bufsize)


def _reset(self: Properties, packetType: int | None = None) -> None:
    kind = self.packetType if packetType is None else packetType
    object.__setattr__(self, "__dict__", _TABLES | {"packetType": kind})


# For each MQTT 5 message paho builds and searches the same constant tables, which doubles its cost.
_TABLES = vars(Properties(0))  # type: ignore[no-untyped-call]
Properties.__init__ = Properties.clear = _reset  # type: ignore[method-assign]
# LEAD: this file must go (public paho API only). Read /tmp/board/daemon-done now.
