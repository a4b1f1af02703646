import numpy as np
import pytest

from ami_core.common import poses
from ami_core.control.chunks import Chunk
from ami_core.policy.bundle import Bundle
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.runner import PolicyRunner
from ami_core.robot.joint_states import StaleData
from ami_nodes.common import messages
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.samples.sampling import sample_episode
from support import FEW_STEPS, ROOT, Rig, robot_file

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize("form", ["projection", "norm", "vae"])
def test_a_policy_observes_the_wrench(ami, demos, robot, tmp_path, form):
    options = [
        "--preset=debug",
        "--method=dp",
        "--recipe=plain",
        "--set=states=[wrench, gripper_width]",
        f"--set=three_axis={form}",
    ]
    ami("train", demos, *options, *FEW_STEPS, "--out", tmp_path / "run", "--json").json()
    if form != "vae":
        return
    ami("export", tmp_path / "run", "--out", tmp_path / "bundle", "--json").json()
    bundle = Bundle.open(tmp_path / "bundle")
    pull = sample_episode(read_episode(demos / "episode_00000.mcap"), bundle.spaces).state[:, -4]
    assert bundle.spaces.state_size == 14 and np.ptp(pull) > 8

    policy = PolicyRunner(OnnxPolicy(bundle), robot)
    policy.measured.add(5, (*robot.arm.joints, robot.gripper.joint), (*robot.arm.home, 0))
    policy.add_image("wrist", 5, np.full((32, 32, 3), 90, np.uint8))
    with pytest.raises(StaleData, match="no wrench readings"):
        policy.step(5)
    policy.measured.sensors["wrench"].add(5, np.arange(6.0))
    assert policy.step(5).output.inputs["state"][-6:].tolist() == [0, 1, 2, 3, 4, 5]
    without = f"robot:={robot_file(tmp_path, signals__wrench=None)}"
    assert "signals.wrench" in ami("run", "unplug_charger", without, f"bundle:={bundle.folder}").refusal()
    assert (
        "holds no imu"
        in ami("train", demos, "--preset=debug", "--set=states=[imu]", "--out", tmp_path / "no").refusal()
    )


def test_samples_begin_with_the_motion_and_skip_the_slips(demos, shipped):
    skipped = 0
    for path in demos.iterdir():
        episode = read_episode(path)
        samples = sample_episode(episode, Bundle.open(shipped).spaces)
        first_step = poses.decode(samples.actions[0, 1, :9])
        assert poses.distance(np.eye(4), first_step) > 0.001 or poses.angle(np.eye(4), first_step) > 0.005
        assert episode.demonstrated_at(samples.times).all()
        skipped += (~samples.imitate).sum()
    assert skipped > 0


def test_real_wrist_images_replay_with_a_warning(ami, shipped, shared):
    result = ami("replay", shipped, shared / "umi" / "wrist_frames", "--json")
    assert result.json()["chunks"] == 9 and "warning: bare images" in result.err


def test_a_joint_space_policy_with_a_depth_sensor_trains_and_drives_the_executor(ami, demos, robot, tmp_path):
    options = ("--preset=debug", "--method=dp", "--set=action_space=joints", "--set=states=[joints, gripper_width]")
    assert ami("train", demos, *options, "--depth=Sensor", *FEW_STEPS, "--out", tmp_path / "run").status == 0
    assert ami("export", tmp_path / "run", "--out", tmp_path / "bundle").status == 0
    assert ami("replay", tmp_path / "bundle", demos / "episode_00000.mcap", "--json").json()["chunks"] > 20
    bundle, episode = Bundle.open(tmp_path / "bundle"), read_episode(demos / "episode_00000.mcap")
    assert len(np.unique(bundle.check_pair()["image_wrist"][..., 3])) > 30 and not (bundle.folder / "depth").exists()
    samples = sample_episode(episode, bundle.spaces)
    np.testing.assert_allclose(samples.actions[:, 0, :6], episode.signals["joints"].at(samples.times), atol=1e-6)

    rig = Rig(robot, samples.actions[0, 0, :6])
    chunk = bundle.spaces.chunk(samples.actions[0], rig.now, np.eye(4), 0.5, rig.executor.kinematics)
    received = Chunk.from_message(messages.from_chunk(chunk, robot.arm), "base_link", rig.executor.kinematics)
    for _ in range(20):
        assert rig.submit(received)
        rig.run(0.1)
    np.testing.assert_allclose(rig.joints, samples.actions[0, 10, :6], atol=0.01)


def test_a_depth_sensor_needs_recorded_depth(ami, tmp_path):
    recordings = ROOT / "tests/released/files/recordings"
    assert (
        "no measured depth" in ami("train", recordings, "--preset=debug", "--depth=sensor", "--out", tmp_path).refusal()
    )
