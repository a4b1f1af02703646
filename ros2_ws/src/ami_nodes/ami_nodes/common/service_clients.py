"""Calls ami's own services."""

from collections.abc import Callable
from typing import Any

from rclpy.client import Client
from std_srvs.srv import Trigger

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_nodes.common.node import AmiNode

EXECUTOR = ("start", "stop", "home", "reset", "release")
EPISODE = ("episode/start", "episode/save", "episode/fail", "episode/discard")
PATIENCE = 5.0

OnAnswer = Callable[[bool, str], None]


class ServiceClients:
    def __init__(self, node: AmiNode) -> None:
        self._node = node
        self._clients: dict[str, Client] = {
            verb: node.create_client(Trigger, topics.service(verb)) for verb in (*EXECUTOR, *EPISODE)
        }

    def call(self, verb: str, on_answer: OnAnswer = lambda *_: None) -> None:
        client = self._clients[verb]
        if not client.service_is_ready():
            on_answer(False, f"nothing serves {client.srv_name}. Is its node running?")
            return

        def on_done(future: Any) -> None:
            on_answer(future.result().success, future.result().message)

        client.call_async(Trigger.Request()).add_done_callback(on_done)

    def require(self, verb: str) -> None:
        """Wait for the answer, and raise on a refusal. Not for use inside a callback."""
        answers: list[tuple[bool, str]] = []
        self._node.spin_for(PATIENCE, until=self._clients[verb].service_is_ready)
        self.call(verb, lambda *answer: answers.append(answer))
        self._node.spin_for(PATIENCE, until=lambda: bool(answers))
        success, message = answers[0] if answers else (False, "its node does not answer.")
        if not (success or self._node.finished):
            raise AmiError(f"{verb} was refused: {message}")
