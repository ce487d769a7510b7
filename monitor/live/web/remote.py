"""The command line's client of a running daemon."""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlencode

from monitor.core.errors import InputError


@contextmanager
def request(url: str, path: str, body: object = None) -> Iterator[HTTPResponse]:
    address = f"{url if '://' in url else f'http://{url}'}".rstrip("/")
    try:
        call = urllib.request.Request(address + path, None if body is None else json.dumps(body).encode())
        call.add_header("Content-Type", "application/json")
        if token := os.environ.get("FAULTWATCH_TOKEN", "").strip():
            call.add_unredirected_header("Authorization", f"Bearer {token}")
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(call, timeout=120)
    except urllib.error.HTTPError as error:
        if error.headers.get_content_type() != "application/json":
            raise InputError(f"{address} answered {error.code}: is it a faultwatch daemon?") from error
        hint = ": set FAULTWATCH_TOKEN" if error.code == 401 else ""
        raise InputError(f"{json.load(error).get('error')}{hint}") from error
    except (OSError, ValueError, HTTPException) as error:
        cause = getattr(error, "reason", type(error).__name__)
        raise InputError(f"no daemon answers at {address} ({cause}): start it, or give --url") from error
    with response:
        yield response


def get(url: str, path: str, **query: object) -> Any:
    with request(url, f"{path}?{urlencode(query)}") as response:
        return json.load(response)


def post(url: str, path: str, **body: object) -> Any:
    with request(url, path, body) as response:
        return json.load(response)
