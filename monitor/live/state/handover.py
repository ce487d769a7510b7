"""Start a worker's state folder from those of the workers before it, when their number changes."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from monitor.core.errors import InputError
from monitor.live.plan import Plan
from monitor.live.state.carry import Layout
from monitor.live.state.history import History
from monitor.live.state.inbox import Delivery, Inbox
from monitor.live.state.labels import Labels
from monitor.live.state.store import DATABASE, Store

BY_TOPIC = ("assets", "feeds", "tallies")
BY_ASSET = ("alarms", "shelves")


def hand_over(sources: Sequence[Path], plan: Plan, now: int) -> int:
    """Copy all that belongs to the plan's partitions, or nothing. Returns the number of assets."""
    if (plan.config.state / DATABASE).exists():
        with closing(Store(plan.config.state)) as existing:
            if existing.one("SELECT count(*) FROM assets"):
                raise InputError(f"{plan.config.state} already has assets: hand over into a new folder")
    topics = {(each.config.name, feed.topic) for each in plan.assignments for feed in each.config.feeds}
    with ExitStack() as stack:
        olds = [stack.enter_context(closing(Store(folder, exclusive=True))) for folder in sources]
        new = stack.enter_context(closing(Store(plan.config.state, create=True)))
        with new.transaction():
            new.put("partitions", plan.config.partitions)
            for old in olds:
                _copy(old, new, topics, now)
        return new.one("SELECT count(*) FROM assets")


def _copy(old: Store, new: Store, topics: set[tuple[str, str]], now: int) -> None:
    if any(
        isinstance(record, Delivery) for record in Inbox(old.folder, old.get("generation", int, 0)).replay()
    ):
        raise InputError(
            f"the worker on {old.folder} did not stop cleanly: start it, and stop it with SIGTERM"
        )
    assets = {row[:2] for row in old.run("SELECT model, asset, topic FROM assets") if row[::2] in topics}
    if twice := assets & set(new.run("SELECT model, asset FROM assets")):
        raise InputError(f"the asset {min(twice)[1]!r} is in {old.folder} and in another folder")
    for table in (*BY_TOPIC, *BY_ASSET):
        key, wanted = ("topic", topics) if table in BY_TOPIC else ("asset", assets)
        for row in old.run(f"SELECT model, {key}, * FROM {table}"):
            if row[:2] in wanted:
                new.run(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row[2:]))})", *row[2:])
    _copy_journal(old, new, assets)

    new.db.executemany("REPLACE INTO names VALUES (?, ?)", old.run("SELECT * FROM names"))
    before, after = History(old), History(new)
    for source, target in ((before.recent, after.recent), (before.reviewed, after.reviewed)):
        for chunk in source.read("true ORDER BY chunk.id"):
            if (chunk.model, chunk.asset) in assets:
                target.add([chunk], now)
    for model in {model for model, _ in assets}:
        layout = old.get(f"layout of {model}", Layout, None)
        if new.get(f"layout of {model}", Layout, layout) != layout:
            raise InputError(
                f"the workers ran different files for the model {model!r}: give them all the same first"
            )
        new.put(f"layout of {model}", layout)
        labels = Labels(after, model)
        labels.expected |= Labels(before, model).expected
        labels.save()


def _copy_journal(old: Store, new: Store, assets: set[tuple[str, str]]) -> None:
    for number, *entry in old.run("SELECT * FROM journal ORDER BY number"):
        if tuple(entry[2:4]) in assets:
            renumbered = new.one("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?) RETURNING number", *entry)
            for (destination,) in old.run("SELECT destination FROM outbox WHERE number = ?", number):
                new.run("INSERT INTO outbox VALUES (?, ?)", renumbered, destination)
