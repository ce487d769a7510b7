"""A fleet of Tennessee Eastman plants, and a publisher cheap enough not to disturb a measurement."""

import shutil
import socket
import struct
import threading
import time
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import msgspec

from benchmarks.common import RECORDINGS
from monitor.core.times import SECOND, rfc3339
from monitor.data.tables import read_runs
from tests.live.harness import faultwatch

MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
START, PERIOD = 1_200_000_000 * SECOND, 180 * SECOND
FIRST_ROW = 140  # of each recording, so that its fault starts 20 rows in


def train(folder: Path) -> Path:
    faultwatch("train", RECORDINGS / "te" / "train", "-o", folder / "te.fw").check_returncode()
    return folder / "te.fw"


@cache
def recordings() -> list[list[bytes]]:
    """Each test run's rows as JSON without its opening brace. The normal run is first."""
    normal = max(read_runs([RECORDINGS / "te-long" / "train"]), key=len)
    _, *faults = read_runs([RECORDINGS / "te" / "test"])
    return [
        [
            msgspec.json.encode({**dict(zip(run.channels, values, strict=True)), "label": label})[1:]
            for values, label in zip(run.values.tolist(), run.labels, strict=True)
        ]
        for run in [normal, *faults]
    ]


def fleet(
    assets: int, rows: int, batch: int = 1, first: int = 0, turns: bool = False
) -> Iterator[tuple[str, bytes]]:
    """Topics and payloads, `batch` samples to a message. Every tenth asset has one of the 21 faults.

    With `turns`, every asset has fault 4 for 20 rows in each 200 instead, which raises many more alarms.
    """
    runs = recordings()
    for start in range(first, first + rows, batch):
        stamps = [
            (row, f'{{"timestamp":"{rfc3339(START + row * PERIOD)}",'.encode())
            for row in range(start, start + batch)
        ]
        for asset in range(assets):
            if turns and (start + asset) % 200 < 20:
                run, offset = runs[4], FIRST_ROW + 20
            elif turns or asset % 10:
                run, offset = runs[0], 31 * asset
            else:
                run, offset = runs[1 + asset // 10 % 21], FIRST_ROW
            samples = [stamp + run[(offset + row) % len(run)] for row, stamp in stamps]
            yield f"plant/{asset}/data", samples[0] if batch == 1 else b"[%b]" % b",".join(samples)


def packets(messages: Iterable[tuple[str, bytes]]) -> list[bytes]:
    """PUBLISH packets at QoS 1."""
    return [
        _packet(0x32, _text(topic) + struct.pack("!H", 1 + number % 65_535) + payload)
        for number, (topic, payload) in enumerate(messages)
    ]


def publish(port: int, stream: list[bytes], rate: float | None = None) -> list[float]:
    """Returns when each was sent, once the broker has acknowledged them all."""
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(_packet(0x10, _text("MQTT") + b"\x04\x02\x00\x00" + _text("")))
        answers = threading.Thread(target=connection.makefile("rb").read, args=(4 + 4 * len(stream),))
        answers.start()
        sent: list[float] = []
        start = time.monotonic()
        while len(sent) < len(stream):
            due = stream[len(sent) : int((time.monotonic() - start) * rate) if rate else len(sent) + 100]
            sent += [time.monotonic()] * len(due)
            connection.sendall(b"".join(due))
            time.sleep(0.0005 if rate else 0)
        answers.join()
    return sent


def _text(text: str) -> bytes:
    return struct.pack("!H", len(text)) + text.encode()


def _packet(kind: int, body: bytes) -> bytes:
    header, length = [kind], len(body)
    while length > 127:
        header.append(length & 127 | 128)
        length >>= 7
    return bytes([*header, length]) + body
