"""Who may use the page. It moves a robot, and any site that the operator visits can send requests to loopback."""

import hmac
import secrets
import socket
from collections.abc import Mapping
from ipaddress import IPv4Address, ip_address
from urllib.parse import urlsplit

from ami_core.common.errors import AmiError

MIN_TOKEN_LENGTH = 16


class Access:
    def __init__(self, address: IPv4Address, token: str | None) -> None:
        if token and not (
            len(token) >= MIN_TOKEN_LENGTH and token.isascii() and token.replace("-", "").replace("_", "").isalnum()
        ):
            raise AmiError(
                f"AMI_CONSOLE_TOKEN must be {MIN_TOKEN_LENGTH} or more letters and digits. Unset it for a random one."
            )
        self._local = address.is_loopback
        self.token = token or (None if self._local else secrets.token_urlsafe(24))

    def refusal(self, method: str, path: str, headers: Mapping[str, str]) -> str | None:
        """Why a request is refused, or None. `headers` has lower-case names."""
        host = headers.get("host", "")
        if not self._is_ours(host):
            return "this is not a name of the robot's computer"
        origin = headers.get("origin")
        if origin not in (None, f"http://{host}") or (origin is None and method != "GET"):
            return "requests from other sites are refused"
        if path == "/":  # The page itself holds nothing; it reads the token from its own address.
            return None
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return "requests from other sites are refused"
        if method == "GET" and path.startswith("/static/"):  # Its scripts and style, which cannot send a token.
            return None
        given = headers.get("authorization", "").encode(errors="replace")
        if self.token and not hmac.compare_digest(given, f"Bearer {self.token}".encode()):
            return "the token is missing or wrong. Open the address that the console printed"
        return None

    def _is_ours(self, host: str) -> bool:
        """Whether the Host header names this machine. Refusing other names prevents DNS rebinding."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name == "localhost" or (not self._local and name.removesuffix(".local") == socket.gethostname().lower()):
                return True
            return ip_address(name).is_loopback or not self._local
        except ValueError:
            return False
