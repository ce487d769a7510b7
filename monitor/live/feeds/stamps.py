"""The timestamps that gateways write."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

from monitor.core.spelling import EARLIEST, LATEST, epoch_unit
from monitor.core.times import SECOND, rfc3339
from monitor.live.feeds.feed import BadMessage

LONGEST = 64  # characters
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
NANOSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")
COUNT = re.compile(r"\d{1,19}(\.\d+)?")


def instant(stamp: object, zone: tzinfo = UTC, near: int = 0) -> int:
    """From ISO 8601, or a count since 1970. A local hour that occurs twice is the one closer to `near`."""
    try:
        if isinstance(stamp, str) and len(stamp) <= LONGEST:
            time, other = _from_text(stamp, zone)
            if other != time and abs(other - near) < abs(time - near):
                time = other
        elif isinstance(stamp, int) and not isinstance(stamp, bool):
            time = stamp * epoch_unit(stamp)
        elif isinstance(stamp, float):
            time = round(stamp * (epoch_unit(stamp) / 1000)) * 1000
        else:
            raise ValueError
        if EARLIEST < time < LATEST:
            return time
    except (ValueError, OverflowError):
        pass
    shown = repr(stamp[:40]) if isinstance(stamp, str) else f"this {type(stamp).__name__}"
    raise BadMessage("bad_timestamp", f"{shown} is not a plausible time in ISO 8601 or counted from 1970")


def refuse_future(time: int, arrived: int, max_ahead: float) -> None:
    if time > arrived + max_ahead * SECOND:
        ahead = (time - arrived) // SECOND
        raise BadMessage(
            "future", f"{rfc3339(time)} is {ahead} s ahead: check the gateway's clock and time zone"
        )


@lru_cache(maxsize=1024)  # A fleet's assets are mostly sampled at the same times.
def _from_text(text: str, zone: tzinfo) -> tuple[int, int]:
    """Both times that it can mean. They differ only in a local hour that occurs twice."""
    if text[4:5] != "-" and COUNT.fullmatch(text):
        time = instant(float(text) if "." in text else int(text))
        return time, time
    moment = datetime.fromisoformat(text)
    digits = NANOSECONDS.search(text) if len(text) > 26 else None
    extra = int(digits[1].ljust(3, "0")) if digits else 0
    if moment.tzinfo:
        time = (moment - EPOCH) // MICROSECOND * 1000 + extra
        return time, time
    first, second = ((moment.replace(tzinfo=zone, fold=f) - EPOCH) // MICROSECOND * 1000 for f in (0, 1))
    return first + extra, second + extra
