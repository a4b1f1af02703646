"""Trials on the operator page: what to set up, one blind roll-out, one verdict, and on to the next."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import numpy as np
from std_msgs.msg import String

from ami_core.common import topics
from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.outputs import claiming
from ami_core.control.executor import is_started
from ami_core.episodes.trials.live import Turn, light_differs, measure_light, next_trial
from ami_core.episodes.trials.log import CLIP_RATE, MAX_CLIP_FRAMES
from ami_core.episodes.trials.study import Ending, Light, Result
from ami_core.sensors.images import to_base64
from ami_nodes.common.node import LATCHED, AmiNode
from ami_nodes.common.service_clients import ServiceClients

VERDICTS: dict[str, Ending] = {
    "success": "success",
    "missed": "missed",
    "dropped": "dropped",
    "timed_out": "timed out",
    "unsafe": "safety stop",
}
START_SECONDS = 3.0

Health = dict[str, dict[str, str]]


class TrialSession:
    """Nothing that it shows or logs to the terminal says which policy is running."""

    def __init__(self, node: AmiNode, verbs: ServiceClients) -> None:
        self._node, self._verbs, self._held = node, verbs, ExitStack()
        self._held.enter_context(claiming(node.deployment.out_folder))
        self.log = node.deployment.open_trial_log()
        self.log.create()
        self.camera = node.deployment.bundles[0].spaces.lead_camera
        self._time_limit = node.deployment.time_limit
        self._turns = node.create_publisher(String, topics.TURN, LATCHED)
        self._health: Health = {}
        self._image: np.ndarray | None = None
        self._phase: Literal["setup", "starting", "running", "judging", "finished"] = "setup"
        self._number, self._began = 0, 0.0
        self._trial = next_trial(self.log)
        self._announce()

    def update(self, image: np.ndarray | None, health: Health) -> None:
        """`image` is the lead camera's, if it is fresh."""
        self._image, self._health = image, health
        if self._phase != "running":
            return
        self._seconds, executor = self._node.now() - self._began, health.get("executor", {})
        if image is not None and len(self._clip) < min(self._seconds * CLIP_RATE, MAX_CLIP_FRAMES):
            self._clip.append(image)
        if is_started(executor.get("state")):
            self._seen_running = True
            if self._seconds > self._time_limit:
                self._verbs.call("stop")
        elif self._seen_running or self._seconds > START_SECONDS or executor.get("state") == "faulted":
            self._phase = "judging"
            self._fault = executor.get("message", "") if executor.get("state") == "faulted" else ""

    def act(self, verb: str, note: str) -> str:
        if verb not in (known := ("run", "redo", *VERDICTS)):
            raise UnknownName("trial verb", verb, known)
        if verb == "run":
            return self._run()
        if self._phase not in ("running", "judging"):
            raise AmiError("no trial has run yet. Set up the scene, and press Enter.")
        self._verbs.call("stop")
        if verb != "redo":
            self._judge(VERDICTS[verb], note)
            self._trial = next_trial(self.log)
        self._announce()
        return "it will run again, and the report will say so" if verb == "redo" else f"kept as '{VERDICTS[verb]}'"

    def state(self) -> dict[str, Any]:
        study, trial = self.log.study, self._trial
        progress = {"phase": self._phase, "done": len(self.log.results), "total": study.size}
        if trial is None:
            return progress | {"message": f"All done. Run: ami trials report {self.log.folder}"}
        light = None if self._image is None else measure_light(self._image)
        return progress | {
            "message": (self._obstacle() or self._refusal) if self._phase == "setup" else self._fault,
            "setup": study.conditions[trial.condition].setup,
            "placement": [trial.seed - study.seed + 1, study.episodes],
            "camera": self.camera,
            "reference": self._reference,
            "light": light,
            "first_light": self._first_light,
            "light_differs": bool(light and self._first_light and light_differs(light, self._first_light)),
            "seconds": self._seconds,
        }

    def close(self) -> None:
        self._held.close()

    def _announce(self) -> None:
        """Begin the set-up of the trial in hand."""
        self._phase = "finished"
        self._clip: list[np.ndarray] = []
        self._seconds, self._fault, self._refusal, self._seen_running = 0.0, "", "", False
        if (trial := self._trial) is None:
            return
        self._phase, self._number = "setup", self._number + 1
        reference = self.log.image("placement", trial.seed)
        self._reference = None if reference is None else to_base64(reference)
        alike = [result for result in self.log.results.values() if result.trial.condition == trial.condition]
        self._first_light: Light | None = alike[0].light if alike else None
        scene = self.log.study.conditions[trial.condition]
        turn = Turn(number=self._number, policy=trial.policy, seed=trial.seed, factors=scene.factors, level=scene.level)
        self._turns.publish(String(data=turn.model_dump_json()))

    def _obstacle(self) -> str:
        """Why the trial cannot run yet, in words that are the same for every policy."""
        health, number = self._health, str(self._number)
        executor = health.get("executor", {})
        if executor.get("state") != "idle" or executor.get("moving") == "True":
            return "the arm is not idle. Wait, or press Stop or Reset fault."
        if self._node.robot.simulated and health.get("simulator", {}).get("laid_out") != number:
            return "the simulator is laying out the scene."
        followers = {"policy", "recorder", *(name for name in health if name.startswith("depth_"))}
        told = all(health.get(name, {}).get("turn") == number for name in followers)
        if self._image is None or not told or health["policy"]["ready"] != "True":
            return "waiting for the camera, the policy and the recorder."
        return ""

    def _run(self) -> str:
        if self._phase != "setup":
            raise AmiError("all trials are done." if self._trial is None else "this trial needs its verdict first.")
        if obstacle := self._obstacle():
            raise AmiError(obstacle)
        image, self._phase = self._image, "starting"
        assert image is not None
        self._rollout_before = self._health["recorder"]["path"]
        self._verbs.call("start", lambda started, why: self._on_start(image, started, why))
        return "starting"

    def _on_start(self, image: np.ndarray, started: bool, why: str) -> None:
        assert self._trial is not None
        if not started:
            self._phase, self._refusal = "setup", why
            return
        self._phase, self._began, self._light, self._refusal = "running", self._node.now(), measure_light(image), ""
        self.log.keep_image("placement", self._trial.seed, image)
        self.log.keep_image("condition", self._trial.condition, image)
        self.log.append(Result(trial=self._trial, ending="begun"))

    def _judge(self, ending: Ending, note: str) -> None:
        assert self._trial is not None
        rollout = self._health.get("recorder", {}).get("path", self._rollout_before)
        result = Result(
            trial=self._trial,
            ending=ending,
            seconds=round(self._seconds, 1),
            note=" ".join(filter(None, (note, self._fault))),
            light=self._light,
            rollout=None if rollout == self._rollout_before else Path(rollout).name,
        )
        self.log.keep_clip(result, self._clip)
        self.log.append(result)
