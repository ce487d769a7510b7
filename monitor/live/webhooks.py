"""Delivery of the journal's entries by HTTP POST: in order, and again until they are taken."""

import threading
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from http.client import HTTPException

from monitor.core.errors import InputError
from monitor.live.config import Priority, Webhook
from monitor.live.logs import warn
from monitor.live.mqtt.broker import secret

TIMEOUT_SECONDS = 10
FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 60
NEVER_ACCEPTED = (400, 413, 422)  # Such an entry would block all that follow it.


@dataclass(frozen=True)
class Target:
    destination: str
    min_priority: Priority
    url: str = field(repr=False)
    token: str | None = field(repr=False)


def target_of(webhook: Webhook) -> Target:
    url = secret(file=webhook.url_file) or webhook.url or ""
    token = secret(file=webhook.token_file)
    authority = url.partition("//")[2].partition("/")[0]
    if not url.startswith(("http://", "https://")) or not authority or "@" in authority or not _plain(url):
        raise InputError(
            f"the webhook {webhook.name!r} needs an http:// or https:// address without a password"
        )
    if token and not _plain(token):
        raise InputError(f"{webhook.token_file} must hold one word, the token")
    return Target(f"webhook:{webhook.name}", webhook.min_priority, url, token)


def _plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would drop the body, and could hand the token to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Courier(threading.Thread):
    """`advance` takes the number of an entry that is done with, if any, and returns the next one."""

    def __init__(
        self, target: Target, advance: Callable[[str, int | None], tuple[int, bytes] | None]
    ) -> None:
        super().__init__(daemon=True)
        self.target, self.advance = target, advance
        self.failures = 0
        self.stopped = threading.Event()

    def run(self) -> None:
        opener = urllib.request.build_opener(NoRedirects)
        done, pause, retry = None, 0.0, FIRST_RETRY_SECONDS
        while not self.stopped.wait(pause):
            entry, done = self.advance(self.target.destination, done), None
            if not entry:
                pause = 0.1
            elif self._post(opener, entry[1]):
                done, pause, retry = entry[0], 0, FIRST_RETRY_SECONDS
            else:
                pause, retry = retry, min(2 * retry, LONGEST_RETRY_SECONDS)

    def _post(self, opener: urllib.request.OpenerDirector, body: bytes) -> bool:
        target, headers = self.target, {"Content-Type": "application/json", "User-Agent": "faultwatch"}
        if target.token:
            headers["Authorization"] = f"Bearer {target.token}"
        try:
            opener.open(urllib.request.Request(target.url, body, headers), timeout=TIMEOUT_SECONDS).close()
            return True
        except urllib.error.HTTPError as error:
            cause, give_up = f"status {error.code}", error.code in NEVER_ACCEPTED
        except (
            OSError,
            HTTPException,
            ValueError,
        ) as error:  # Only a reason is shown: the address may be secret.
            cause, give_up = str(getattr(error, "reason", type(error).__name__)), False
        self.failures += 1
        warn(
            target.destination,
            "%s failed: %s; %s",
            target.destination,
            cause,
            "skipped" if give_up else "retrying",
        )
        return give_up
