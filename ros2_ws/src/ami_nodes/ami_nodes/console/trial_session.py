"""Trials on the operator page: what to set up, one blind roll-out, one verdict, and on to the next."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from std_msgs.msg import String

from ami_core.common import topics
from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.outputs import claiming
from ami_core.control.executor import State
from ami_core.episodes.judge import Ending, OperatorJudge, Verdict
from ami_core.episodes.runner import EpisodeResult, EpisodeRunner, Phase
from ami_core.episodes.trials.live import Turn, light_differs, measure_light, next_trial
from ami_core.episodes.trials.log import CLIP_RATE, MAX_CLIP_FRAMES
from ami_core.episodes.trials.study import Light, Result
from ami_core.sensors.images import to_base64
from ami_nodes.common.graph_state import GraphState
from ami_nodes.common.node import LATCHED, AmiNode
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.common.states import NodeState

VERDICTS: dict[str, Ending] = {
    "success": "success",
    "missed": "missed",
    "dropped": "dropped",
    "timed_out": "timed out",
    "unsafe": "safety stop",
}
PAGE_PHASES = {
    Phase.PREPARING: "setup",
    Phase.STARTING: "starting",
    Phase.RUNNING: "running",
    Phase.STOPPING: "running",
    Phase.JUDGING: "judging",
}


class TrialSession:
    """Nothing that it shows or logs to the terminal says which policy is running."""

    def __init__(self, node: AmiNode, services: ServiceClients, graph: GraphState) -> None:
        self._node, self._services, self._graph, self._held = node, services, graph, ExitStack()
        self._held.enter_context(claiming(node.deployment.out_folder))
        self.log = node.deployment.open_trial_log()
        self.log.create()
        self.camera = node.deployment.bundles[0].spaces.lead_camera
        self._operator, stop = OperatorJudge(), partial(services.call, "stop")
        self._runner = EpisodeRunner(node.deployment.time_limit, self._operator, stop, self._record)
        self._turns = node.create_publisher(String, topics.TURN, LATCHED)
        self._image: np.ndarray | None = None
        self._number, self._trial = 0, next_trial(self.log)
        self._prepare()

    def update(self, image: np.ndarray | None) -> None:
        """`image` is the lead camera's, if it is fresh."""
        self._image, runner = image, self._runner
        runner.update(self._node.now(), self._graph.interruption)
        if image is not None and len(self._clip) < min(runner.seconds * CLIP_RATE, MAX_CLIP_FRAMES):
            self._clip.append(image)

    def act(self, command: str, note: str) -> str:
        """Carry out a button of the page, and return the answer to show."""
        if command not in (known := ("run", "redo", *VERDICTS)):
            raise UnknownName("trial command", command, known)
        if command == "run":
            return self._request_start()
        if not self._runner.is_open:
            raise AmiError("no trial has run yet. Set up the scene, and press Enter.")
        self._services.call("stop")  # In any phase: the arm may be homing or backing off by now.
        if command != "redo":
            self._operator.verdict = Verdict(VERDICTS[command], note)
            self._runner.update(self._node.now(), self._graph.interruption)
            self._trial = next_trial(self.log)
        self._prepare()
        return (
            "it will run again, and the report will say so" if command == "redo" else f"kept as '{VERDICTS[command]}'"
        )

    def page_state(self) -> dict[str, Any]:
        study, trial, phase = self.log.study, self._trial, self._runner.phase
        progress = {"done": len(self.log.results), "total": study.size}
        if trial is None:
            return progress | {"phase": "finished", "message": f"All done. Run: ami trials report {self.log.folder}"}
        light = None if self._image is None else measure_light(self._image)
        return progress | {
            "phase": PAGE_PHASES[phase],
            "message": (self._obstacle() or self._refusal) if phase is Phase.PREPARING else self._fault(),
            "setup": study.conditions[trial.condition].setup,
            "placement": [trial.seed - study.seed + 1, study.episodes],
            "camera": self.camera,
            "reference": self._reference,
            "light": light,
            "first_light": self._first_light,
            "light_differs": bool(light and self._first_light and light_differs(light, self._first_light)),
            "seconds": self._runner.seconds,
        }

    def close(self) -> None:
        self._held.close()

    def _prepare(self) -> None:
        """Begin the set-up of the next trial, and tell the other nodes its policy and scene."""
        self._runner.prepare()
        self._clip: list[np.ndarray] = []
        self._refusal = ""
        if (trial := self._trial) is None:
            return
        self._number += 1
        reference = self.log.image("placement", trial.seed)
        self._reference = None if reference is None else to_base64(reference)
        alike = [result for result in self.log.results.values() if result.trial.condition == trial.condition]
        self._first_light: Light | None = alike[0].light if alike else None
        scene = self.log.study.conditions[trial.condition]
        turn = Turn(number=self._number, policy=trial.policy, seed=trial.seed, factors=scene.factors, level=scene.level)
        self._turns.publish(String(data=turn.model_dump_json()))

    def _obstacle(self) -> str:
        """Why the trial cannot run yet, in words that are the same for every policy."""
        graph, number = self._graph, self._number
        if not graph.executor_is(State.IDLE, moving=False):
            return "the arm is not idle. Wait, or press Stop or Reset fault."
        if self._node.robot.simulated and not (graph.simulator and graph.simulator.laid_out == number):
            return "the simulator is laying out the scene."
        depth = [graph.get(name, NodeState) for name in graph.last_heard if name.startswith("depth_")]
        told = all(state and state.turn == number for state in (graph.policy, graph.rollout_recorder, *depth))
        if self._image is None or not told or not (graph.policy and graph.policy.ready):
            return "waiting for the camera, the policy and the recorder."
        return ""

    def _request_start(self) -> str:
        if self._trial is None or self._runner.phase is not Phase.PREPARING:
            raise AmiError("all trials are done." if self._trial is None else "this trial needs its verdict first.")
        if obstacle := self._obstacle():
            raise AmiError(obstacle)
        assert self._image is not None
        self._rollout_before = self._newest_rollout()
        self._runner.request_start()
        self._services.call("start", partial(self._on_start, self._image))
        return "starting"

    def _on_start(self, image: np.ndarray, started: bool, why: str) -> None:
        assert self._trial is not None
        if not started:
            self._runner.prepare()
            self._refusal = why
            return
        self._runner.start(self._node.now())
        self._light = measure_light(image)
        self.log.save_image("placement", self._trial.seed, image)
        self.log.save_image("condition", self._trial.condition, image)
        self.log.append(Result(trial=self._trial, ending="begun"))

    def _record(self, episode: EpisodeResult) -> None:
        assert self._trial is not None
        rollout = self._newest_rollout()
        result = Result(
            trial=self._trial,
            ending=episode.ending,
            seconds=round(episode.seconds, 1),
            note=" ".join(filter(None, (episode.cause, self._fault()))),
            light=self._light,
            rollout=Path(rollout).name if rollout not in ("", self._rollout_before) else None,
        )
        self.log.save_clip(result, self._clip)
        self.log.append(result)

    def _newest_rollout(self) -> str:
        return self._graph.rollout_recorder.path if self._graph.rollout_recorder else ""

    def _fault(self) -> str:
        return self._runner.interruption.cause if self._runner.interruption else ""
