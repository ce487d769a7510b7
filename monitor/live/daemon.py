"""The daemon's loop: receive and acknowledge, decide, publish."""

import gc
import signal
import threading
import time
from contextlib import suppress

from monitor.core.errors import InputError
from monitor.core.times import SECOND
from monitor.live.config import Flags
from monitor.live.logs import log
from monitor.live.mqtt.transport import Transport
from monitor.live.plan import Plan, prepare
from monitor.live.state.fleet import Fleet, StorageError
from monitor.live.state.store import FAILURES
from monitor.live.webhooks import Courier

STEP = 0.015  # seconds. The engine has a cost for each call, which the messages of this long share.
IDLE_STEP = 0.25
SHORTEST_NAP = 1e-4
ROUND_TRIP = 0.005  # A broker that has more to send answers an acknowledgement within this.
NEWS_SECONDS = 60
STALLED_SECONDS = 60
FAREWELL_SECONDS = 2


class Daemon:
    def __init__(self, flags: Flags, plan: Plan) -> None:
        self.flags = flags
        try:
            self.fleet = Fleet(plan, time.time_ns())
        except FAILURES as error:
            raise InputError(f"cannot use the state folder {plan.config.state}: {error}") from error
        self.transport = Transport(self.fleet)
        self.couriers: list[Courier] = []
        self.lag = 0.0
        self.reloaded = True  # the last reload worked
        self.stopping = False
        self._next_plan: Plan | None = None
        self._reloading = threading.Lock()
        self._made = self._turned_at = time.monotonic()
        self._stepped_at = self._tidied_at = 0.0
        self._left_over = False
        self.notices: set[str] = set()

    @property
    def ailment(self) -> str | None:
        """Why it is not healthy."""
        if time.monotonic() - self._turned_at > STALLED_SECONDS:
            return "the main loop has stalled"
        if any(
            link.keeper.ident and not link.keeper.is_alive() for link in list(self.transport.links.values())
        ):
            return "the thread that connects to the broker has died"
        return self.fleet.failure

    @property
    def problem(self) -> str | None:
        """Why it is not ready."""
        return self.ailment or self.transport.problem

    def run(self) -> None:
        gc.freeze()  # What is loaded stays, so the collector need not walk it again.
        gc.set_threshold(20_000)
        signal.signal(signal.SIGHUP, lambda *_: threading.Thread(target=self._prepare, daemon=True).start())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "stopping", True))
        threading.Thread(target=self._sync, daemon=True).start()
        while not self.stopping:
            try:
                self._open()
                while not self.stopping:
                    self._turn()
                self._finish()
            except StorageError:
                self.transport.close()  # The broker keeps all that is unacknowledged.
                while self.fleet.failure and not self.stopping:
                    time.sleep(1)
                    self._turned_at = time.monotonic()
                    self.fleet.recover(time.time_ns())
        self.transport.close()
        self.fleet.lock.acquire()  # for good: other threads must not use a closed store
        self.fleet.store.close()
        log.info("stopped")

    def _open(self) -> None:
        self.transport.open()
        running = {courier.target: courier for courier in self.couriers}
        self.couriers = [running.pop(hook, Courier(hook, self._advance)) for hook in self.fleet.plan.webhooks]
        for courier in running.values():
            courier.stopped.set()
        for courier in self.couriers:
            if not courier.ident:
                courier.start()

    def _turn(self) -> None:
        transport, started = self.transport, time.monotonic()
        self._turned_at = started
        received = transport.receive()
        if self._until_step() <= 0:
            self._step()
        if self._next_plan:
            plan, self._next_plan = self._next_plan, None
            self.fleet.reconfigure(plan, time.time_ns())
            self._open()
            self.reloaded = True
            log.info("reloaded the configuration and its models")
        nap = min(started + transport.pace.nap - time.monotonic(), self._until_step())
        if received and transport.pace.dry and nap > SHORTEST_NAP:
            time.sleep(nap)
        transport.wait(max(0, min(self._until_step(), ROUND_TRIP if transport.pace.behind else IDLE_STEP)))

    def _until_step(self) -> float:
        """While messages pile up at the broker, reading comes first: a broker drops what it cannot queue."""
        backlog = self.fleet.backlog
        if not backlog or (self.transport.pace.behind and not backlog.full):
            pause = IDLE_STEP
        else:
            pause = 0 if self._left_over or backlog.full else STEP
        return self._stepped_at + pause - time.monotonic()

    def _step(self) -> None:
        with self.fleet.lock:
            started, since = time.monotonic(), self.fleet.backlog.oldest
        if tidying := started - self._tidied_at >= IDLE_STEP:
            self._tidied_at = started
        self.fleet.decide(time.time_ns(), caught_up=tidying and self.transport.caught_up)
        self.lag = (time.time_ns() - since) / SECOND if since else 0
        self.transport.send()
        if tidying:
            self._tidy()
        self._stepped_at, self._left_over = time.monotonic(), bool(self.fleet.backlog)

    def _tidy(self) -> None:
        self.fleet.tidy(time.time_ns())
        with self.fleet.lock:
            feeds = [feed for watch in self.fleet.watches.values() for feed in watch.feeds.values()]
            notices = {notice for feed in feeds for notice in feed.notices()}
        if (
            not self.transport.heard
            and self.transport.caught_up
            and time.monotonic() > self._made + NEWS_SECONDS
        ):
            notices.add(
                "no message has come yet: check the topic, and that the broker lets this user read it"
            )
        for notice in sorted(notices - self.notices)[:10]:
            log.warning("%.300r", notice)
        self.notices = notices

    def _finish(self) -> None:
        deadline = time.monotonic() + FAREWELL_SECONDS
        self.fleet.checkpoint(time.time_ns())
        while self.transport.send() and time.monotonic() < deadline:
            self.transport.wait(0.05)
            self.transport.receive()
        self.fleet.checkpoint(time.time_ns())

    def _prepare(self) -> None:
        """Beside the loop, so that samples flow while models load."""
        with self._reloading:
            try:
                plan, running = prepare(self.flags), self.fleet.plan
                if _fixed(plan) != _fixed(running):
                    raise InputError("a change of `listen`, `state` or the partitions needs a restart")
                self._next_plan = plan
            except (InputError, OSError) as error:
                self.reloaded = False
                log.error("not reloaded, so the old configuration keeps running: %s", error)

    def _sync(self) -> None:
        while True:
            time.sleep(1)
            self.fleet.inbox.sync()
            self.fleet.store.settle()

    def _advance(self, destination: str, done: int | None) -> tuple[int, bytes] | None:
        with suppress(StorageError, *FAILURES), self.fleet.lock:
            if done:
                self.fleet.delivered(destination, [done])
            for number, _, entry in (
                [] if self.fleet.failure else self.fleet.journal.pending(destination, 0, 1)
            ):
                return number, entry
        return None


def _fixed(plan: Plan) -> object:
    return plan.listen, plan.config.state, plan.config.partitions
