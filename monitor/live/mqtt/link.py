"""One persistent MQTT session, driven from the daemon's loop through paho's public API.

A thread beside the loop makes the connection, since that blocks, and keeps it alive while the loop is busy.
"""

import select
import socket
import ssl
import threading
import time
from itertools import cycle
from typing import Any

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.reasoncodes import ReasonCode

from monitor.core.errors import InputError
from monitor.live.logs import log, warn
from monitor.live.mqtt.broker import Broker, address_of, connect, subscriber

MAX_MESSAGES = 1024  # in one reading
MAX_BYTES = 2 << 20
EVENTS_IN_FLIGHT = 100
KEEPER_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 2
HANDSHAKE_SECONDS = 20
SETTLING_SECONDS = 2


class Connection:
    """Packet ids mean nothing outside their connection, so all that refers to one ends with it."""

    def __init__(self, client: Client) -> None:
        self.client, self.opened = client, time.monotonic()
        self.received: list[MQTTMessage] = []
        self.bytes = 0
        self.accepted = self.resumed = False
        self.asked: dict[int, str] = {}  # subscriptions that await their answer
        self.published: dict[int, int] = {}  # the journal's number for each unconfirmed packet
        self.confirmed: list[int] = []
        self.last_published = 0
        self.room = EVENTS_IN_FLIGHT
        self.refusal: str | None = None
        self.stored: set[int] | None = None  # fingerprints of messages that may come again


class Link:
    def __init__(self, broker: Broker, session: str) -> None:
        self.broker, self.session = broker, session
        self.connection: Connection | None = None
        self.connections, self.made = 0, time.monotonic()
        self.problem: str | None = "not yet connected to the broker"
        self.lock = threading.RLock()
        self._filters: dict[str, bool] = {}  # True if the daemon is not ready without it
        self._stale: list[str] = []
        self._address, self._read_at = address_of(broker.urls[0]), 0.0
        self._closed = threading.Event()
        self.keeper = threading.Thread(target=self._keep, daemon=True)

    def subscribe(self, filters: dict[str, bool], stale: list[str]) -> None:
        """`stale` filters may be left in the session by an earlier configuration."""
        with self.lock:
            fresh = [each for each in filters if each not in self._filters]
            self._filters, self._stale = filters, stale
            if self.connection and self.connection.accepted:
                self._ask(self.connection, fresh)

    @property
    def settled(self) -> bool:
        """The broker has had time to send what it had queued."""
        connection = self.connection
        return bool(
            connection and not self.problem and time.monotonic() > connection.opened + SETTLING_SECONDS
        )

    def fileno(self) -> int | None:
        with self.lock:
            sock = self.connection and self.connection.client.socket()
            return sock.fileno() if sock else None

    def read(self) -> bool:
        """Add to the connection's `received`. Returns whether the socket ran dry."""
        with self.lock:
            self._read_at, connection = time.monotonic(), self.connection
            if not connection:
                return True
            client, received = connection.client, connection.received
            try:
                while len(received) < MAX_MESSAGES and connection.bytes < MAX_BYTES:
                    before = len(received)
                    if client.loop_read() or (len(received) == before and not _readable(client.socket())):
                        return True
            except Exception as error:  # paho lets some malformed packets raise.
                connection.refusal = f"sent a bad packet ({error!r})"
            return False

    def take(self) -> tuple[Connection | None, list[MQTTMessage]]:
        with self.lock:
            if not (connection := self.connection):
                return None, []
            packets, connection.received, connection.bytes = connection.received, [], 0
            return connection, packets

    def write(self) -> None:
        """Send what is queued, keep the connection alive, and drop it if it has failed."""
        with self.lock:
            if not (connection := self.connection):
                return
            client = connection.client
            client.loop_misc()
            if client.want_write():
                _cork(client.socket(), True)  # All acknowledgements leave in one packet.
                client.loop_write()
                _cork(client.socket(), False)
            if self.problem and time.monotonic() - connection.opened > HANDSHAKE_SECONDS:
                connection.refusal = "did not answer"
            if connection.refusal or not client.socket():
                self._drop(f"the broker at {self._address} {connection.refusal or 'closed the connection'}")

    def close(self) -> None:
        with self.lock:
            self._closed.set()
            self._drop(None)

    def _drop(self, problem: str | None) -> None:
        if self.connection:
            self.connection.client.disconnect()
            self.connection.client.loop_write()
            if sock := self.connection.client.socket():
                sock.close()
        if problem:
            warn(problem, "%s; trying again", problem)
        self.connection, self.problem = None, problem or "not connected to the broker"

    def _keep(self) -> None:
        urls, pause = cycle(self.broker.urls), 0.0
        while not self._closed.wait(pause):
            if not self.connection:
                self._connect(next(urls))
                pause = min(2 * pause + 0.1, LONGEST_RETRY_SECONDS)
            else:
                pause = KEEPER_SECONDS
                if time.monotonic() - self._read_at > KEEPER_SECONDS:
                    self.read()
                    self.write()

    def _connect(self, url: str) -> None:
        self._address = address_of(url)
        try:
            client = subscriber(self.broker, url, self.session)
            connection = Connection(client)
            self._wire(connection)
            connect(client, self.broker, url, persistent=True)
        except (OSError, InputError) as error:
            self._drop(f"cannot reach the broker at {self._address}: {error}")
            return
        with self.lock:
            self.connection, connection.opened = connection, time.monotonic()
            self.close() if self._closed.is_set() else self.write()

    def _wire(self, connection: Connection) -> None:
        def on_connect(_: Client, __: None, flags: ConnectFlags, reason: ReasonCode, terms: object) -> None:
            if reason.is_failure:
                connection.refusal = f"refused the connection: {reason}"
                return
            connection.accepted, connection.resumed = True, flags.session_present
            connection.room = min(connection.room, getattr(terms, "ReceiveMaximum", connection.room))
            self.connections += 1
            self._ask(connection, list(self._filters))

        def on_subscribe(_: Client, __: None, mid: int, reasons: list[ReasonCode], ___: object) -> None:
            topic = connection.asked.pop(mid)
            if reasons[0].is_failure and self._filters.get(topic):
                connection.refusal = f"refused the subscription to {topic!r}"
            elif reasons[0].value != 1:
                log.warning(
                    "the broker's answer for %r is %r: messages on it can be lost", topic, str(reasons[0])
                )
            if not connection.asked and not connection.refusal:
                self.problem = None
                log.info("subscribed at %s to %s", self._address, ", ".join(map(repr, self._filters)))

        def on_message(_: Client, __: None, message: MQTTMessage) -> None:
            connection.received.append(message)
            connection.bytes += len(message.payload)

        def on_publish(_: Client, __: None, mid: int, reason: ReasonCode, ___: object) -> None:
            if reason.is_failure:
                warn("publish", "the broker refused an event: %s", reason)
            if mid in connection.published:
                connection.confirmed.append(connection.published.pop(mid))

        client = connection.client
        client.on_connect, client.on_subscribe = on_connect, on_subscribe
        client.on_message, client.on_publish = on_message, on_publish
        client.on_socket_register_write = lambda *_: None  # With this set, paho queues packets until `write`.
        client.manual_ack_set(True)
        client.max_inflight_messages_set(0)

    def _ask(self, connection: Connection, filters: list[str]) -> None:
        for topic in filters:
            _, mid = connection.client.subscribe(topic, qos=1)
            connection.asked[mid or 0] = topic
        if self._stale:
            connection.client.unsubscribe(self._stale)


def _readable(sock: Any) -> bool:
    if sock is None:
        return False
    if isinstance(sock, ssl.SSLSocket) and sock.pending():
        return True
    poll = select.poll()
    poll.register(sock, select.POLLIN)
    return bool(poll.poll(0))


def _cork(sock: Any, corked: bool) -> None:
    if sock and hasattr(socket, "TCP_CORK"):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corked)
