"""Feed a shipped policy with camera frames and TCP poses, and compare its chunks with a scripted demonstration.

It needs neither ROS nor torch. On a robot, the frames and the poses would come from your own drivers.
"""

import tempfile
from pathlib import Path

import numpy as np

import ami

BUNDLE = Path(__file__).resolve().parents[1] / "models" / "unplug_charger"
STEP = 5
"""The step of each chunk to compare: half a second ahead."""


def compare(policy: ami.Predictor, episode: ami.Episode) -> None:
    camera = episode.frames["wrist"]
    poses, widths = episode.tcp_at(camera.times), episode.signals["width"].at(camera.times)[:, 0]
    errors = []
    policy.reset(seed=0)
    for time, frame, pose, width in zip(camera.times, camera.all(), poses, widths, strict=True):
        chunk = policy.predict({"wrist": frame}, {"tcp_pose": pose, "gripper_width": width}, time=time)
        predicted, demonstrated = chunk.poses[STEP, :3, 3], episode.tcp_at(chunk.times)[STEP, :3, 3]
        print(f"{chunk.times[STEP]:5.1f} s: TCP at {predicted.round(3)} m, gripper at {chunk.widths[STEP]:.3f} m")
        errors.append([np.linalg.norm(position - demonstrated) for position in (predicted, pose[:3, 3])])
    moving, still = 1000 * np.mean(errors, axis=0)
    print(f"The mean distance from the demonstration is {moving:.1f} mm. Standing still gives {still:.1f} mm.")


def main() -> None:
    policy = ami.load_policy(BUNDLE)
    print(f"The policy takes the cameras {list(policy.spec.cameras)} and the state {policy.spec.state_shapes}.")
    with tempfile.TemporaryDirectory() as folder:
        ami.record_demonstrations("unplug_charger", folder, episodes=1, seed=9000, workers=1)
        for episode in ami.read_episodes(folder):
            compare(policy, episode)


if __name__ == "__main__":  # The simulator's worker processes import this file again.
    main()
