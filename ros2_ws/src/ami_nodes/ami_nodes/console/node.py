"""The console node: the graph's state for the operator page, and the page's buttons and keys for the graph."""

import json
import os
import queue
import socket
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image, Joy
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import poses, stamps, topics
from ami_core.common.errors import AmiError, UnknownName
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.robot.joint_states import JointStates, StaleData
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.depth.channel import in_colour, newest_depth
from ami_core.sensors.images import to_base64
from ami_core.sensors.intrinsics import Lens
from ami_nodes.common import messages, service_clients
from ami_nodes.common.node import LATCHED, AmiNode, run, sensor_qos
from ami_nodes.common.states import ConsoleState, NodeState
from ami_nodes.console.access import Access
from ami_nodes.console.server import Backend, Server
from ami_nodes.console.trial_session import TrialSession

PERIOD = 0.1
STALE_SECONDS = 2.0
ANSWER_SECONDS = 2.0
SILENT = {"level": "2", "message": "silent", "state": "silent"}
SHOWN_IN_TRIALS = ("level", "message", "state", "done")
"""Any other diagnostic value, such as a latency, could give the policy away."""


class ConsoleNode(AmiNode):
    """The server's threads only read `_page`, publish keys, call services and queue requests for the trial session."""

    def __init__(self) -> None:
        super().__init__("console", "console_host", "console_port", "out", "speed")
        self.load_urdf()
        self._teleop_only, self._task = self.has_operator(), self.deployment.task.name
        self._kinematics, self._measured = Kinematics(self.robot.arm), JointStates(self.robot)
        self._images: dict[str, Image] = {}
        self._depths: dict[str, tuple[float, np.ndarray]] = {}
        self._lenses: dict[str, Lens] = {}
        self._chunk: Chunk | None = None
        self._health: dict[str, tuple[float, dict[str, str]]] = {}
        self._episodes: dict[str, Any] = {}
        self._page: dict[str, Any] = {}
        self._watched_at = -np.inf
        self._keys, self._service_clients = (
            self.create_publisher(Joy, topics.KEYS, 10),
            service_clients.ServiceClients(self),
        )
        self._graph = self.follow_states()
        self._session = TrialSession(self, self._service_clients, self._graph) if self.arguments.plan else None
        self._requests: queue.SimpleQueue[tuple[str, str, service_clients.OnAnswer]] = queue.SimpleQueue()
        self._subscribe()
        address, token = self.arguments.console_host, os.environ.get("AMI_CONSOLE_TOKEN")
        access, backend = Access(address, token), Backend(self._watch, self._call, self._send_keys)
        self._server = Server(address, self.arguments.console_port, access, backend)
        self._address = (
            f"http://{socket.gethostname() if address.is_unspecified else address}:{self._server.server_port}/"
        )
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.steady_timer(PERIOD, self._refresh)
        # Printed, not logged: the log goes out on /rosout.
        print(
            f"The operator page: {self._address}{f'#{access.token}' if access.token else ''}",
            file=sys.stderr,
            flush=True,
        )

    def state(self) -> NodeState:
        return ConsoleState(message="serving", address=self._address)

    def metrics(self) -> dict[str, Any]:
        return {"trials": len(self._session.log.results)} if self._session else {}

    def wind_down(self) -> None:
        if self._session:
            self._session.close()
        self._server.shutdown()
        self._server.server_close()

    def _subscribe(self) -> None:
        inbox = self.inbox
        self.follow_joint_states(self._measured)
        for name in self.robot.cameras:
            inbox.subscribe(Image, topics.image(name), partial(self._on_images, name), sensor_qos())
            if not self._session:  # Depth would show which policy is running.
                inbox.subscribe(Image, topics.observed(name), partial(self._on_observed, name), sensor_qos())
            inbox.subscribe(CameraInfo, topics.camera_info(name), partial(self._on_lenses, name), LATCHED)
        for topic in (topics.CHUNK, topics.OPERATOR_CHUNK):
            inbox.subscribe(JointTrajectory, topic, self._on_chunks, sensor_qos())
        inbox.subscribe(DiagnosticArray, topics.DIAGNOSTICS, self._on_diagnostics, 50)
        inbox.subscribe(
            String, topics.EPISODES, self._on_episodes, QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )

    def _on_images(self, camera: str, batch: list[Image]) -> None:
        self._images[camera] = batch[-1]

    def _on_observed(self, camera: str, batch: list[Image]) -> None:
        if (channel := newest_depth(batch[-1])) is not None:
            stamp = stamps.seconds(batch[-1].header.stamp)
            self._depths[f"{camera} depth"] = stamp, channel

    def _on_lenses(self, camera: str, batch: list[CameraInfo]) -> None:
        self._lenses[camera] = messages.to_lens(batch[-1])

    def _on_chunks(self, batch: list[JointTrajectory]) -> None:
        with suppress(BadChunk):
            self._chunk = Chunk.from_message(batch[-1], self.robot.arm.base_frame, self._kinematics)

    def _on_diagnostics(self, batch: list[DiagnosticArray]) -> None:
        for message in batch:
            self._health |= {
                name: (time.monotonic(), values)
                for name, values in messages.statuses(message, self.get_namespace()).items()
            }

    def _on_episodes(self, batch: list[String]) -> None:
        for message in batch:
            with suppress(ValueError, TypeError):
                self._episodes = self._episodes | json.loads(message.data)

    def _refresh(self) -> None:
        self.inbox.drain()
        if self._session:
            self._serve_trials(self._session)
        if time.monotonic() - self._watched_at > STALE_SECONDS:
            self._page = {}
            return
        if self._session and not self._graph.started:  # A policy's plan at rest would give it away.
            self._chunk = None
        now, arm = self.now(), None
        chunk = self._chunk if self._chunk and now - self._chunk.stamp < 1 else None
        with suppress(StaleData):
            _, joints, width = self._measured.newest(now)
            here = self._kinematics.forward(joints)[:3, 3]
            path = (chunk.poses[:, :3, 3] - here).round(4).tolist() if chunk else []
            arm = {"tcp": here.tolist(), "width": width, "path": path}
        self._page = {
            "task": self._task,
            "simulated": self.robot.simulated,
            "teleop": self._teleop_only,
            "health": self._health_table(),
            "arm": arm,
            "cameras": {name: self._view(name, image, chunk if arm else None) for name, image in self._images.items()}
            | {name: self._shown(stamp, in_colour(channel), []) for name, (stamp, channel) in self._depths.items()},
            "trial": self._session and self._session.page_state(),
            "episodes": [row for rows in self._episodes.values() for row in rows],
        }

    def _health_table(self) -> dict[str, dict[str, str]]:
        """/diagnostics as the operator reads it, the drivers' entries included. Nothing is decided from it."""
        return {
            name: {key: value for key, value in values.items() if key in SHOWN_IN_TRIALS or not self._session}
            if time.monotonic() - heard < STALE_SECONDS
            else SILENT
            for name, (heard, values) in self._health.items()
        }

    def _serve_trials(self, session: TrialSession) -> None:
        image = self._images.get(session.camera)
        fresh = image and self.now() - stamps.seconds(image.header.stamp) < STALE_SECONDS
        session.update(messages.to_image(image) if fresh else None)
        while not self._requests.empty():
            command, note, on_answer = self._requests.get()
            try:
                on_answer(True, session.act(command, note))
            except AmiError as error:
                on_answer(False, str(error))

    def _view(self, camera: str, image: Image, chunk: Chunk | None) -> dict[str, Any]:
        """The image, with the chunk's path in its pixels."""
        stamp, mount, pixels = stamps.seconds(image.header.stamp), self.robot.camera(camera).mount, list[Any]()
        if chunk and mount and camera in self._lenses:
            tcp = self._kinematics.forward(self._measured.arm.at(np.array([stamp]))[0])
            eye = tcp @ poses.relative(self.robot.arm.tcp.matrix(), mount.matrix())
            rays = poses.relative(eye, chunk.poses)[:, :3, 3]
            pixels = self._lenses[camera].project(rays).round(1).tolist() if (rays[:, 2] > 0).all() else []
        return self._shown(stamp, messages.to_image(image), pixels)

    def _shown(self, stamp: float, image: np.ndarray, path: list[Any]) -> dict[str, Any]:
        return {"jpeg": to_base64(image), "size": image.shape[1::-1], "age": self.now() - stamp, "path": path}

    def _watch(self) -> dict[str, Any]:
        self._watched_at = time.monotonic()
        return self._page

    def _call(self, service: str, note: str) -> dict[str, Any]:
        answers: queue.SimpleQueue[tuple[bool, str]] = queue.SimpleQueue()
        if self._session and service.startswith("trial/"):
            self._requests.put((service.removeprefix("trial/"), note, lambda *answer: answers.put(answer)))
        elif self._session and service == "start":
            answers.put((False, "in trials, only a trial starts the arm"))
        elif service in (known := (*service_clients.EXECUTOR_SERVICES, *service_clients.EPISODE_SERVICES)):
            self._service_clients.call(service, lambda *answer: answers.put(answer))
        else:
            raise UnknownName("service", service, known)
        try:
            success, message = answers.get(timeout=ANSWER_SECONDS)
        except queue.Empty:
            success, message = False, "its node does not answer"
        return {"success": success, "message": message}

    def _send_keys(self, axes: list[float], buttons: list[int]) -> None:
        self._keys.publish(Joy(axes=axes, buttons=buttons))


def main() -> None:
    run(ConsoleNode)


if __name__ == "__main__":
    main()
