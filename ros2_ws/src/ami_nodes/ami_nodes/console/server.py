"""The page's HTTP server. It knows nothing of ROS."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from ipaddress import IPv4Address
from typing import Any

from ami_core.common.errors import AmiError
from ami_nodes.console.access import Access

MAX_BODY_BYTES = 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Backend:
    state: Callable[[], dict[str, Any]]
    call: Callable[[str, str], dict[str, Any]]
    keys: Callable[[list[float], list[int]], None]


class Server(ThreadingHTTPServer):
    def __init__(self, address: IPv4Address, port: int, access: Access, backend: Backend) -> None:
        self.access, self.backend = access, backend
        try:
            super().__init__((str(address), port), _Handler)
        except OSError as error:
            raise AmiError(
                f"the page cannot be served on {address}:{port} ({error.strerror}). Set console_port:=0."
            ) from None


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version, timeout, disable_nagle_algorithm = "HTTP/1.1", 10, True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_: Any, **__: Any) -> None:
        """Log no requests: the page sends thirty a second."""

    def do_GET(self) -> None:
        if self._is_refused():
            return
        if self.path == "/":
            self._send(
                HTTPStatus.OK, files("ami_nodes.console").joinpath("page.html").read_bytes(), "text/html; charset=utf-8"
            )
        elif self.path == "/state":
            self._answer(HTTPStatus.OK, self.server.backend.state())
        else:
            self._fail(HTTPStatus.NOT_FOUND, "there is no such page")

    def do_POST(self) -> None:
        if self._is_refused():
            return
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= MAX_BODY_BYTES:
                raise ValueError(f"a request may hold {MAX_BODY_BYTES} bytes")
            body = self.rfile.read(length)
            if self.path == "/keys":
                self.server.backend.keys(*_parse_keys(json.loads(body)))
                self._answer(HTTPStatus.OK, {})
            elif self.path.startswith("/call/"):
                self._answer(
                    HTTPStatus.OK, self.server.backend.call(self.path.removeprefix("/call/"), _parse_note(body))
                )
            else:
                self._fail(HTTPStatus.NOT_FOUND, "there is no such page")
        except (AmiError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            self._fail(HTTPStatus.BAD_REQUEST, f"the request is malformed: {error}")

    def _is_refused(self) -> bool:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if refusal := self.server.access.refusal(self.command, self.path, headers):
            self._fail(HTTPStatus.FORBIDDEN, refusal)
        return refusal is not None

    def _fail(self, status: HTTPStatus, message: str) -> None:
        self.close_connection = True  # Its unread body must not pass for the next request.
        self._answer(status, {"success": False, "message": message})

    def _answer(self, status: HTTPStatus, value: dict[str, Any]) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _parse_keys(message: Any) -> tuple[list[float], list[int]]:
    axes, buttons = [float(value) for value in message["axes"]], [int(value is True) for value in message["buttons"]]
    if len(axes) != 6 or len(buttons) != 2 or not all(math.isfinite(value) and abs(value) <= 1 for value in axes):
        raise ValueError("give six axes from -1 to 1, and two buttons")
    return axes, buttons


def _parse_note(body: bytes) -> str:
    message = json.loads(body or "{}")
    note = message.get("note", "") if isinstance(message, dict) else None
    if not isinstance(note, str):
        raise ValueError("a note must be text")
    return note.encode(errors="replace").decode()
