"""The page's HTTP server. It knows nothing of ROS."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from ipaddress import IPv4Address
from pathlib import PurePath
from typing import Annotated, Any, Protocol
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, Field

from ami_core.common.errors import AmiError, describe
from ami_nodes.console.access import Access
from ami_nodes.console.steering_lock import Keys

MAX_BODY_BYTES = 1024
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_KINDS = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_STATIC = {
    "/" if file.name == "index.html" else f"/static/{file.name}": file
    for file in files("ami_nodes.console").joinpath("static").iterdir()
    if PurePath(file.name).suffix in _KINDS
}


class Press(BaseModel):
    """A press of one of the page's buttons."""

    command: str
    note: Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())] = ""
    confirmed: bool = Field(False, strict=True)
    """Whether the operator has answered the command's question."""


class Relabelling(BaseModel):
    name: str
    outcome: str


class Backend(Protocol):
    """Its methods run on the server's threads. They raise AmiError to refuse."""

    def page_state(self) -> dict[str, Any]: ...

    def press(self, press: Press) -> dict[str, Any]: ...

    def steer(self, keys: Keys) -> None: ...

    def episodes(self) -> list[dict[str, Any]]: ...

    def play(self, name: str) -> dict[str, Any]: ...

    def relabel(self, name: str, outcome: str) -> None: ...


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
        if file := _STATIC.get(self.path):
            self._send(HTTPStatus.OK, file.read_bytes(), f"{_KINDS[PurePath(file.name).suffix]}; charset=utf-8")
        elif self.path == "/state":
            self._serve(self.server.backend.page_state)
        elif self.path == "/episodes":
            self._serve(lambda: {"episodes": self.server.backend.episodes()})
        elif self.path.startswith("/play/"):
            self._serve(partial(self.server.backend.play, unquote(self.path.removeprefix("/play/"))))
        else:
            self._fail(HTTPStatus.NOT_FOUND, "there is no such page")

    def do_POST(self) -> None:
        if self._is_refused():
            return
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= MAX_BODY_BYTES:
                raise ValueError(f"a request may hold {MAX_BODY_BYTES} bytes")
            work = self._route(json.loads(self.rfile.read(length)))
        except (ValueError, RecursionError) as error:
            self._fail(HTTPStatus.BAD_REQUEST, f"the request is malformed: {error}")
            return
        if work:
            self._serve(work)
        else:
            self._fail(HTTPStatus.NOT_FOUND, "there is no such page")

    def _route(self, body: Any) -> Callable[[], dict[str, Any] | None] | None:
        backend = self.server.backend
        if self.path == "/keys":
            return partial(backend.steer, Keys.model_validate(body))
        if self.path == "/press":
            return partial(backend.press, Press.model_validate(body))
        if self.path == "/label":
            return partial(backend.relabel, **dict(Relabelling.model_validate(body)))
        return None

    def _serve(self, work: Callable[[], dict[str, Any] | None]) -> None:
        try:
            answer = work() or {}
        except (AmiError, OSError) as error:
            self._fail(HTTPStatus.CONFLICT, describe(error))
        else:
            self._answer(HTTPStatus.OK, answer)

    def _is_refused(self) -> bool:
        headers = {name.lower(): value for name, value in self.headers.items()}
        if refusal := self.server.access.refusal(self.command, self.path, headers):
            self._fail(HTTPStatus.FORBIDDEN, refusal)
        return refusal is not None

    def _fail(self, status: HTTPStatus, message: str) -> None:
        self.close_connection = True  # Its unread body must not pass for the next request.
        self._answer(status, {"message": message})

    def _answer(self, status: HTTPStatus, value: dict[str, Any]) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: HTTPStatus, body: bytes, kind: str) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
