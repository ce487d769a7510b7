"""The HTTP server, and who may ask it for what. docs/security.md gives the reasons."""

import hmac
import secrets
import socket
import threading
from collections.abc import Iterable
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from monitor.core.errors import InputError
from monitor.data.atomic import replacing
from monitor.live.daemon import Daemon
from monitor.live.logs import log
from monitor.live.plan import is_loopback
from monitor.live.state.fleet import StorageError
from monitor.live.web import metrics
from monitor.live.web.api import Api

MAX_BODY = 65_536
MAX_CONNECTIONS = 128
JSON, TEXT = "application/json", "text/plain; charset=utf-8"
PAGE_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class RefusedError(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Server(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, daemon: Daemon) -> None:
        host, port = daemon.fleet.plan.listen
        self.daemon, self.api, self.exposed = daemon, Api(daemon), not is_loopback(host)
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._connections = threading.BoundedSemaphore(MAX_CONNECTIONS)
        self._own_token = _stored_token(daemon.fleet.store.folder / "token") if self.exposed else None
        try:
            super().__init__((host, port), Handler)
        except OSError as error:
            raise InputError(
                f"cannot listen on {host}:{port}: {error.strerror}. Choose another with --listen"
            ) from error
        log.info("the page is at http://%s:%d/", f"[{host}]" if ":" in host else host, self.server_address[1])
        if self.exposed and not daemon.fleet.plan.token:
            log.info("its token is in %s", daemon.fleet.store.folder / "token")

    @property
    def token(self) -> str | None:
        return self.daemon.fleet.plan.token or self._own_token

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=(60,), daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._connections.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        except (ConnectionError, TimeoutError):
            pass  # The client has gone.
        finally:
            self._connections.release()


def _stored_token(path: Path) -> str:
    if not path.exists() or not path.read_text().strip():
        path.touch(0o600)
        with replacing(path) as file:
            file.write(secrets.token_urlsafe(24).encode())
    return path.read_text().strip()


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 10

    def do_GET(self) -> None:
        try:
            url = urlsplit(self.path)
            if self.command == "POST":
                self._post(url.path)
            else:
                self._get(url.path, dict(parse_qsl(url.query)))
        except RefusedError as error:
            self._json({"error": str(error)}, error.status)
        except StorageError as error:
            self._json({"error": str(error)}, 503)
        except (ValueError, RecursionError) as error:
            self._json({"error": str(error)}, 400)

    do_POST = do_HEAD = do_GET

    def version_string(self) -> str:
        return "faultwatch"

    def log_message(self, *_: Any) -> None:
        pass

    def _get(self, path: str, parameters: dict[str, str]) -> None:
        daemon, api = self.server.daemon, self.server.api
        if path == "/metrics":
            return self._send(200, "text/plain; version=0.0.4; charset=utf-8", metrics.render(daemon))
        if path in ("/-/healthy", "/-/ready"):
            problem = daemon.ailment if path == "/-/healthy" else daemon.problem
            reason = "see the log" if problem and self.server.exposed else problem
            return self._send(503 if problem else 200, TEXT, f"{reason or 'OK'}\n".encode())
        self._check_host()
        for file in files("monitor.live.web").joinpath("page").iterdir():
            kind = PAGE_TYPES.get(Path(file.name).suffix)
            if kind and f"/{file.name}" == (path if path != "/" else "/index.html"):
                # The page's files hold no data. Without a token, the page is the form that asks for it.
                status = 401 if kind == "text/html" and not self._authorised() else 200
                return self._send(status, f"{kind}; charset=utf-8", file.read_bytes())
        self._check_token()
        if path == "/api/journal.csv":
            return self._send(200, "text/csv; charset=utf-8", api.journal_csv())
        if path not in api.readers:
            raise RefusedError(405 if path in api.actions else 404, "there is nothing to read here")
        return self._json(api.read(path, parameters))

    def _post(self, path: str) -> None:
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY:
            raise RefusedError(413, f"a request may be {MAX_BODY} bytes at most")
        body = self.rfile.read(length)
        self._check_host()
        self._check_token()
        site, origin = self.headers.get("Sec-Fetch-Site"), self.headers.get("Origin")
        if site != "same-origin" and (
            site or (origin and urlsplit(origin).netloc != self.headers.get("Host"))
        ):
            raise RefusedError(403, "another site may not make changes")
        if path not in self.server.api.actions:
            raise RefusedError(404, "there is no such action")
        if self.headers.get_content_type() != JSON:
            raise RefusedError(415, f"a change needs the content type {JSON}")
        self._json(self.server.api.act(path, body))

    def _check_host(self) -> None:
        """Without a token, a name that an outside page has pointed at this machine must not reach it."""
        if not self.server.token and not is_loopback(
            urlsplit(f"//{self.headers.get('Host', '')}").hostname or ""
        ):
            raise RefusedError(403, "without a token, the host must be localhost or a loopback address")

    def _authorised(self) -> bool:
        given, token = self.headers.get("Authorization", "").encode("latin-1"), self.server.token
        return not token or hmac.compare_digest(given, f"Bearer {token}".encode())

    def _check_token(self) -> None:
        if not self._authorised():
            raise RefusedError(401, "this needs the daemon's token")

    def _json(self, value: object, status: int = 200) -> None:
        self._send(status, JSON, msgspec.json.encode(value))

    def _send(self, status: int, kind: str, body: bytes | Iterable[bytes]) -> None:
        self.send_response(status)
        headers = HEADERS | {"Content-Type": kind} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
        if isinstance(body, bytes):
            headers["Content-Length"], body = str(len(body)), [body]
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.writelines(body)
