"""The daemon's loop: receive and acknowledge, decide, publish."""

import gc
import signal
import threading
import time
from contextlib import suppress

from monitor.core.errors import InputError
from monitor.core.times import SECOND
from monitor.live.config import Flags
from monitor.live.fleet import Fleet, StorageError
from monitor.live.logs import log
from monitor.live.plan import Plan, prepare
from monitor.live.store import FAILURES
from monitor.live.transport import Transport
from monitor.live.webhooks import Courier

STEP = SECOND * 15 // 1000  # The engine has a cost for each call, which the messages of this long share.
STEP_BYTES = 2 << 20
IDLE_STEP = SECOND // 5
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
        self._turned_at = time.monotonic()
        self._stepped_at = self._released_at = self._tidied_at = 0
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
        fleet, transport = self.fleet, self.transport
        started = self._turned_at = time.monotonic()
        received = transport.receive()
        now, since = time.time_ns(), fleet.waiting_since
        if fleet.waiting_bytes > STEP_BYTES or not 0 <= now - self._stepped_at < (
            STEP if since else IDLE_STEP
        ):
            self._stepped_at = now
            caught_up = transport.caught_up and abs(now - self._released_at) >= IDLE_STEP
            self._released_at = now if caught_up else self._released_at
            fleet.decide(now, caught_up)
            self.lag = (time.time_ns() - since) / SECOND if since else 0
            if abs(now - self._tidied_at) > SECOND:
                self._tidy(now)
            transport.send()
        if self._next_plan:
            plan, self._next_plan = self._next_plan, None
            fleet.reconfigure(plan, time.time_ns())
            self._open()
            self.reloaded = True
            log.info("reloaded the configuration and its models")
        if received and transport.dry and (nap := started + transport.nap - time.monotonic()) > 1e-4:
            time.sleep(nap)
        due = self._stepped_at + (STEP if fleet.waiting_since else IDLE_STEP) - time.time_ns()
        transport.wait(min(max(due, 0), IDLE_STEP) / SECOND)

    def _tidy(self, now: int) -> None:
        self._tidied_at = now
        self.fleet.tidy(now)
        with self.fleet.lock:
            feeds = [feed for watch in self.fleet.watches.values() for feed in watch.feeds.values()]
            notices = {notice for feed in feeds for notice in feed.notices()}
        for notice in sorted(notices - self.notices)[:10]:
            log.warning("%.300r", notice)
        self.notices = notices

    def _finish(self) -> None:
        deadline = time.monotonic() + FAREWELL_SECONDS
        self.fleet.decide(time.time_ns(), caught_up=False)
        while self.transport.send() and time.monotonic() < deadline:
            self.transport.wait(0.05)
            self.transport.receive()
        self.fleet.checkpoint(time.time_ns())

    def _prepare(self) -> None:
        """Beside the loop, so that samples flow while models load."""
        with self._reloading:
            try:
                plan, running = prepare(self.flags), self.fleet.plan
                if (plan.listen, plan.config.state) != (running.listen, running.config.state):
                    raise InputError("a change of `listen` or `state` needs a restart")
                self._next_plan = plan
            except (InputError, OSError) as error:
                self.reloaded = False
                log.error("not reloaded, so the old configuration keeps running: %s", error)

    def _sync(self) -> None:
        while True:
            time.sleep(1)
            self.fleet.inbox.sync()

    def _advance(self, destination: str, done: int | None) -> tuple[int, bytes] | None:
        with suppress(StorageError, *FAILURES), self.fleet.lock:
            if done:
                self.fleet.delivered(destination, [done])
            for number, _, entry in (
                [] if self.fleet.failure else self.fleet.journal.pending(destination, 0, 1)
            ):
                return number, entry
        return None
