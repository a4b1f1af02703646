import numpy as np
import pytest
import torch

from ami_core.policy.bundle import Bundle
from ami_core.policy.onnx_policy import OnnxPolicy
from ami_core.policy.runner import PolicyRunner
from ami_core.robot.joint_states import StaleData
from ami_tools.data.formats.recordings import read_episode
from ami_tools.data.samples.sampling import sample_episode
from ami_tools.training.augmentations import drip
from ami_tools.training.models import three_axis
from support import FEW_STEPS, robot_file


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("drop", "unit"), [(drip.drop_channels, (1, 32, 32)), (drip.drop_patches, (3, 4, 4)), (drip.drop_pixels, (1, 1, 1))]
)
def test_dropout_takes_whole_units_at_its_rate(drop, unit):
    kept = drop(torch.ones(500, 2, 3, 32, 32), 0.2)
    assert kept.mean() == pytest.approx(0.8, abs=0.03) and torch.equal(kept[:, 0], kept[:, 1])
    assert set(torch.nn.functional.avg_pool3d(kept, unit).unique().tolist()) == {0, 1}


def test_the_net_loss_takes_out_the_blank_samples():
    assert drip.net_loss(0.992 * 0.3 + 0.008 * 2, blank_loss=2, rate=0.2, channels=3) == pytest.approx(0.3)


def test_projection_leaves_a_plane_and_the_norm_forgets_the_mount():
    signals = torch.randn(5, 6, 40)
    projected = three_axis.project(signals)
    assert (torch.linalg.matrix_rank(projected.view(10, 3, 40), atol=1e-4) == 2).all()
    torch.testing.assert_close((projected * (signals - projected)).view(10, 3, 40).sum(1), torch.zeros(10, 40))
    turned = (torch.linalg.qr(torch.randn(3, 3))[0] @ signals.view(10, 3, 40)).view(5, 6, 40)
    torch.testing.assert_close(three_axis.norm(turned), three_axis.norm(signals))


def test_the_vae_keeps_the_signal_and_loses_the_noise():
    clean = torch.sin(torch.linspace(0, 6, 32) + 6 * torch.rand(256, 3, 1))
    noisy = clean + 0.3 * torch.randn_like(clean)
    vae = three_axis.Vae(3, 32).fit(noisy)
    assert (vae(noisy) - clean).std() < 0.9 * (noisy - clean).std()
    assert not any(weight.requires_grad for weight in vae.parameters())


@pytest.mark.parametrize("form", ["projection", "norm", "vae"])
def test_a_policy_feels_the_wrench(ami, demos, robot, tmp_path, form):
    options = ["--preset=debug", "--method=dp", "--set=states=[wrench, gripper_width]", f"--set=three_axis={form}"]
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


def test_criterion_six_tells_a_mild_change_from_a_ruinous_one(ami, demos):
    def lost(*changes):
        options = ["--preset=debug", "--steps=200", *(f"--set={change}" for change in changes)]
        return ami("data", "criterion", demos, *options, "--json").json()

    assert lost("jitter=0.02")["verdict"] == "safe" and lost("patch_dropout=0.9", "shift=0.25")["verdict"] == "harmful"
    assert "no augmentation" in ami("data", "criterion", demos).refusal()


def test_the_imu_benchmark_learns_what_people_share(ami, tmp_path):
    rng, exercise = np.random.default_rng(0), np.tile([0, 1], 2)
    samples = np.vstack([rng.normal(size=(512, 3)) * (1 + 3 * label) for label in exercise])
    np.savez(
        tmp_path / "watch.npz",
        samples=samples,
        recording_ends=512 * np.arange(1, 5),
        exercise=exercise,
        subject=[1, 1, 2, 2],
    )
    forms = ami("bench", "drip", tmp_path, "--steps=30", "--workers=1", "--json").json()["forms"]
    assert len(forms) == 7 and all(form["people"] == 2 for form in forms) and forms[0]["accuracy"] > 0.9
    (tmp_path / "watch.npz").write_text("samples\n1,2\n")
    assert "must hold samples" in ami("bench", "drip", tmp_path).refusal()
