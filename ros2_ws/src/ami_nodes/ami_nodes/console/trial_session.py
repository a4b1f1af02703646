"""Trials on the operator page: what to set up, one blind roll-out, one verdict, and on to the next."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ami_core.common.errors import AmiError, UnknownName
from ami_core.control.executor import State
from ami_core.control.teleop.stop_first import Call, ignore_answer
from ami_core.episodes.judge import Ending, OperatorJudge, Verdict
from ami_core.episodes.runner import EpisodeResult, EpisodeRunner, Phase
from ami_core.episodes.trials.live import light_differs, measure_light, next_trial
from ami_core.episodes.trials.log import CLIP_RATE, MAX_CLIP_FRAMES, Log
from ami_core.episodes.trials.study import Light, OwnVerdict, Result
from ami_core.episodes.turn import Turn
from ami_core.recording.labels import write_label
from ami_core.recording.metadata import Outcome
from ami_core.sensors.images import decompress, to_base64
from ami_nodes.common.graph_state import NO_JOINT_STATES, GraphState
from ami_nodes.common.states import NodeState
from ami_nodes.console.playback import shrunk
from ami_nodes.console.wording import for_operator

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
LEAST_WAIT = 2.0
"""Seconds before a trial can run. It is longer than any policy takes to get ready, so the wait tells nothing. It also
keeps a second press of Enter, after the one that gave a verdict, from starting the arm."""
PATIENCE = 10.0
"""Seconds of waiting after which the page says where to look for the cause."""


class CameraFrames(NamedTuple):
    """The lead camera's newest image as the policies see it, and its whole frame as a JPEG file."""

    seen: np.ndarray
    whole: bytes

    def decoded(self) -> np.ndarray:
        return decompress(self.whole, "the camera's frame")


class _Judged(NamedTuple):
    result: Result
    clip: list[np.ndarray]
    rollout: Path | None


class TrialSession:
    """Nothing that it shows says which policy is running. `announce` tells the other nodes."""

    def __init__(
        self,
        log: Log,
        time_limit: float,
        graph: GraphState,
        call: Call,
        announce: Callable[[Turn], None],
        shows_verdicts: bool = False,
    ) -> None:
        """With `shows_verdicts`, the policy's own verdict is shown after the operator's. Every policy must give one."""
        self._shows_verdicts = shows_verdicts
        self.log, self._graph, self._call, self._announce = log, graph, call, announce
        self._operator = OperatorJudge()
        self._runner = EpisodeRunner(time_limit, self._operator, partial(call, "stop", ignore_answer), self._record)
        self._frames: CameraFrames | None = None
        self._last: _Judged | None = None
        self._waits_since: float | None = None
        self._now, self._number, self._trial = 0.0, 0, next_trial(log)
        self._prepare()

    def update(self, now: float, frames: CameraFrames | None) -> None:
        """`frames` is None while the camera is silent."""
        self._now, self._frames, runner = now, frames, self._runner
        if self._waits_since is None and frames:
            self._waits_since = now
        runner.update(now, self._graph.interruption)
        if frames and len(self._clip) < min(runner.seconds * CLIP_RATE, MAX_CLIP_FRAMES):
            self._clip.append(shrunk(frames.decoded()))

    def act(self, command: str, note: str) -> str:
        """Carry out a button of the page, and return the answer to show. `amend/VERDICT` is for the last trial."""
        if command not in (known := ("run", "void", *VERDICTS, *(f"amend/{verdict}" for verdict in VERDICTS))):
            raise UnknownName("trial command", command, known)
        if command == "run":
            return self._request_start()
        if command.startswith("amend/"):
            return self._amend(VERDICTS[command.removeprefix("amend/")])
        if not self._runner.is_open:
            raise AmiError("no trial has run yet. Set up the scene, and press Run.")
        self._call("stop", ignore_answer)  # In any phase: the arm may be homing or backing off by now.
        if command == "void":
            self._void(note)
        else:
            self._operator.verdict = Verdict(VERDICTS[command], note)
            self._runner.update(self._now, self._graph.interruption)
            self._trial = next_trial(self.log)
        self._prepare()
        if command == "void":
            return "the trial is void, and will run again"
        own = self._shows_verdicts and self._last and self._last.result.verdict
        return f"kept as '{VERDICTS[command]}'" + (f". The policy's own verdict was {own}" if own else "")

    def page_state(self) -> dict[str, Any]:
        study, trial, phase = self.log.study, self._trial, self._runner.phase
        last = self._last and next(key for key, ending in VERDICTS.items() if ending == self._last.result.ending)
        progress = {"done": len(self.log.results), "total": study.size, "last": last}
        if trial is None:
            return progress | {"phase": "finished", "message": f"Next, run: ami trials report {self.log.folder}"}
        light = measure_light(self._frames.seen) if self._frames else None
        return progress | {
            "phase": PAGE_PHASES[phase],
            "message": for_operator(self._message()),
            "refusal": for_operator(self._obstacle()) if phase is Phase.PREPARING else "",
            "setup": study.conditions[trial.condition].setup,
            "placement": f"Placement {trial.seed - study.seed + 1} of {study.episodes}: {self._placing()}.",
            "guide": self._guide if phase is Phase.PREPARING else None,
            "light": light,
            "first_light": self._first_light,
            "light_differs": bool(light and self._first_light and light_differs(light, self._first_light)),
        }

    def _message(self) -> str:
        runner = self._runner
        if runner.phase is Phase.PREPARING:
            return self._obstacle() or self._refusal or "ready"
        if runner.phase is Phase.STARTING:
            return "starting"
        if runner.phase is Phase.JUDGING and runner.interruption:
            ending = {"timed out": "the time is up", "safety stop": "a fault ended it"}.get(runner.interruption.ending)
            return f"{ending or 'it was stopped'} after {runner.seconds:.0f} s. Your verdict?"
        return f"running for {runner.seconds:.0f} s"

    def _placing(self) -> str:
        if self.log.study.simulated:
            return "the simulator puts the arm and the objects in place"
        return (
            f"home the arm, then put the objects {'where the fading image shows' if self._guide else 'somewhere new'}"
        )

    def _prepare(self) -> None:
        """Begin the set-up of the next trial, and tell the other nodes its policy and scene."""
        self._runner.prepare()
        self._clip: list[np.ndarray] = []
        self._waits_since = None
        self._refusal = ""
        if (trial := self._trial) is None:
            return
        self._number += 1
        guide = self.log.image("placement", trial.seed)
        self._guide = None if guide is None else to_base64(guide)
        alike = [result for result in self.log.results.values() if result.trial.condition == trial.condition]
        self._first_light: Light | None = alike[0].light if alike else None
        scene = self.log.study.conditions[trial.condition]
        self._announce(
            Turn(number=self._number, policy=trial.policy, seed=trial.seed, factors=scene.factors, level=scene.level)
        )

    def _obstacle(self) -> str:
        """Why the trial cannot run yet, in words that are the same for every policy."""
        graph, number = self._graph, self._number
        if self.log.study.simulated and not (graph.simulator and graph.simulator.laid_out == number):
            return "the simulator is laying out the scene"
        if graph.executor_is(State.FAULTED):
            return "the arm has a fault. Call 'reset' first"
        if not graph.executor_is(State.IDLE, moving=False):
            return "the arm is not at rest. Wait, or call 'stop'"
        if not graph.executor_is_ready:
            return NO_JOINT_STATES
        if self._frames is None or self._waits_since is None:
            return "waiting for the camera"
        depth = [graph.get(name, NodeState) for name in graph.last_heard if name.startswith("depth_")]
        told = all(state and state.turn == number for state in (graph.policy, graph.rollout_recorder, *depth))
        waited = abs(self._now - self._waits_since)
        ready = all(state and state.ready for state in (graph.policy, graph.rollout_recorder))
        if waited < LEAST_WAIT or not (told and ready):
            where = ". The cause is on /diagnostics, and may show which policy is next" * (waited > PATIENCE)
            return f"waiting for the policy and the recorder{where}"
        return ""

    def _request_start(self) -> str:
        if self._trial is None or self._runner.phase is not Phase.PREPARING:
            raise AmiError("all trials are done." if self._trial is None else "this trial needs its verdict first.")
        if obstacle := self._obstacle():
            raise AmiError(obstacle)
        assert self._frames is not None
        self._rollout_before = self._newest_rollout()
        self._runner.request_start()
        self._call("start", partial(self._on_start, self._frames))
        return ""

    def _on_start(self, frames: CameraFrames, started: bool, why: str) -> None:
        assert self._trial is not None
        if not started:
            self._runner.prepare()
            self._refusal = why
            return
        self._runner.start(self._now)
        self._light, whole = measure_light(frames.seen), frames.decoded()
        self.log.save_image("placement", self._trial.seed, whole)
        self.log.save_image("condition", self._trial.condition, whole)
        self.log.append(Result(trial=self._trial, ending="begun"))

    def _record(self, episode: EpisodeResult) -> None:
        self._keep(_Judged(self._result(episode.ending, episode.cause), self._clip, self._own_rollout()))

    def _amend(self, ending: Ending) -> str:
        """The log's later line for a trial replaces the earlier one."""
        if self._last is None:
            raise AmiError("no trial has been judged since this launch.")
        self._keep(self._last._replace(result=self._last.result.model_copy(update={"ending": ending})))
        return f"the last trial is now kept as '{ending}'"

    def _keep(self, judged: _Judged) -> None:
        result = judged.result
        self.log.save_clip(result, judged.clip)
        self.log.append(result)
        self._last = judged
        _label(judged.rollout, "success" if result.succeeded else "failure", result.note)

    def _void(self, note: str) -> None:
        self.log.append(result := self._result("void", note))
        self.log.withdraw_images(result.trial)
        _label(self._own_rollout(), "discarded", result.note)

    def _result(self, ending: str, note: str) -> Result:
        rollout, executor, interruption = self._own_rollout(), self._graph.executor, self._runner.interruption
        peak = executor.peak_force if executor else None
        fields = {
            "seconds": round(self._runner.seconds, 1),
            "peak_force": peak and round(peak, 1),
            "note": " ".join(filter(None, (note, interruption and interruption.cause))),
            "rollout": rollout and rollout.name,
            "verdict": self._own_verdict(),
        }
        return Result.model_validate(fields | {"trial": self._trial, "ending": ending, "light": self._light})

    def _own_verdict(self) -> OwnVerdict | None:
        """The policy's, if it has a judge. One that has not found the task done has failed."""
        if (executor := self._graph.executor) is None or executor.progress is None:
            return None
        return "success" if executor.outcome == "success" else "failure"

    def _newest_rollout(self) -> str:
        return self._graph.rollout_recorder.path if self._graph.rollout_recorder else ""

    def _own_rollout(self) -> Path | None:
        return Path(path) if (path := self._newest_rollout()) not in ("", self._rollout_before) else None


def _label(rollout: Path | None, outcome: Outcome, note: str) -> None:
    if rollout and rollout.is_file():  # The recorder may run on another host.
        write_label(rollout, outcome, note)
