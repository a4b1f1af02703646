"""`ami replay`: a bundle's chunks for recorded observations. Nothing moves."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ami_core.common.errors import AmiError, describe
from ami_core.control.chunks import BadChunk, Chunk
from ami_core.policy.depth_model import DepthModel
from ami_core.policy.history import ObservationHistory
from ami_core.policy.interface import ActionChunk
from ami_core.policy.monitor.scene_monitor import SceneMonitor
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.outcome import OutcomeMonitor
from ami_core.recording.reader import read_messages
from ami_core.robot import Robot
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.sources.playback import read_frames
from ami_tools.common.progress import say, track
from ami_tools.data.episodes.episode import Episode
from ami_tools.data.episodes.findings import listed, report_left_out
from ami_tools.data.formats import find, open_datasets
from ami_tools.data.formats.recordings import is_rollout
from ami_tools.data.samples.sampling import load_samples
from ami_tools.data.samples.selection import WORTH_LEARNING, nothing_usable
from ami_tools.data.storage.rollout import RecordedRollout
from ami_tools.evaluation.scoring import Scores


class Watched(NamedTuple):
    """A policy's own view of one recorded episode. The times are seconds from its first chunk."""

    episode: str
    progress: list[float]
    verdict: str | None
    verdict_at: float | None
    warned_at: float | None
    scene_warned_at: float | None


class Replay:
    def __init__(self, policy: OnnxPolicy, robot: Robot, seed: int) -> None:
        self.policy, self._robot = policy, robot
        policy.reset(seed)
        self._spaces = policy.bundle.spaces
        self._depth = DepthModel.of(policy.bundle, policy.provider)
        self.chunks, self._skipped = 0, list[str]()
        self._first: Episode | None = None
        self.held_out, self._others = Scores(self._spaces), Scores(self._spaces)
        self.rejections: Counter[str] = Counter()
        self.errors: list[float] = []
        """For each chunk of a roll-out, its largest difference from the recorded one."""
        self.watched: list[Watched] = []
        """What the policy made of each episode."""
        self.last_rollout: tuple[RecordedRollout, list[Chunk]] | None = None

    @property
    def scores(self) -> Scores | None:
        """The errors on the episodes that training held out or, if the input has none of them, on all."""
        return next((scores for scores in (self.held_out, self._others) if scores.episodes), None)

    def run(self, path: Path, map_file: Path | None) -> None:
        found = find(path) if path.exists() else []
        rollouts = [place for kind, place in found if kind == "ami" and is_rollout(place)]
        if not found:
            outputs = list(self._infer_on_images(path))
            self._open_loop(outputs)
            self._watch(str(path), np.arange(len(outputs)) / self._spaces.rate, outputs)
        elif rollouts:
            if others := [place for _, place in found if place not in rollouts]:
                self._skipped.append(f"{listed(others)}: beside roll-outs, other data is not replayed. Give it alone.")
            for file in track(rollouts, "Replaying", len(rollouts)):
                try:
                    self._reproduce(RecordedRollout(file, *read_messages(file)))
                except (AmiError, OSError) as error:
                    self._skipped.append(describe(error))
        else:
            datasets = open_datasets([path], map_file)
            episodes = (episode for dataset in datasets for episode in dataset.episodes(self._skipped))
            for episode in track(episodes, "Replaying", sum(map(len, datasets))):
                try:
                    self._compare(episode)
                except AmiError as error:
                    self._skipped.append(str(error))
            self._skipped += [note for dataset in datasets for note in dataset.notes]
        if not self.chunks:
            raise nothing_usable(self._skipped)
        report_left_out(self._skipped)

    def _reproduce(self, rollout: RecordedRollout) -> None:
        """Compute a roll-out's chunks again from its recorded inputs and noise, and check them by its own limits."""
        ran, chunks, outputs = rollout.ran, [], []
        if ran.model_sha256 != self.policy.bundle.manifest.model_sha256:
            say(f"warning: {rollout.path.name} ran another policy ({ran.bundle}), so the chunks will differ.")
        for chunk, tcp, images, state, noise, prefix in rollout.inferences(self.policy):
            outputs.append(self.policy.predict(images, state, noise, prefix))
            chunks.append(self._spaces.chunk(outputs[-1].actions, chunk.stamp, tcp, ran.speed, rollout.kinematics))
            differences = (chunks[-1].poses - chunk.poses, chunks[-1].widths - chunk.widths)
            self.errors.append(float(max(np.abs(difference).max() for difference in differences)))
            self._check_limits(chunks[-1], ran.robot)
        self.last_rollout = rollout, chunks
        self._watch(rollout.path.name, np.array([chunk.stamp for chunk in chunks]), outputs, ran.speed)

    def _compare(self, episode: Episode) -> None:
        """Score the policy's chunks against a demonstration's actions."""
        if not episode.has_arm:  # If the bundle names no columns, the first episode's order is taken for its own.
            self._first = self._first or episode
            episode = episode.like(self._first)
        samples, seen = load_samples(episode, self._spaces, self._depth)
        outputs = [
            self.policy.predict({camera: images[indices[row]] for camera, (images, indices) in seen.items()}, state)
            for row, state in enumerate(samples.state)
        ]
        predicted = self._open_loop(outputs)
        self._watch(episode.name, samples.times, outputs)
        if episode.outcome in WORTH_LEARNING:
            is_held_out = episode.key in self.policy.bundle.contract.provenance.held_out
            (self.held_out if is_held_out else self._others).add(predicted, samples.actions, samples.imitate)

    def _watch(self, name: str, times: np.ndarray, outputs: Sequence[ActionChunk], speed: float = 1.0) -> None:
        """A recording does not say whether the gripper holds something, so every failure is "stuck"."""
        outcome, scene = OutcomeMonitor(self.policy.spec.judge, speed), SceneMonitor(list(self._spaces.cameras))
        verdict_at = scene_warned_at = None
        progress = []
        for time, output in zip((times - times[:1]).round(2).tolist(), outputs, strict=True):
            if output.judgement:
                outcome.add(time, output.judgement)
                progress.append(round(outcome.progress or 0.0, 3))
                verdict_at = time if outcome.outcome and verdict_at is None else verdict_at
            if output.novelty is not None:
                scene.add(output.novelty)
                scene_warned_at = time if scene.warning and scene_warned_at is None else scene_warned_at
        self.watched.append(Watched(name, progress, outcome.outcome, verdict_at, outcome.warned_at, scene_warned_at))

    def _open_loop(self, outputs: Sequence[ActionChunk]) -> np.ndarray:
        kinematics, predicted = self._kinematics() if self._spaces.action_space == "joints" else None, []
        for output in outputs:
            predicted.append(output.actions)
            if self._spaces.raw:  # No limits apply to it.
                self.chunks += 1
            else:
                self._check_limits(self._spaces.chunk(output.actions, 0, np.eye(4), 1, kinematics), self._robot)
        return np.array(predicted)

    def _kinematics(self) -> Kinematics:
        if self._robot.arm.urdf_topic or self._robot.arm.joints != self._spaces.joints:
            raise AmiError("a policy in joint space needs its arm. Give --robot a file whose arm.urdf is a file.")
        return Kinematics(self._robot.arm)

    def _check_limits(self, chunk: Chunk, robot: Robot) -> None:
        self.chunks += 1
        try:
            chunk.require_plausible(robot.limits)
        except BadChunk as error:
            self.rejections[str(error)] += 1

    def _infer_on_images(self, path: Path) -> Iterator[ActionChunk]:
        """The chunks for a video or a folder of images, with the arm at rest where a demonstration began."""
        spaces, provenance = self._spaces, self.policy.bundle.contract.provenance
        known = {"tcp_pose": provenance.starts()[0], "gripper_width": np.array(provenance.start_width)}
        if spaces.joints == self._robot.arm.joints:
            known["joints"] = np.array(self._robot.arm.home)
        state = {name: known.get(name, np.zeros(shape)) for name, shape in spaces.state_shapes.items()}
        history = ObservationHistory(spaces, self._depth)
        for index, frame in enumerate(read_frames(path, spaces.rate, self._skipped.append)):
            if spaces.sensed_depth:
                raise AmiError("this policy takes measured depth, and bare images have none. Replay a recording.")
            if index == 0:
                say(
                    "warning: bare images have no calibration and no robot state. They are cropped and resized "
                    "to fit, and the arm is taken to rest where a demonstration began."
                )
            try:
                history.add(dict.fromkeys(spaces.cameras, frame), state)
            except AmiError as error:
                raise AmiError(f"image {index} of {path}: {error}") from None
            yield self.policy.infer(history.observation())
