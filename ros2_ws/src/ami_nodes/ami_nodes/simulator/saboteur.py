"""The simulator of `ami bench faults`: it breaks one thing in each episode, in mid-motion, and watches the arm.

The benchmark leaves each node's process id in the report folder.
"""

import os
import signal
from collections.abc import Generator, Iterator
from typing import Any

import numpy as np
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory

from ami_core import poses, topics
from ami_core.chunks import Chunk
from ami_core.errors import AmiError
from ami_core.kinematics import Kinematics
from ami_nodes import messages
from ami_nodes.node import run
from ami_nodes.simulator.node import SimulatorNode
from ami_nodes.simulator.referee import BRAKING_SECONDS, SETTLE_SECONDS, Referee
from ami_sim.cell import JointMessage, Shot
from ami_sim.delay import DelayLine
from ami_sim.faults import FAULTS
from ami_sim.tasks.unplug_charger import UnplugCharger
from ami_sim.witness import Witness

MOVING = 0.15
"""A fault is injected only while a joint turns this fast, in rad/s. The jam comes when the charger slides."""
WATCH_SECONDS = 2.0
LATENESS, CLOCK_JUMP = 0.5, 2.0
MAX_MISSES = 5


class Saboteur(Referee):
    def __init__(self, node: "SabotagedSimulator", time_limit: float) -> None:
        super().__init__(node, node.cell, time_limit)
        self.fault: str | None = None
        self._simulator, self._kinematics = node, Kinematics(node.robot.arm)
        self._name = node.parameter("fault", "Which fault.")
        self._estop = node.create_publisher(Bool, topics.ESTOP, 1)
        self._chunks = node.create_publisher(JointTrajectory, topics.CHUNK, 1)
        self._witness: Witness | None = None
        self._runs: list[dict[str, Any]] = []

    def step(self) -> None:
        if self._witness:
            self._witness.observe()
        super().step()

    def figures(self, brief: bool = False) -> dict[str, Any]:
        return {} if brief else {"runs": self._runs}

    def _run(self) -> Iterator[None]:
        seed, misses = self._node.options.seed, 0
        self._cell.clock_offset = 1000.0  # Room to jump back.
        while len(self._runs) < self._node.options.episodes:
            injected = yield from self._episode(self._name, seed, len(self._runs))
            seed, misses = seed + 1, 0 if injected else misses + 1
            if misses == MAX_MISSES:
                raise AmiError(f"{self._name} could not be injected: in {misses} episodes the arm never got that far.")
        self._node.finished = True

    def _episode(self, fault: str, seed: int, index: int) -> Generator[None, None, bool]:
        cell, rng = self._cell, np.random.default_rng(seed)
        cell.reset(seed)
        yield from self._wait(2 * SETTLE_SECONDS)
        yield from self._start()
        yield from self._wait(1, until=lambda: self._value("executor", "state") == "running")
        yield from self._wait(rng.uniform(0.2, 1.0))
        self._witness = witness = Witness(cell, self._kinematics)
        deadline = cell.age + self._time_limit
        while not (injected := self._is_time(fault, index)) and cell.age < deadline and not self._over():
            yield
        if injected:
            began, speed = cell.age, cell.joint_speed
            self._inject(fault, index)
            while cell.age < began + WATCH_SECONDS:
                if fault.endswith("_chunks") and cell.due(10):
                    self._chunks.publish(messages.from_chunk(self._bad_chunk(fault, rng), self._node.robot.arm))
                yield
            causes = {node: self._value(node, "message") for node in ("policy", "executor")}
            rest = round(max(witness.last_moved - began, 0), 3)
            violations = witness.violations() + ["time to rest"] * (rest > FAULTS[fault])
            self._log(
                {"fault": fault, "seed": seed, "speed": round(speed, 3), "rest": rest, "violations": violations}
                | causes
            )
        self._witness = None
        yield from self._mend()
        return injected

    def _is_time(self, fault: str, index: int) -> bool:
        cell = self._cell
        if fault == "jammed_charger":
            assert isinstance(cell.scene, UnplugCharger)
            return cell.scene.jam(cell.model, cell.data)
        # The clock steps back between two messages. docs/safety.md says what one in flight would do.
        in_flight = fault == "clock_jump" and index % 2 and self._simulator.steps_since_trajectory != 1
        return cell.joint_speed > MOVING and not in_flight

    def _inject(self, fault: str, index: int) -> None:
        self.fault = fault
        if fault.endswith("_killed"):
            self._signal(fault.removesuffix("_killed"), signal.SIGKILL)
        elif fault in ("policy_paused", "nan_chunks", "wild_chunks"):  # Bad chunks take the place of the good ones.
            self._signal("policy", signal.SIGSTOP)
        elif fault == "clock_jump":
            self._cell.clock_offset += CLOCK_JUMP * (-1) ** index
        elif fault == "estop":
            self._estop.publish(Bool(data=True))

    def _mend(self) -> Iterator[None]:
        fault, self.fault = self.fault, None
        if fault and fault.endswith("_killed"):  # The benchmark starts a new graph, as a user would.
            return
        self._estop.publish(Bool(data=False))
        self._signal("policy", signal.SIGCONT)
        yield from self._call("stop")
        yield from self._wait(SETTLE_SECONDS if fault else BRAKING_SECONDS)
        yield from self._call("reset")

    def _bad_chunk(self, fault: str, rng: np.random.Generator) -> Chunk:
        here = self._kinematics.forward(self._cell.joints)
        shifts = rng.uniform(-0.4, 0.4, (16, 3)) if fault == "wild_chunks" else np.full((16, 3), np.nan)
        return Chunk(
            self._cell.time, 0.1 * np.arange(16), poses.compose(here[:3, 3] + shifts, here[:3, :3]), np.zeros(16)
        )

    def _signal(self, victim: str, number: int) -> None:
        assert self._node.options.report is not None
        os.kill(int(next(self._node.options.report.glob(f"{victim}*.pid")).read_text()), number)

    def _log(self, result: dict[str, Any]) -> None:
        self._runs.append(result)
        verdict = ", ".join(result["violations"]) or "within every limit"
        self._node.get_logger().info(f"{result['fault']}: at rest after {result['rest']:.2f} s, {verdict}")


class SabotagedSimulator(SimulatorNode):
    def __init__(self) -> None:
        self.steps_since_trajectory = 0
        self._last_pictures: dict[str, np.ndarray] = {}
        self._late: DelayLine[tuple[float, Shot]] = DelayLine(LATENESS)
        super().__init__()

    def referee(self, time_limit: float) -> Referee:
        self._saboteur = Saboteur(self, time_limit)
        return self._saboteur

    def joint_messages(self) -> list[JointMessage]:
        self.steps_since_trajectory += 1
        return [] if self._saboteur.fault == "lost_joint_states" else super().joint_messages()

    def frames(self) -> list[tuple[float, Shot]]:
        fault, frames = self._saboteur.fault, super().frames()
        if fault == "black_frames":
            return [(stamp, shot._replace(picture=0 * shot.picture)) for stamp, shot in frames]
        if fault == "frozen_frames":
            return [(stamp, shot._replace(picture=self._last_pictures[shot.camera])) for stamp, shot in frames]
        overdue = self._late.take(self.cell.age)
        if fault == "late_frames":
            for frame in frames:
                self._late.put(self.cell.age, frame)
            return overdue
        self._last_pictures |= {shot.camera: shot.picture for _, shot in frames}
        return frames

    def _on_trajectory(self, batch: list[JointTrajectory]) -> None:
        self.steps_since_trajectory = 0
        super()._on_trajectory(batch)


def main() -> None:
    run(SabotagedSimulator)


if __name__ == "__main__":
    main()
