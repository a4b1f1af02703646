"""openpi's protocol: msgpack over a websocket. The server greets with its metadata, and then answers each request."""

import os
import socket
import struct
from contextlib import ExitStack
from typing import Any

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.sync.client import ClientConnection, connect

from ami_core.policy.interface import PolicyFailure

MAX_REPLY_BYTES = 4 << 20
API_KEY = "AMI_POLICY_API_KEY"
"""The environment variable whose value is sent as openpi's client sends its `api_key`."""


class Connection:
    """It connects when it is first used, and again after a failure, so that a late reply is never taken for a new."""

    def __init__(self, address: str, timeout: float) -> None:
        self._address, self._timeout = address, timeout
        self._socket: ClientConnection | None = None
        self._open = ExitStack()

    def ask(self, request: dict[str, Any] | None) -> Any:
        """The reply to a request. With None, it only makes sure of the connection."""
        try:
            if self._socket is None:
                self._socket = self._connect()
                self._receive(self._socket)
            if request is None:
                return None
            self._socket.send(msgpack.packb(request, default=pack_array))
            return self._receive(self._socket)
        except (OSError, WebSocketException, _BadReply) as error:
            self.close()
            raise PolicyFailure(f"the policy's server at {self._address} {self._describe(error)}") from None

    def close(self) -> None:
        self._socket = None
        self._open.close()

    def _connect(self) -> ClientConnection:
        key = os.environ.get(API_KEY)
        connecting = connect(
            self._address,
            additional_headers={"Authorization": f"Api-Key {key}"} if key else None,
            compression=None,
            proxy=None,
            open_timeout=self._timeout,
            ping_interval=None,  # openpi's server answers no ping while it infers.
            close_timeout=0.05,
            max_size=MAX_REPLY_BYTES,
        )
        opened = self._open.enter_context(connecting)
        seconds, fraction = divmod(self._timeout, 1)  # Or a server that has stopped reading would block `send`.
        opened.socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", int(seconds), int(1e6 * fraction))
        )
        return opened

    def _receive(self, opened: ClientConnection) -> Any:
        reply = opened.recv(self._timeout)
        if isinstance(reply, str):  # A traceback, which ends in its cause.
            raise _BadReply(f"reports an error: {reply.strip().rpartition(chr(10))[2][:300]!a}. See its log.")
        try:
            return msgpack.unpackb(reply, object_hook=unpack_array)
        except (ValueError, TypeError, KeyError, OverflowError, SyntaxError):
            raise _BadReply(
                "sent a reply that is not msgpack with arrays of numbers. Is it an openpi server?"
            ) from None

    def _describe(self, error: Exception) -> str:
        if isinstance(error, _BadReply):
            return str(error)
        if isinstance(error, TimeoutError):
            return f"has not answered within {self._timeout:g} s. See its log, and what else loads its machine."
        if isinstance(error, ConnectionClosed):
            if error.sent and error.sent.code == 1009:
                return f"sent a reply over the limit of {MAX_REPLY_BYTES >> 20} MiB. Have it send only its actions."
            return "closed the connection. See its log."
        return f"cannot be reached ({str(error)[:200]}). Start it, or correct 'server' in the policy file."


class _BadReply(Exception):
    """The message completes 'the server ...'."""


def pack_array(array: np.ndarray) -> dict[bytes, Any]:
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def unpack_array(mapping: dict[Any, Any]) -> Any:
    """`frombuffer` refuses arrays of Python objects, so a reply can never be more than data."""
    if b"__ndarray__" in mapping:
        return np.frombuffer(mapping[b"data"], np.dtype(mapping[b"dtype"])).reshape(mapping[b"shape"])
    return mapping.get(b"data") if b"__npgeneric__" in mapping else mapping
