"""Messages from the broker into the fleet, and events from its outbox back to the broker."""

import select
import time

from paho.mqtt.client import MQTTMessage

from monitor.live.feeds.feed import MAX_PAYLOAD, Message
from monitor.live.mqtt.link import Connection, Link
from monitor.live.mqtt.pace import Pace
from monitor.live.state.fleet import Fleet
from monitor.live.state.inbox import Delivery, fingerprint
from monitor.live.state.journal import MQTT
from monitor.live.state.routes import events_topic, filter_of

FILTERS_REMEMBERED = 2000


class Transport:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet = fleet
        self.links: dict[str, Link] = {}
        self._former_connections = 0
        self.pace = Pace()
        self._retained: dict[str, Message] = {}
        self.heard = False

    @property
    def problem(self) -> str | None:
        problems = [link.problem for link in list(self.links.values())] or ["not connected to the broker"]
        return next(filter(None, problems), None)

    @property
    def caught_up(self) -> bool:
        return not self.pace.behind and all(link.settled for link in self.links.values())

    @property
    def connections(self) -> int:
        return self._former_connections + sum(link.connections for link in list(self.links.values()))

    def open(self) -> None:
        """Bring the sessions in line with the fleet's plan. One that is unchanged stays connected."""
        fleet, config = self.fleet, self.fleet.plan.config
        name = config.broker.client_id or ("faultwatch" if config.broker.partitions else fleet.session)
        sessions = {
            f"{name}-{partition}" if partition else name: {filter_of(config.labels_topic, partition): False}
            | dict.fromkeys(sorted(filters), True)
            for partition, filters in fleet.plan.sessions.items()
        }
        with fleet.changing(time.time_ns()):
            known = fleet.store.get("filters", dict[str, list[str]], {})
            for session, filters in sessions.items():
                known[session] = list(dict.fromkeys([*filters, *known.get(session, [])]))[:FILTERS_REMEMBERED]
            fleet.store.put("filters", known)
        self.close(keep={session for session in sessions if self._serves(session)})
        for session, filters in sessions.items():
            link = self.links.setdefault(session, Link(config.broker, session))
            link.subscribe(filters, [each for each in known[session] if each not in filters])
            if not link.keeper.ident:
                link.keeper.start()

    def close(self, keep: frozenset[str] | set[str] = frozenset()) -> None:
        for session in self.links.keys() - keep:
            link = self.links.pop(session)
            link.close()
            self._former_connections += link.connections

    def wait(self, seconds: float) -> None:
        if self.pace.dry:
            poll = select.poll()
            for link in self.links.values():
                if (descriptor := link.fileno()) is not None:
                    poll.register(descriptor, select.POLLIN)
            poll.poll(1000 * (min(seconds, 0.005) if self._connecting() else seconds))

    def receive(self) -> int:
        """Store and acknowledge what has come. Returns the number of messages."""
        dry, counts = True, [0]
        for link in self.links.values():
            dry &= link.read()
            connection, packets = link.take()
            if connection and packets:
                self._store(packets, connection)
                counts.append(len(packets))
                with link.lock:
                    for packet in packets:
                        connection.client.ack(packet.mid, packet.qos)
            link.write()
        if self._retained and self.caught_up:
            messages, self._retained = list(self._retained.values()), {}
            self.fleet.receive(Delivery(messages, [0] * len(messages)))
        self.pace.observe(max(counts), dry)
        if any(link.connection and link.connection.confirmed for link in self.links.values()):
            self.send()
        return sum(counts)

    def send(self) -> bool:
        """Publish from the outbox. Returns whether any event is still on its way."""
        fleet, link = self.fleet, next(iter(self.links.values()))
        with fleet.lock, link.lock:
            if not (connection := link.connection) or not connection.accepted:
                return False
            if connection.confirmed:
                fleet.delivered(MQTT, connection.confirmed)
                connection.confirmed = []
            room = connection.room - len(connection.published)
            for number, asset, entry in fleet.journal.pending(MQTT, connection.last_published, room):
                mid = connection.client.publish(events_topic(fleet.plan.config, asset), entry, qos=1).mid
                connection.published[mid] = connection.last_published = number
            for watch in fleet.watches.values():
                while watch.replies:
                    connection.client.publish(*watch.replies.pop(0))
            link.write()
            return bool(connection.published)

    def _serves(self, session: str) -> bool:
        return session in self.links and self.links[session].broker == self.fleet.plan.config.broker

    def _connecting(self) -> bool:
        return any(not link.connection and time.monotonic() < link.made + 2 for link in self.links.values())

    def _store(self, packets: list[MQTTMessage], connection: Connection) -> None:
        now = time.time_ns()
        messages, packet_ids = [], []
        for packet in packets:
            payload = bytes(packet.payload[: MAX_PAYLOAD + 1])  # enough to reject it as too large
            try:
                message = Message(packet.topic, payload, now, packet.retain)
            except UnicodeDecodeError:
                message = Message("", payload, now)
            if packet.dup and fingerprint(message, packet.mid) in self._stored(connection):
                continue
            if packet.retain and connection.resumed:
                # It could overtake older messages that the session has queued, and make them all late.
                self._retained[message.topic] = message
                continue
            if self._retained:
                self._retained.pop(message.topic, None)
            messages.append(message)
            packet_ids.append(packet.mid)
        self.heard = True
        if messages:
            self.fleet.receive(Delivery(messages, packet_ids))

    def _stored(self, connection: Connection) -> set[int]:
        if connection.stored is None:
            connection.stored = self.fleet.inbox.fingerprints()
        return connection.stored
