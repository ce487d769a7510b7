"""The state folder: one SQLite database, which one process at a time may change."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from monitor.core.errors import InputError

FORMAT = 1
DATABASE = "state.db"
FAILURES = (OSError, sqlite3.Error)
Value = TypeVar("Value")
Default = TypeVar("Default")

RING = """
CREATE TABLE {0} (id INTEGER PRIMARY KEY, model, asset, first, last, stored, readings, decisions);
CREATE INDEX {0}_by_asset ON {0} (id >> 21, model, asset);
CREATE TABLE {0}_readings (id INTEGER PRIMARY KEY, stored, channels, cells);
"""
SCHEMA = f"""
PRAGMA page_size = 16384;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE settings (key PRIMARY KEY, value);
CREATE TABLE assets (model, asset, topic, pulse, record, UNIQUE (model, asset));
CREATE TABLE feeds (model, topic, key, value, UNIQUE (model, topic, key));
CREATE TABLE tallies (model, topic, tally, UNIQUE (model, topic));
CREATE TABLE names (code INTEGER PRIMARY KEY, name);
{RING.format("recent")}
{RING.format("reviewed")}
CREATE TABLE alarms (id UNIQUE, model, asset, onset, raised, cleared, priority, acknowledged, verdict, event);
CREATE INDEX open_alarms ON alarms (model, asset) WHERE cleared IS NULL;
CREATE TABLE shelves (model, asset, until, UNIQUE (model, asset));
CREATE TABLE journal (number INTEGER PRIMARY KEY AUTOINCREMENT, id UNIQUE, recorded, model, asset, entry);
CREATE TABLE outbox (number INTEGER REFERENCES journal ON DELETE CASCADE, destination);
CREATE UNIQUE INDEX outbox_in_order ON outbox (destination, number);
CREATE INDEX outbox_by_entry ON outbox (number);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Store:
    def __init__(self, folder: Path, create: bool = False, exclusive: bool = False) -> None:
        self.folder = folder
        if create:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not (folder / DATABASE).is_file():
            raise InputError(f"{folder} is not a daemon's state folder: it has no {DATABASE}")
        self._lock = _lock(folder) if create or exclusive else None
        try:
            self.db = sqlite3.connect(folder / DATABASE, isolation_level=None, check_same_thread=False)
            if create and not self.one("SELECT count(*) FROM sqlite_master"):
                self.db.executescript(SCHEMA)
            if (found := self.one("PRAGMA user_version")) != FORMAT:
                raise InputError(f"{folder} has format {found}, and this faultwatch reads {FORMAT}")
        except sqlite3.Error as error:
            raise InputError(f"cannot use {folder / DATABASE}: {error}") from error
        self.db.executescript(
            """PRAGMA foreign_keys = ON; PRAGMA secure_delete = OFF;
            PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 67108864;"""
        )

    def settle(self) -> None:
        """Fold the write-ahead log into the database. Another thread does it, so that no commit has to."""
        with suppress(sqlite3.Error), closing(sqlite3.connect(self.folder / DATABASE)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        self.db.close()
        if self._lock:
            self._lock.close()

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[None]:
        """Every one survives a crash. A durable one survives a power cut too."""
        self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.db.execute("BEGIN")
        with self.db:
            yield

    def run(self, query: str, *values: object) -> sqlite3.Cursor:
        return self.db.execute(query, values)

    def one(self, query: str, *values: object) -> Any:
        """The first cell of the result, or None."""
        return next(iter(self.run(query, *values).fetchall()), (None,))[0]

    def get(self, key: str, kind: type[Value], default: Default) -> Value | Default:
        stored = self.one("SELECT value FROM settings WHERE key = ?", key)
        return (
            default
            if stored is None
            else msgspec.msgpack.decode(stored, type=kind, dec_hook=lambda t, v: t(v))
        )

    def put(self, key: str, value: object) -> None:
        self.run("REPLACE INTO settings VALUES (?, ?)", key, msgspec.msgpack.encode(value, enc_hook=str))

    @property
    def size(self) -> int:
        return (self.folder / DATABASE).stat().st_size


def _lock(folder: Path) -> sqlite3.Connection:
    """Held until the process ends, however it ends."""
    try:
        lock = sqlite3.connect(folder / "lock", timeout=0, isolation_level=None, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"another faultwatch is using the state folder {folder}") from error
        raise InputError(f"cannot use the state folder {folder}: {error}") from error
    return lock
