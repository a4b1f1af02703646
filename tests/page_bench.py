"""The operator page's logic around node states that a test sets, with no DDS."""

from dataclasses import asdict

import numpy as np

from ami_core.control.executor import State
from ami_core.episodes.trials.log import Log
from ami_core.episodes.trials.study import Condition, StudiedPolicy, Study
from ami_core.sensors.images import to_base64, to_jpeg
from ami_nodes.common import states
from ami_nodes.common.graph_state import GraphState
from ami_nodes.console import health
from ami_nodes.console.commands import Commands
from ami_nodes.console.server import Press
from ami_nodes.console.status import status_of
from ami_nodes.console.steering_lock import SteeringLock
from ami_nodes.console.trial_session import LEAST_WAIT, CameraFrames, TrialSession

TIMING = {"provider": "cpu", "latency_p50_ms": 3.0, "latency_p99_ms": 4.0}
COUNTS = {"accepted": 0, "rejected": 0, "late": 0, "guarded": 0, "confined": 0}
NODES = {
    "executor": (states.ExecutorState, {"state": State.IDLE, "moving": False, "operator": False, **COUNTS}),
    "teleop": (states.TeleopState, {"held": False}),
    "policy": (states.PolicyState, {"ready": True, **TIMING}),
    "depth_wrist": (states.DepthState, TIMING),
    "recorder": (states.RolloutRecorderState, {"files": 0, "path": ""}),
    "scribe": (states.DemonstrationRecorderState, {"recording": False, "next": 0, "saved": 0, "dropped": 0}),
    "simulator": (states.SimulatorState, {"seed": 0, "done": False}),
}


class PageBench:
    """It is also a `Backend` for the real server. `calls` holds the services that were called."""

    def __init__(self, mode, folder=None):
        self.mode, self.graph, self.calls, self.joys, self.now = mode, GraphState(), [], [], 0.0
        self.image, self.session, self.turn = np.full((48, 48, 3), 90, np.uint8), None, None
        self.lock = SteeringLock(lambda *joy: self.joys.append(joy))
        self.report("executor")
        if mode == "trials":
            policies = tuple(StudiedPolicy(name=name, sha256="") for name in ("veteran", "novice"))
            fields = {"task": "", "live": True, "simulated": False, "cell": "", "episodes": 2, "seed": 7}
            log = Log(folder, Study(**fields, policies=policies, conditions=(Condition(name="c", setup=("Dim.",)),)))
            log.create()
            self.session = TrialSession(log, 20, self.graph, self._call, self._on_turn)
            self.wait(LEAST_WAIT)
        else:
            self.report("teleop")
            self.report("scribe")
        self.commands = Commands(self.graph, self._call, self.session)

    def report(self, node, **fields):
        kind, defaults = NODES[node]
        self.graph.add(
            kind(**{"node": node, "message": "fine", "turn": self.turn} | defaults | fields).model_dump_json()
        )

    def wait(self, seconds):
        for self.now in (self.now, self.now + seconds):  # noqa: B020
            self.session.update(self.now, CameraFrames(self.image, to_jpeg(self.image).tobytes()))

    @property
    def status(self):
        return status_of(self.graph, self.mode, has_sensor=True)

    def push(self, command, **fields):
        return self.press(Press(command=command, **fields))

    def press(self, press):
        replies = []
        self.commands.press(press, self.status, self.now, replies.append)
        self.commands.update(self.now)
        return replies[0]

    def page_state(self):
        recorder = self.graph.demonstration_recorder
        view = {"age": 0.04, "stale": False, "jpeg": to_base64(self.image), "size": (48, 48), "path": []}
        return {
            "task": "a_task_with_a_name_that_is_much_too_long_for_a_phone",
            "simulated": False,
            "mode": self.mode,
            "status": asdict(self.status),
            "steered_from": self.lock.holder(self.now),
            "recording": recorder.episode.model_dump() if recorder and recorder.episode else None,
            "health": health.node_rows(self.graph, blind=self.mode == "trials"),
            "trial": self.session and self.session.page_state(),
            "cameras": {"wrist": view},
            **{"age": 0, "loads": [], "inputs": {}, "arm": None},
        }

    def steer(self, keys):
        self.lock.send(keys, self.now)

    def episodes(self):
        return []

    def _call(self, service, on_answer):
        self.calls.append(service)
        if service in ("start", "stop"):
            state = State.RUNNING if service == "start" else State.IDLE
            self.report("executor", state=state, peak_force=self.graph.executor.peak_force)
        on_answer(True, "")

    def _on_turn(self, turn):
        self.turn = turn.number
        self.report("policy")
        self.report("recorder")
