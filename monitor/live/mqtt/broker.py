"""How to reach an MQTT broker: its address, TLS and credentials."""

import os
import queue
import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

import msgspec
from paho.mqtt.client import CallbackOnMessage, Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from monitor.core.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
ANSWER_SECONDS = 10
OFFER_SECONDS = 2  # Some brokers meet an offer of MQTT 5 with silence.
WIDE_WINDOW = 1000
WINDOW = 32_767  # unacknowledged messages, in MQTT 5
NEVER_EXPIRES = 2**32 - 1
BURST_BYTES = 16 << 20


class Address(NamedTuple):
    scheme: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"


class Broker(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    url: str | tuple[str, ...] = "mqtt://127.0.0.1:1883"  # several are the nodes of one cluster
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    client_id: str | None = None
    keepalive: Annotated[int, msgspec.Meta(ge=2, le=3600)] = 30
    partitions: Annotated[int, msgspec.Meta(ge=0, le=1024)] = 0
    mqtt_5: bool = True

    @property
    def urls(self) -> tuple[str, ...]:
        return (self.url,) if isinstance(self.url, str) else self.url


def secret(variable: str = "", file: Path | None = None) -> str | None:
    return file.read_text("utf-8-sig", "replace").strip() if file else os.environ.get(variable) or None


def _split(url: str) -> SplitResult:
    return urlsplit(url if "://" in url else f"mqtt://{url}")


def address_of(url: str) -> Address:
    """The URL without its credentials, so that it can be shown."""
    try:
        parts = _split(url)
        if parts.scheme in PORTS and (parts.hostname or "").encode("idna") and not parts.path.strip("/"):
            return Address(parts.scheme, str(parts.hostname), parts.port or PORTS[parts.scheme])
    except ValueError:
        pass
    raise InputError("a broker's address is mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")


def new_client(broker: Broker, url: str, session: str = "", version_5: bool = False) -> Client:
    """A client that is not yet connected. The broker keeps a named session's messages while it is away."""
    if version_5:
        client = Client(CallbackAPIVersion.VERSION2, session, protocol=MQTTProtocolVersion.MQTTv5)
    else:
        client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
    parts = _split(url)
    username = unquote(parts.username or "") or broker.username or secret("FAULTWATCH_BROKER_USERNAME")
    password = unquote(parts.password or "") or secret("FAULTWATCH_BROKER_PASSWORD", broker.password_file)
    if username:
        client.username_pw_set(username, password)
    elif password:
        raise InputError("a broker password needs a user name: set FAULTWATCH_BROKER_USERNAME")
    if address_of(url).scheme == "mqtts":
        client.tls_set_context(_tls(broker))
    elif broker.ca_file or broker.cert_file or broker.key_file:
        raise InputError("certificates are given, so the broker's address must start with mqtts://")
    return client


def subscriber(broker: Broker, url: str, session: str = "") -> Client:
    """MQTT 3.1.1 costs paho least. Only in MQTT 5 can a client widen its window, to take a burst."""
    return new_client(broker, url, session, broker.mqtt_5 and needs_mqtt_5(broker, url))


def connect(client: Client, broker: Broker, url: str, persistent: bool = False) -> None:
    address, options = address_of(url), dict[str, Any]()
    if client.protocol == MQTTProtocolVersion.MQTTv5:
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = NEVER_EXPIRES * persistent, WINDOW
        options = {"clean_start": not persistent, "properties": properties}
    client.connect(address.host, address.port, broker.keepalive, **options)
    sock: Any = client.socket()
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # Mosquitto drops messages once the socket is full. Linux grows the buffer to fit a low-water mark, and
    # leaves it so. SO_RCVBUF has a far lower ceiling.
    for mark in (BURST_BYTES, 1):
        with suppress(OSError):
            sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, mark)


def needs_mqtt_5(broker: Broker, url: str) -> bool:
    """Whether the broker speaks it, and would let few messages be unacknowledged in 3.1.1.

    Mosquitto states that number as its own Receive Maximum. A connection without a session asks for it.
    """
    address, client = address_of(url), new_client(broker, url, version_5=True)
    windows: list[int] = []
    client.on_connect = lambda *answer: windows.append(getattr(answer[-1], "ReceiveMaximum", WIDE_WINDOW))
    client.connect(address.host, address.port, broker.keepalive)
    deadline = time.monotonic() + OFFER_SECONDS
    with suppress(Exception):  # paho lets some answers of older brokers raise.
        while not windows and time.monotonic() < deadline and not client.loop(0.1):
            pass
    client.disconnect()
    return any(window < WIDE_WINDOW for window in windows)


def _tls(broker: Broker) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=broker.ca_file)
        if broker.cert_file:
            password = secret("FAULTWATCH_KEY_PASSWORD") or ""
            context.load_cert_chain(broker.cert_file, broker.key_file, password)
    except OSError as error:
        files = ", ".join(str(file) for file in (broker.ca_file, broker.cert_file, broker.key_file) if file)
        raise InputError(f"cannot load the certificates in {files}: {error}") from error
    return context


@contextmanager
def connected(
    broker: Broker, subscriptions: Sequence[str] = (), on_message: CallbackOnMessage | None = None
) -> Iterator[Client]:
    """A client on paho's own thread, for commands that keep no session. It subscribes at each connection."""
    url, address = broker.urls[0], address_of(broker.urls[0])
    answers: queue.SimpleQueue[list[ReasonCode]] = queue.SimpleQueue()

    def on_connect(client: Client, _: object, flags: object, reason: ReasonCode, properties: object) -> None:
        if subscriptions and not reason.is_failure:
            client.subscribe([(topic, 1) for topic in subscriptions])
        else:
            answers.put([reason])

    try:
        client = subscriber(broker, url) if subscriptions else new_client(broker, url)
        client.on_connect, client.on_message = on_connect, on_message
        client.on_subscribe = lambda _, __, mid, reasons, properties: answers.put(reasons)
        connect(client, broker, url)
    except OSError as error:
        raise InputError(f"cannot reach the broker at {address}: {error}") from error
    client.loop_start()
    try:
        try:
            refusals = [str(reason) for reason in answers.get(timeout=ANSWER_SECONDS) if reason.is_failure]
        except queue.Empty:
            refusals = ["no answer"]
        if refusals:
            raise InputError(f"the broker at {address} refused the connection or a topic: {refusals[0]}")
        yield client
    finally:
        client.disconnect()
        client.loop_stop()
