import pytest
import torch

from ami_core.policy.spaces import Raw
from ami_tools.training.methods.ami import MixingLoss, mix, soft_mix
from ami_tools.training.methods.distillation import DistillationLoss
from ami_tools.training.methods.dp import ImitationLoss
from ami_tools.training.methods.invariant import BottleneckLoss
from ami_tools.training.models.network import PolicyNetwork
from ami_tools.training.settings.presets import resolve, resolve_distilling

DEBUG = resolve("debug", "dp")


def a_batch(spaces, count=16):
    return {
        "image_wrist": torch.randint(256, (count, 1, 32, 32, 3), dtype=torch.uint8),
        "state": torch.randn(count, spaces.state_size),
        "actions": torch.randn(count, spaces.horizon, 10),
        "imitate": torch.ones(count, spaces.horizon, dtype=torch.bool),
    }


@pytest.mark.parametrize("beta", [0, 1])
def test_the_critic_reaches_the_encoder_through_beta_alone(spaces, minimise, beta):
    network, batch = PolicyNetwork(DEBUG, spaces, False), a_batch(spaces)
    bottleneck = BottleneckLoss(network, DEBUG.loss, spaces, beta)
    minimise(lambda: bottleneck(batch)["total"], bottleneck.critic, 10)
    gradients = []
    for objective in (ImitationLoss(network, DEBUG.loss), bottleneck):
        torch.manual_seed(1)
        gradients.append(torch.autograd.grad(objective(batch)["total"], network.encoder.fuse[0].weight)[0])
    assert torch.allclose(*gradients) == (beta == 0)


def test_soft_mixing_keeps_the_pattern_and_mixes_the_moments():
    own, partner = torch.randn(5, 64), 3 * torch.randn(5, 64) + 2
    mixed = soft_mix(own, partner, torch.full((5, 1), 0.25))
    for moment in (torch.mean, torch.std):
        torch.testing.assert_close(moment(mixed, 1), 0.25 * moment(own, 1) + 0.75 * moment(partner, 1))
    assert torch.corrcoef(torch.stack([own[0], mixed[0]]))[0, 1] == pytest.approx(1)


def test_hard_mixing_takes_another_sample_with_probability_seven_tenths():
    mixed = mix(torch.eye(2000), soft=False, alpha=5, probability=0.7)
    torch.testing.assert_close(mixed.sum(1), torch.ones(2000))
    assert ((mixed > 0).sum(1) == 2).float().mean() == pytest.approx(0.7, abs=0.03)
    assert (mix(torch.eye(2), soft=False, alpha=5, probability=1) > 0).all()


def test_only_the_non_invariant_half_is_mixed_and_only_in_training(spaces):
    settings = resolve("debug", "ami-hard")
    objective, latent = MixingLoss(PolicyNetwork(settings, spaces, True), settings), torch.randn(16, 64)
    mixed = objective.encoded({"latent": latent}).latent
    assert torch.equal(mixed[:, :32], latent[:, :32]) and not torch.equal(mixed, latent)
    assert torch.equal(objective.eval().encoded({"latent": latent}).latent, latent)


def test_steps_not_worth_imitating_add_nothing_to_the_loss(spaces):
    network, batch = PolicyNetwork(DEBUG, spaces, False), a_batch(spaces)
    batch["actions"][0], batch["imitate"][0] = 1000, False
    assert ImitationLoss(network, DEBUG.loss)(batch)["loss"] < 10


def test_mixing_across_scenes_takes_the_same_sample_in_another(spaces):
    settings = resolve("debug", "ami-hard", ["mix_across=scenes", "cached_views=2", "mix_probability=1", "alpha=5"])
    latent = torch.arange(16.0)[:, None].expand(16, 64)
    objective = MixingLoss(PolicyNetwork(settings, spaces, True), settings)
    moved = objective.encoded({"latent": latent, "other_latent": latent + 0.5}).latent - latent
    assert 0 < moved[:, 32:].min() < moved.max() < 0.5


def test_a_one_step_student_keeps_both_modes(spaces, minimise):
    settings = resolve("debug", "dp", ["denoising_steps=8", "noise_draws=1"])
    spaces = spaces.model_copy(update={"cameras": {}, "horizon": 4, "raw": Raw(state_size=1, action_size=1)})
    teacher, student = (PolicyNetwork(s, spaces, False) for s in (settings, resolve_distilling(settings, 1)))
    batch = {
        "latent": torch.zeros(128, 32),
        "imitate": torch.ones(128, 4),
        "actions": torch.tensor([-0.6, 0.6]).repeat(64)[:, None, None].expand(-1, 4, 1),
    }
    imitation = ImitationLoss(teacher, settings.loss)
    minimise(lambda: imitation.diffusion_loss(batch["latent"], batch), teacher, 400)
    student.copy_denoiser(teacher)

    def between_the_modes():
        drawn = student.sample(torch.zeros(500, 32), torch.randn(500, 4, 1), None).mean((1, 2))
        return (drawn.abs() < 0.3).float().mean(), (drawn > 0).float().mean()

    assert between_the_modes()[0] > 0.8
    objective = DistillationLoss(student, teacher)
    minimise(lambda: objective(batch)["total"], student.denoiser, 400)
    between, upper = between_the_modes()
    assert between < 0.1 and 0.3 < upper < 0.7
