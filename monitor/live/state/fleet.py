"""All that the daemon knows, and how it is kept. There is no socket here, and time is an argument.

Messages go to the inbox at once, and events to the journal as they are found. Everything else is written at a
checkpoint, seconds apart. So the state is always the last checkpoint with the inbox replayed on top.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from monitor.core.errors import InputError
from monitor.core.times import SECOND, rfc3339
from monitor.data.atomic import replacing
from monitor.data.model_file import load_model
from monitor.live.config import ModelConfig
from monitor.live.feeds.feed import Message
from monitor.live.logs import log, warn
from monitor.live.plan import Assignment, Plan
from monitor.live.state.backlog import Backlog
from monitor.live.state.history import History, Period
from monitor.live.state.inbox import Delivery, Inbox, Step
from monitor.live.state.journal import Alarm, Journal
from monitor.live.state.labels import LabelRequest
from monitor.live.state.routes import Routes
from monitor.live.state.store import FAILURES, Store
from monitor.live.state.watch import Watch

DAY = 86_400 * SECOND
CHECKPOINT_AGE = 30 * SECOND
CHECKPOINT_BYTES = 48 << 20
CHECKPOINT_ROWS = 4096
SHARED_BY = 16  # A checkpoint waits for this many times as much input as the state that it would write.
CHECKPOINT_PAUSE = SECOND // 4
PROBE_BYTES = 4 << 20


class StorageError(Exception):
    """The state folder cannot be written. What is in memory is ahead of it, until `Fleet.recover`."""


class Fleet:
    def __init__(self, plan: Plan, now: int) -> None:
        self.lock = threading.RLock()  # Other threads hold it to read or to change anything here.
        self.plan, self.store = plan, Store(plan.config.state, create=True)
        self.journal = Journal(self.store)
        self.failure: str | None = None
        self._saved_at, self._must_save = now, False
        stored = self.store.get("partitions", list[str], plan.config.partitions)
        if stored not in ([""], plan.config.partitions) and self.store.one("SELECT count(*) FROM assets"):
            raise InputError(
                f"{self.store.folder} holds the assets of other partitions, whose alarms would be stranded: "
                "fill a new folder with `faultwatch handover`"
            )
        self._load(now)

    def receive(self, delivery: Delivery) -> None:
        """Once this returns, the messages may be acknowledged."""
        with self._guarded():
            self.backlog.add(delivery.messages, self.inbox.append(delivery))

    def decide(self, now: int, caught_up: bool) -> None:
        """Decide on the oldest batch of the backlog."""
        with self._transaction(now):
            batch = self.backlog.batch()
            self._log_step(Step(now, batch, caught_up and batch == len(self.backlog)))
            rows = sum(watch.unsaved_rows for watch in self.watches.values())
            assets = sum(len(watch.changed) for watch in self.watches.values())
            age = abs(now - self._saved_at)
            worthwhile = rows > max(CHECKPOINT_ROWS, SHARED_BY * assets) and age > CHECKPOINT_PAUSE
            due = self.inbox.size > CHECKPOINT_BYTES or (worthwhile and not self.backlog)
            repaid = self.inbox.size >= SHARED_BY * sum(watch.feed_bytes for watch in self.watches.values())
            self._must_save |= (due and repaid) or age > CHECKPOINT_AGE

    @contextmanager
    def changing(self, now: int) -> Iterator[None]:
        """A transaction on the state as of the latest message. An InputError must come before any change."""
        refusal = None
        with self._transaction(now):
            self._catch_up(now)
            try:
                yield
            except InputError as error:
                refusal = error
        if refusal:
            raise refusal

    def checkpoint(self, now: int) -> None:
        with self.changing(now):
            self._must_save = True

    def delivered(self, destination: str, numbers: list[int]) -> None:
        with self._guarded(), self.store.transaction(durable=False):
            self.journal.delivered(destination, numbers)

    def label(self, request: LabelRequest, now: int) -> int:
        """Within `changing`. Returns the number of stored rows that took the label."""
        period, rows = request.period, 0
        for watch in self.watches.values():
            if request.model in (None, watch.name):
                rows += self._label(watch, request.asset, period, now)
                if request.asset in watch.engine.slot_of:
                    span = {"start": rfc3339(period.start), "end": rfc3339(period.end)}
                    facts = {"label": period.label, **span, "note": request.note}
                    self.journal.note(watch.name, request.asset, "labelled", now, **facts)
        return rows

    def label_alarm(self, alarm: Alarm, label: str, now: int) -> int:
        """Within `changing`. An alarm that is still open is labelled so far, and the rest when it clears."""
        watch = self.watches.get(alarm.model)
        if not watch or (latest := watch.latest_time(alarm.asset)) is None:
            return 0
        end = latest if alarm.cleared is None else min(alarm.cleared - 1, latest)
        query = "SELECT max(cleared) FROM alarms WHERE model = ? AND asset = ? AND cleared <= ?"
        start = max(alarm.onset, self.store.one(query, alarm.model, alarm.asset, alarm.raised) or alarm.onset)
        return self._label(watch, alarm.asset, Period(start, end, label), now)

    def tidy(self, now: int) -> None:
        """End shelving that has run out, and forget assets that have long been silent."""
        with self._transaction(now):
            for (model, asset), until in self.journal.shelves().items():
                if until <= now:
                    self.journal.shelve(model, asset, until, "", now)
            for watch in self.watches.values():
                for slot in watch.presence.silent_since(now - int(watch.config.expire_days * DAY)):
                    asset = watch.engine.asset_at[slot]
                    if (identity := watch.alarm_id(asset)) and (alarm := self.journal.find(identity)):
                        if not alarm.acknowledged:
                            continue
                        self.journal.withdraw(alarm, "the asset expired", now)
                    watch.forget(asset, now)
                    self._must_save = True

    def reconfigure(self, plan: Plan, now: int) -> None:
        with self.lock:
            self.checkpoint(now)
            self.plan = plan
            with self._guarded():
                self._load(now)

    def recover(self, now: int) -> None:
        """Go back to what is stored, if the folder can be written again."""
        with self.lock, suppress(*FAILURES):
            probe = self.store.folder / "probe"
            with replacing(probe) as file:
                file.write(bytes(PROBE_BYTES))
            probe.unlink()
            self.inbox.close()
            self._load(now)
            self.failure = None
            log.info("the state folder can be written again")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self.lock:
            if self.failure:
                raise StorageError(self.failure)
            try:
                yield
            except FAILURES as error:
                self.failure = f"cannot write to {self.store.folder}: {error}"
                log.error("%s. Messages are left with the broker until that is mended", self.failure)
                raise StorageError(self.failure) from error

    @contextmanager
    def _transaction(self, now: int) -> Iterator[None]:
        with self._guarded():
            with self.store.transaction():
                yield
                if saving := self._must_save:
                    self._catch_up(now)
                    self._save(now)
            if saving:
                self.inbox.advance()

    def _catch_up(self, now: int) -> None:
        while self.backlog:
            self._log_step(Step(now, self.backlog.batch(), False))

    def _log_step(self, step: Step) -> None:
        self.inbox.append(step)
        self._step(step)

    def _load(self, now: int) -> None:
        """Replay the inbox under the models and feeds that it was written for, then change to the plan's."""
        store, plan, self.backlog = self.store, self.plan, Backlog()
        wanted = [(assignment.config, assignment.digest) for assignment in plan.assignments]
        with store.transaction():
            self.history, self.inbox = History(store), Inbox(store.folder, store.get("generation", int, 0))
            self.session = store.get("session", str, f"faultwatch-{uuid.uuid4().hex[:12]}")
            self.journal.deliver_to({hook.destination: hook.min_priority for hook in plan.webhooks})
            former = store.get("models", list[tuple[ModelConfig, str]], wanted)
            self._assign([found for config, digest in former if (found := self._find(config, digest))])
            for watch in self.watches.values():
                watch.presence.excuse(store.get("loaded", int, 0))
            for record in self.inbox.replay():
                if isinstance(record, Step):
                    self._step(record)
                else:
                    self.backlog.add(record.messages, 0)
            self._step(Step(now, len(self.backlog), False), listening=False)
            if former != wanted:
                self._save(now)
                self._assign(plan.assignments)
            for watch in self.watches.values():
                watch.presence.excuse(now)
                watch.replies.clear()
            self._drop_leftovers(now)
            store.put("models", wanted)
            store.put("loaded", now)
            store.put("session", self.session)
            store.put("partitions", plan.config.partitions)
            for assignment in plan.assignments:
                if not (path := self._copy_of(assignment.digest)).exists():
                    with replacing(path) as file:
                        file.write(assignment.content)
            self._save(now)
        self.inbox.advance()
        for path in set(store.folder.glob("model-*.fw")) - {self._copy_of(digest) for _, digest in wanted}:
            path.unlink()

    def _copy_of(self, digest: str) -> Path:
        return self.store.folder / f"model-{digest}.fw"

    def _find(self, config: ModelConfig, digest: str) -> Assignment | None:
        """The model that ran before or, if its copy cannot be read, its successor."""
        for assignment in self.plan.assignments:
            if assignment.digest == digest:
                return Assignment(config, assignment.model, digest)
        try:
            return Assignment(config, load_model(self._copy_of(digest)), digest)
        except (InputError, OSError):
            return next((each for each in self.plan.assignments if each.config.name == config.name), None)

    def _assign(self, assignments: list[Assignment]) -> None:
        self.watches = {each.config.name: Watch(each, self.history) for each in assignments}
        self.routes = Routes(
            self.plan.config, self.watches.values(), self.store.get("strays", dict[str, int], {})
        )

    def _drop_leftovers(self, now: int) -> None:
        for alarm in self.journal.alarms():
            if alarm.model not in self.watches:
                self.journal.withdraw(alarm, "its model was removed", now)
            elif self.watches[alarm.model].alarm_id(alarm.asset) != alarm.id:
                self.journal.withdraw(alarm, "its samples were lost", now)
        for model, topic in self.store.run("SELECT DISTINCT model, topic FROM feeds").fetchall():
            if model not in self.watches or topic not in self.watches[model].feeds:
                self.store.run("DELETE FROM feeds WHERE model = ? AND topic = ?", model, topic)
        for (model,) in self.store.run("SELECT DISTINCT model FROM assets").fetchall():
            if model not in self.watches:
                self.store.run("DELETE FROM assets WHERE model = ?", model)

    def _step(self, step: Step, listening: bool = True) -> None:
        self.routes.sort(self.backlog.take(step.deliveries))
        for watch in self.watches.values():
            events = watch.step(step.now, step.caught_up) + (watch.find_silent(step.now) if listening else [])
            for event in events:
                alarm = self.journal.record(event, watch.config, step.now)
                if event.type == "cleared" and alarm and alarm.verdict:
                    self.label_alarm(alarm, alarm.verdict, step.now)
        while self.routes.labels:
            self._take_label(*self.routes.labels.popleft(), step.now)

    def _take_label(self, asset: str, message: Message, now: int) -> None:
        try:
            request = msgspec.json.decode(message.payload, type=LabelRequest)
            self.label(msgspec.structs.replace(request, asset=asset), now)
        except (ValueError, RecursionError) as error:
            self.routes.strays["label"] += 1
            warn("label", "rejected the label on %.200r: %.200r", message.topic, str(error))

    def _label(self, watch: Watch, asset: str, period: Period, now: int) -> int:
        self._must_save = True
        return watch.label(asset, period, now)

    def _save(self, now: int) -> None:
        """Write a checkpoint. The inbox must advance once that is committed."""
        retention = self.plan.config.retention
        for watch in self.watches.values():
            watch.save(now)
        self.history.prune(retention.megabytes * 10**6, now - int(retention.days * DAY))
        self.journal.prune(retention.journal_entries, now - int(retention.journal_days * DAY))
        self.store.put("strays", self.routes.strays)
        self.store.put("generation", self.inbox.generation + 1)
        self._saved_at, self._must_save = now, False
