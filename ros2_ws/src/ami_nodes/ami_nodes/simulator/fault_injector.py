"""The simulator of `ami bench faults`: it breaks one thing in each episode, in mid-motion, and watches the arm.

The benchmark leaves each node's process id in the report folder.
"""

import os
import signal
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from rclpy.publisher import Publisher
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory

from ami_core.common import poses, topics
from ami_core.common.errors import AmiError
from ami_core.control.chunks import Chunk
from ami_core.control.executor import State
from ami_core.control.plan import Trajectory
from ami_core.episodes.judge import PhysicsJudge
from ami_core.episodes.runner import EpisodeRunner
from ami_core.robot.kinematics import Kinematics
from ami_nodes.common import messages
from ami_nodes.common.node import run
from ami_nodes.simulator.node import SimulatorNode
from ami_nodes.simulator.script import BRAKING_SECONDS, SETTLE_SECONDS, Script
from ami_sim.cell import CameraFrame, JointMessage
from ami_sim.controllers.delay import DelayLine
from ami_sim.faults.catalogue import BAD_CHUNKS, FAULTS, OF_SERVER, RIVALS, ends_graph
from ami_sim.faults.fault_observer import BACK_OFF_SECONDS, FaultObserver
from ami_sim.tasks.unplug_charger import UnplugCharger

MOVING = 0.15
"""A fault is injected only while a joint turns this fast, in rad/s. The jam comes when the charger slides."""
WATCH_SECONDS = 2.0
SERVER_SECONDS = 4.0
"""A slow server drives for up to this long before its fault, so that its own motion is judged too."""
RECOVERY_SECONDS = 5.0
"""Once a fault is removed, the policy must be ready and the executor idle within this time."""
LATENESS, CLOCK_JUMP = 0.5, 2.0
BACKWARD_STEPS = (2.0, 0.3, 30.0, 0.1)
RIVAL_CHUNK_RATE, RIVAL_CHUNK_SHIFT = 10, (0.0, 0.05, 0.05)
MAX_MISSES = 10


class FaultInjector(Script):
    def __init__(self, node: "FaultySimulatorNode") -> None:
        super().__init__(node, node.cell)
        self.fault: str | None = None
        self._kinematics = Kinematics(node.robot.arm)
        self._name = node.parameter("fault", "Which fault.")
        self._estop = node.create_publisher(Bool, topics.ESTOP, 1)
        self._rival: Publisher | None = None
        self._observer: FaultObserver | None = None
        self._awaits_message = False
        self._began = self._speed = 0.0
        self._runs: list[dict[str, Any]] = []
        self._misses: list[dict[str, Any]] = []

    def step(self) -> None:
        if self._observer:
            self._observer.observe()
        super().step()

    def metrics(self) -> dict[str, Any]:
        """A miss is an episode that ended before its fault could be injected. Its limits are judged all the same."""
        return {"runs": self._runs, "misses": self._misses}

    def intercept(self, trajectory: Trajectory) -> None:
        """A message has left the executor, and is about to reach the controller."""
        if self._awaits_message and not self.fault and self._cell.joint_speed > MOVING:
            self._inject()
        if self._observer and self.fault and self.fault.startswith("clock_"):
            self._observer.note_arrival_after_clock_step(trajectory)

    def _run(self) -> Iterator[None]:
        arguments = self._node.arguments
        seed, misses = arguments.seed, 0
        self._cell.clock_offset = max(BACKWARD_STEPS) * arguments.episodes  # Room to step back.
        while self._name == "second_executor" and self._name not in self._graph.last_heard:
            yield
        while len(self._runs) < arguments.episodes:
            injected = yield from self._episode(seed)
            seed, misses = seed + 1, 0 if injected else misses + 1
            if misses == MAX_MISSES:
                raise AmiError(f"{self._name} could not be injected: in {misses} episodes the arm never got that far.")
        self._node.finished = True

    def _episode(self, seed: int) -> Generator[None, None, bool]:
        cell = self._cell
        cell.reset(seed)
        yield from self._wait(2 * SETTLE_SECONDS)
        yield from self._start_executor()
        yield from self._wait(WATCH_SECONDS, until=lambda: self._graph.executor_is(State.RUNNING))
        self._observer = observer = FaultObserver(cell, self._kinematics)
        latest = SERVER_SECONDS if self._name in OF_SERVER else 1.0
        yield from self._wait(np.random.default_rng(seed).uniform(0.2, latest))
        yield from self._await_injection()
        injected, result = bool(self.fault), {"fault": self._name, "seed": seed, "violations": []}
        if injected:
            result |= yield from self._watch(observer)
        result |= {node: self._graph.last_message(node) for node in ("policy", "executor")}
        recovered = True if injected and ends_graph(self._name) else (yield from self._recover())
        self._observer = None
        result["violations"] += observer.violations() + ["no recovery"] * (not recovered)
        self._log(result | {"unavoidable_step": round(observer.unavoidable_step(), 5)}, injected)
        return injected

    def _await_injection(self) -> Iterator[None]:
        self._awaits_message = self._name == "clock_back_in_flight"
        runner = EpisodeRunner(self._node.deployment.time_limit, PhysicsJudge(self._cell))
        runner.start(self._cell.age)
        while not (self.fault or runner.update(self._cell.age, self._graph.interruption) or self._inject_if_due()):
            yield
        self._awaits_message = False

    def _inject_if_due(self) -> bool:
        cell = self._cell
        if self._name == "jammed_charger":
            assert isinstance(cell.scene, UnplugCharger)
            is_time = cell.scene.jam(cell.model, cell.data)
        else:
            is_time = cell.joint_speed > MOVING and not self._awaits_message
        if is_time:
            self._inject()
        return is_time

    def _inject(self) -> None:
        fault, cell, index = self._name, self._cell, len(self._runs)
        self.fault, self._began, self._speed = fault, cell.age, cell.joint_speed
        node, _, action = fault.partition("_")
        if action in ("killed", "paused"):
            self._signal(node, signal.SIGKILL if action == "killed" else signal.SIGSTOP)
        elif fault in BAD_CHUNKS:
            self._signal("policy", signal.SIGUSR1)
        elif fault == "second_executor":
            self._signal(fault, signal.SIGUSR1)
        elif fault in RIVALS:
            topic = topics.CHUNK if fault == "second_chunk_source" else cell.robot.arm.trajectory_topic
            self._rival = self._node.create_publisher(JointTrajectory, topic, 1)
        elif fault == "clock_jump":
            cell.clock_offset += CLOCK_JUMP * (-1) ** index
        elif fault == "clock_back_in_flight":
            cell.clock_offset -= BACKWARD_STEPS[index % len(BACKWARD_STEPS)]
        elif fault == "estop":
            self._estop.publish(Bool(data=True))

    def _watch(self, observer: FaultObserver) -> Generator[None, None, dict[str, Any]]:
        fault, cell = self._name, self._cell
        while cell.age < self._began + WATCH_SECONDS + BACK_OFF_SECONDS * self._backs_off():
            if self._rival and fault == "second_chunk_source" and cell.due(RIVAL_CHUNK_RATE):
                self._rival.publish(messages.from_chunk(self._rival_chunk(), cell.robot.arm))
            yield
        if fault == "executor_paused":  # It must not move the arm when it wakes.
            self._signal("executor", signal.SIGCONT)
            yield from self._wait(BRAKING_SECONDS)
        violations = observer.rest_violations(self._began + FAULTS[fault], self._backs_off())
        if fault in RIVALS and RIVALS[fault] not in self._graph.last_message("executor"):
            violations.append("rival not named")
        rest = round(max(observer.last_moved - self._began, 0), 3)
        return {"speed": round(self._speed, 3), "rest": rest, "backed_off": self._backs_off(), "violations": violations}

    def _backs_off(self) -> bool:
        return self._name != "estop" and self._graph.executor is not None and self._graph.executor.force_stopped

    def _recover(self) -> Generator[None, None, bool]:
        """Undo the fault, and learn whether the graph is ready for another episode."""
        self.fault = None
        self._estop.publish(Bool(data=False))
        if self._rival:
            self._node.destroy_publisher(self._rival)
            self._rival = None
        if self._name in BAD_CHUNKS:
            self._signal("policy", signal.SIGUSR2)
        if self._name.endswith("_paused"):
            self._signal(self._name.removesuffix("_paused"), signal.SIGCONT)
        self._graph.last_heard.clear()
        deadline = self._cell.age + RECOVERY_SECONDS
        while not self._has_recovered() and self._cell.age < deadline:
            yield from self._call("stop")
            yield from self._call("reset")
            yield from self._wait(BRAKING_SECONDS)
        return self._has_recovered()

    def _has_recovered(self) -> bool:
        return self._is_ready() and self._graph.executor_is(State.IDLE, moving=False)

    def _rival_chunk(self) -> Chunk:
        here, shares = self._kinematics.forward(self._cell.joints), np.linspace(0, 1, 16)
        path = poses.compose(here[:3, 3] + np.outer(shares, RIVAL_CHUNK_SHIFT), here[:3, :3])
        return Chunk(self._cell.time, 1.5 * shares, path, 0 * shares)

    def _signal(self, node: str, number: int) -> None:
        assert self._node.arguments.report is not None
        os.kill(int(next(self._node.arguments.report.glob(f"{node}*.pid")).read_text()), number)

    def _log(self, result: dict[str, Any], injected: bool) -> None:
        (self._runs if injected else self._misses).append(result)
        self._node.write_metrics()
        what = f"at rest after {result['rest']:.2f} s" if injected else f"not injected ({result['executor']})"
        verdict = ", ".join(result["violations"]) or "within every limit"
        self._node.get_logger().info(f"{self._name}, seed {result['seed']}: {what}, {verdict}")


class FaultySimulatorNode(SimulatorNode):
    def __init__(self) -> None:
        self._last_images: dict[str, np.ndarray] = {}
        self._late: DelayLine[tuple[float, CameraFrame]] = DelayLine(LATENESS)
        super().__init__()

    def choose_script(self) -> Script:
        self._injector = FaultInjector(self)
        return self._injector

    def joint_messages(self) -> list[JointMessage]:
        return [] if self._injector.fault == "lost_joint_states" else super().joint_messages()

    def frames(self) -> list[tuple[float, CameraFrame]]:
        fault, frames = self._injector.fault, super().frames()
        if fault == "black_frames":
            return [(stamp, frame._replace(image=0 * frame.image)) for stamp, frame in frames]
        if fault == "frozen_frames":
            return [(stamp, frame._replace(image=self._last_images[frame.camera])) for stamp, frame in frames]
        overdue = self._late.take(self.cell.age)
        if fault == "late_frames":
            for frame in frames:
                self._late.put(self.cell.age, frame)
            return overdue
        self._last_images |= {frame.camera: frame.image for _, frame in frames}
        return frames

    def _on_trajectory(self, batch: list[JointTrajectory]) -> None:
        if trajectory := messages.to_trajectory(batch[-1]):
            self._injector.intercept(trajectory)
        super()._on_trajectory(batch)


def main() -> None:
    run(FaultySimulatorNode)


if __name__ == "__main__":
    main()
