"""Publishing on a schedule, in order, until the broker has acknowledged every message."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import NamedTuple

from msgspec.structs import replace
from paho.mqtt.client import Client, MQTTMessageInfo

from monitor.core.errors import InputError
from monitor.core.times import SECOND
from monitor.live.mqtt.broker import Broker, connected

IN_FLIGHT = 20
PATIENCE_SECONDS = 60
MAX_FAILURES = 10
BURST_SECONDS = 0.02


class Message(NamedTuple):
    due: int  # nanoseconds after the start, at the recording's own pace
    topic: str
    payload: bytes
    rows: int = 1  # the work that it is for a monitor


def paced(messages: Iterable[Message], speed: float | None, max_rate: float) -> Iterator[Message]:
    """Each message when it is due. Without a speed, only `max_rate` rows a second sets the pace.

    A broker acknowledges what it then drops from a full queue, so a delay is never made up in one burst.
    """
    start = allowed = time.monotonic()
    for message in messages:
        now = time.monotonic()
        allowed = max(allowed + message.rows / max_rate, now - BURST_SECONDS)
        wait = max(allowed, start + message.due / SECOND / speed if speed else 0) - now
        if wait > 0:
            time.sleep(wait)
        yield message


class Publisher:
    """After a lost connection, a new one sends the unacknowledged messages again, ahead of any others."""

    def __init__(self, broker: Broker, acknowledged: Callable[[], object] = lambda: None) -> None:
        self._broker, self._acknowledged = broker, acknowledged
        self._unsettled: deque[Message] = deque()
        self._failures = 0  # connections in a row that ended with nothing acknowledged

    def publish(self, messages: Iterable[Message]) -> None:
        messages, urls = iter(messages), itertools.cycle(self._broker.urls)
        deadline = 0.0  # A broker that was never reached is a mistake, and is not waited for.
        for attempt in itertools.count(1):
            with ExitStack() as stack:
                try:
                    client = stack.enter_context(connected(replace(self._broker, url=next(urls))))
                except InputError:
                    if attempt >= len(self._broker.urls) and time.monotonic() > deadline:
                        raise
                    time.sleep(0.2)
                    continue
                with suppress(ConnectionError):
                    self._send(client, messages)
                    return
            deadline = time.monotonic() + PATIENCE_SECONDS
            self._failures += 1
            if self._failures == MAX_FAILURES:
                topic = self._unsettled[0].topic
                raise InputError(f"the broker hangs up on {topic!r}: check the topic, and the message's size")

    def _send(self, client: Client, messages: Iterator[Message]) -> None:
        lost = threading.Event()
        client.on_disconnect = lambda *_: lost.set()
        receipts = deque[MQTTMessageInfo]()

        def send(message: Message) -> None:
            if lost.is_set() or (receipt := client.publish(message.topic, message.payload, qos=1)).rc:
                raise ConnectionError
            receipts.append(receipt)

        def settle(leave: int) -> None:
            while receipts:
                if receipts[0].is_published():
                    receipts.popleft()
                    self._unsettled.popleft()
                    self._failures = 0
                    self._acknowledged()
                elif lost.is_set():
                    raise ConnectionError
                elif len(receipts) <= leave:
                    return
                else:
                    receipts[0].wait_for_publish(0.1)

        for message in self._unsettled:
            send(message)
        for message in messages:
            self._unsettled.append(message)
            send(message)
            settle(leave=IN_FLIGHT - 1)
        settle(leave=0)
