"""The console node: it connects the operator page to the graph."""

import json
import os
import queue
import socket
import sys
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Joy
from std_msgs.msg import String

from ami_core.common import topics
from ami_core.common.errors import AmiError
from ami_core.common.outputs import claiming
from ami_core.recording import rollouts
from ami_nodes.common import messages
from ami_nodes.common.node import LATCHED, AmiNode, run
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.common.states import ConsoleState, NodeState
from ami_nodes.console import health
from ami_nodes.console.access import Access
from ami_nodes.console.commands import Commands, Reply
from ami_nodes.console.episodes import Episodes
from ami_nodes.console.live_view import LiveView
from ami_nodes.console.playback import playback
from ami_nodes.console.server import Press, Server
from ami_nodes.console.status import Mode, Status, status_of
from ami_nodes.console.steering_lock import Keys, SteeringLock
from ami_nodes.console.trial_session import TrialSession

PERIOD = 0.1
STALE_SECONDS = 2.0
QUEUE_SECONDS, ANSWER_SECONDS = 1.0, 8.0
"""A press that has waited longer than the first to be carried out is refused, so that the arm never starts late."""


class ConsoleNode(AmiNode):
    """It is the server's `Backend`. Those methods run on the server's threads, and queue what needs the graph."""

    def __init__(self) -> None:
        super().__init__("console", "console_host", "console_port", "out", "record", "allow", "dry_run", "speed")
        self.load_urdf()
        self._mode = mode = self._choose_mode()
        self._graph, self._service_clients = self.follow_states(), ServiceClients(self)
        self._view = LiveView(self, has_policy=mode != "teleoperation", blind=mode == "trials")
        self._held = ExitStack()
        self._session = self._open_trials() if mode == "trials" else None
        self._commands = Commands(self._graph, self._service_clients.call, self._session)
        self._episodes = Episodes(self._folders(), "success" if mode == "teleoperation" else "corrected")
        keys = self.create_publisher(Joy, topics.KEYS, 10)
        self._lock = SteeringLock(lambda axes, buttons: keys.publish(Joy(axes=axes, buttons=buttons)))
        self._presses: queue.SimpleQueue[tuple[float, Press, Reply]] = queue.SimpleQueue()
        self._diagnostics_heard: dict[str, tuple[float, dict[str, str]]] = {}
        self._announced: dict[str, list[dict[str, Any]]] = {}
        self._page: tuple[float, dict[str, Any]] = (0.0, {})
        self._watched_at = -STALE_SECONDS
        self.inbox.subscribe(DiagnosticArray, topics.DIAGNOSTICS, self._on_diagnostics, 50)
        lists = QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.inbox.subscribe(String, topics.EPISODES, self._on_episodes, lists)
        self.steady_timer(PERIOD, self._refresh)
        self._serve_page()

    def state(self) -> NodeState:
        return ConsoleState(message="serving", address=self._address)

    def metrics(self) -> dict[str, Any]:
        return {"trials": len(self._session.log.results)} if self._session else {}

    def wind_down(self) -> None:
        self._held.close()
        self._server.shutdown()
        self._server.server_close()

    def page_state(self) -> dict[str, Any]:
        """`age` is in seconds. It grows if this node stalls while its server still answers."""
        self._watched_at, (made_at, page) = time.monotonic(), self._page
        return page and page | {"age": self._watched_at - made_at}

    def press(self, press: Press) -> dict[str, Any]:
        self._require_running()
        if press.command == "stop":  # At once, and again in its turn, to cancel whatever is queued before it.
            self._service_clients.call("stop")
        replies: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._presses.put((time.monotonic(), press, replies.put))
        try:
            return replies.get(timeout=ANSWER_SECONDS)
        except queue.Empty:
            raise AmiError("its node does not answer.") from None

    def steer(self, keys: Keys) -> None:
        if self._mode in ("trials", "dry run"):
            raise AmiError("nobody steers in trials or in a dry run.")
        self._require_running()
        self._lock.send(keys, time.monotonic())

    def episodes(self) -> list[dict[str, Any]]:
        """The recordings on this host, and then what the nodes have announced besides, such as simulated episodes."""
        if self._session:
            return []
        recorder, rollout = self._graph.demonstration_recorder, self._graph.rollout_recorder
        being_written = [recorder.episode.name] if recorder and recorder.episode else []
        being_written += [Path(rollout.path).name] if rollout else []
        rows = self._episodes.rows(being_written)
        known = {*being_written, *(row["name"] for row in rows)}
        return rows + [row for each in self._announced.values() for row in each[::-1] if row["name"] not in known]

    def play(self, name: str) -> dict[str, Any]:
        return playback(self._episodes.path(name))

    def relabel(self, name: str, outcome: str) -> None:
        self._episodes.relabel(name, outcome)

    def _require_running(self) -> None:
        """An open connection outlives the server, and must not publish while the node is destroyed."""
        if self.finished:
            raise AmiError("the console is shutting down.")

    def _choose_mode(self) -> Mode:
        if self.has_operator():
            return "teleoperation"
        return "trials" if self.arguments.plan else "dry run" if self.arguments.dry_run else "policy"

    def _folders(self) -> dict[str, Path]:
        """By file pattern. Trials list none, because a roll-out shows which policy ran."""
        if self._mode == "trials":
            return {}
        folder = None if self._mode == "teleoperation" else self.deployment.rollout_folder
        return {"episode_*.mcap": self.deployment.out_folder} | ({rollouts.PATTERN: folder} if folder else {})

    def _open_trials(self) -> TrialSession:
        self._held.enter_context(claiming(self.deployment.out_folder))
        log, turns = self.deployment.open_trial_log(), self.create_publisher(String, topics.TURN, LATCHED)
        log.create()
        return TrialSession(
            log,
            self.deployment.time_limit,
            self._graph,
            self._service_clients.call,
            lambda turn: turns.publish(String(data=turn.model_dump_json())),
            shows_verdicts=all(bundle.contract.judge for bundle in self.deployment.bundles),
        )

    def _serve_page(self) -> None:
        host = self.arguments.console_host
        access = Access(host, os.environ.get("AMI_CONSOLE_TOKEN"))
        self._server = Server(host, self.arguments.console_port, access, self)
        self._address = f"http://{socket.gethostname() if host.is_unspecified else host}:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        address = f"{self._address}#{access.token}" if access.token else self._address
        print(f"The operator page: {address}", file=sys.stderr, flush=True)  # The log would go out on /rosout.

    def _on_diagnostics(self, batch: list[DiagnosticArray]) -> None:
        for message in batch:
            for name, values in messages.statuses(message, self.get_namespace()).items():
                self._diagnostics_heard[name] = time.monotonic(), values

    def _on_episodes(self, batch: list[String]) -> None:
        for message in batch:
            with suppress(ValueError, TypeError):
                self._announced = self._announced | json.loads(message.data)

    def _refresh(self) -> None:
        self.inbox.drain()
        is_watched = time.monotonic() - self._watched_at < STALE_SECONDS
        self._view.update(wanted=is_watched or self._session is not None)
        if self._session:
            self._session.update(self.now(), self._view.frames(self._lead_camera))
        while not self._presses.empty():
            queued_at, press, reply = self._presses.get()
            if time.monotonic() - queued_at > QUEUE_SECONDS and press.command != "stop":
                reply({"success": False, "message": "The console was busy, so nothing was done. Press it again."})
            else:
                self._commands.press(press, self._status(), time.monotonic(), reply)
        self._commands.update(time.monotonic())
        self._page = (time.monotonic(), self._describe() if is_watched else {})

    @property
    def _lead_camera(self) -> str:
        return self.deployment.bundles[0].spaces.lead_camera

    def _status(self) -> Status:
        return status_of(self._graph, self._mode, has_sensor=bool(self.robot.signals.wrench))

    def _describe(self) -> dict[str, Any]:
        graph, now, recorder = self._graph, time.monotonic(), self._graph.demonstration_recorder
        entries = {
            name: values if now - heard < STALE_SECONDS else None
            for name, (heard, values) in self._diagnostics_heard.items()
        }
        return self._view.page_state() | {
            "task": self.deployment.task.name,
            "simulated": self.robot.simulated,
            "mode": self._mode,
            "status": asdict(self._status()),
            "steered_from": self._lock.holder(now),
            "recording": recorder.episode.model_dump() if recorder and recorder.episode else None,
            "loads": health.load_gauges(graph, self.robot),
            "health": health.node_rows(graph, blind=self._mode == "trials") + health.driver_rows(graph, entries),
            "trial": self._session.page_state() | {"camera": self._lead_camera} if self._session else None,
        }


def main() -> None:
    run(ConsoleNode)


if __name__ == "__main__":
    main()
