"""Clients of the Trigger services of the executor and the demonstration recorder."""

import time
from typing import Any

from rclpy.client import Client
from std_srvs.srv import Trigger

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.control.teleop.stop_first import OnAnswer, ignore_answer
from ami_nodes.common.graph_state import NEW_SCENE
from ami_nodes.common.node import AmiNode

EXECUTOR_SERVICES = ("start", "stop", "home", "reset", "release", "zero")
EPISODE_SERVICES = ("episode/start", "episode/save", "episode/fail", "episode/discard")
RETURN_TO_START = "return_to_start"
"""The executor's internal service for a retry."""
TIMEOUT, SCENE_TIMEOUT = 5.0, 30.0


class ServiceClients:
    def __init__(self, node: AmiNode) -> None:
        self._node = node
        self._clients: dict[str, Client] = {
            service: node.create_client(Trigger, topics.service(service))
            for service in (*EXECUTOR_SERVICES, *EPISODE_SERVICES, RETURN_TO_START)
        }

    def is_served(self, service: str) -> bool:
        return self._clients[service].service_is_ready()

    def call(self, service: str, on_answer: OnAnswer = ignore_answer) -> None:
        client = self._clients[service]
        if not client.service_is_ready():
            on_answer(False, f"nothing serves {client.srv_name}. Is its node running?")
            return

        def on_done(future: Any) -> None:
            on_answer(future.result().success, future.result().message)

        client.call_async(Trigger.Request()).add_done_callback(on_done)

    def require(self, service: str) -> None:
        """Wait for the answer, and for a scene that is being laid out. Raise on a refusal. Not for a callback."""
        deadline = time.monotonic() + SCENE_TIMEOUT
        while (answer := self._answer(service)) == (False, NEW_SCENE) and time.monotonic() < deadline:
            self._node.spin_for(0.1)
        if not (answer[0] or self._node.finished):
            raise AmiError(f"{service} was refused: {answer[1]}")

    def _answer(self, service: str) -> tuple[bool, str]:
        answers: list[tuple[bool, str]] = []
        self._node.spin_for(TIMEOUT, until=self._clients[service].service_is_ready)
        self.call(service, lambda *answer: answers.append(answer))
        self._node.spin_for(TIMEOUT, until=lambda: bool(answers))
        return answers[0] if answers else (False, "its node does not answer.")
