"""Warnings that a flood of bad input cannot turn into a flood of lines."""

import logging
import time

QUIET_SECONDS = 10

log = logging.getLogger("faultwatch")
_last_told: dict[str, float] = {}


def warn(kind: str, message: str, *arguments: object) -> None:
    now = time.monotonic()
    if now - _last_told.get(kind, -QUIET_SECONDS) >= QUIET_SECONDS:
        _last_told[kind] = now
        log.warning(message, *arguments)
