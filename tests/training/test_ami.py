import copy

import numpy as np
import pytest
import torch

from ami_core.policy.bundle import Bundle
from ami_core.policy.spaces import Raw
from ami_tools.data.samples.row_file import Spread
from ami_tools.training.batches import split_by_episode
from ami_tools.training.methods.mine import Critic
from ami_tools.training.methods.mixing import mix, soft_mix
from ami_tools.training.methods.objectives import Bottleneck, Distillation, Imitation, Mixing
from ami_tools.training.models import diffusion
from ami_tools.training.models.action_prefix import rehearse
from ami_tools.training.models.denoisers import Mlp
from ami_tools.training.models.encoders import AmiEncoder, Encoder
from ami_tools.training.models.network import PolicyNetwork, Range
from ami_tools.training.presets import resolve, resolve_distilling


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def spaces(shipped):
    return Bundle.open(shipped).spaces


def a_batch(spaces, count=16):
    return {
        "image_wrist": torch.randint(256, (count, 1, 32, 32, 3), dtype=torch.uint8),
        "state": torch.randn(count, spaces.state_size),
        "actions": torch.randn(count, spaces.horizon, 10),
        "imitate": torch.ones(count, spaces.horizon, dtype=torch.bool),
    }


def minimise(loss, module, steps, rate=3e-3):
    optimiser = torch.optim.Adam(module.parameters(), rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.8])
def test_mine_recovers_the_mutual_information_of_gaussians(correlation):
    def pairs(count):
        x = torch.randn(count, 4)
        return x, correlation * x + (1 - correlation**2) ** 0.5 * torch.randn(count, 4)

    critic = Critic(4, 4, width=64)
    minimise(lambda: -critic(*pairs(256)), critic, 400, 1e-3)
    assert critic(*pairs(3000)).item() == pytest.approx(-2 * np.log(1 - correlation**2), abs=0.15)


def test_the_penalty_is_clamped_at_zero_and_trains_no_critic():
    critic, x = Critic(4, 4), torch.randn(64, 4)
    minimise(lambda: -critic(x, x), critic, 30)
    critic.zero_grad()
    assert critic(x, -x) < 0 and critic.penalty(x, -x) == 0
    z = x.clone().requires_grad_()
    critic.penalty(x, z).backward()
    assert z.grad.abs().max() > 0 and all(weight.grad is None for weight in critic.parameters())


@pytest.mark.parametrize("beta", [0, 1])
def test_the_critic_reaches_the_encoder_through_beta_alone(spaces, beta):
    network, batch = PolicyNetwork(resolve("debug", "invariant", [f"beta={beta}"]), spaces, False), a_batch(spaces)
    bottleneck = Bottleneck(network, spaces)
    minimise(lambda: bottleneck(batch)["total"], bottleneck.critic, 10)
    gradients = []
    for objective in (Imitation(network), bottleneck):
        torch.manual_seed(1)
        gradients.append(torch.autograd.grad(objective(batch)["total"], network.encoder.fuse[0].weight)[0])
    assert torch.allclose(*gradients) == (beta == 0)


@pytest.mark.parametrize("trunk", ["cnn", "resnet8", "resnet18"])
def test_the_non_invariant_net_is_the_difference_of_the_weights_and_is_standardised(spaces, trunk):
    settings = resolve("debug", "ami-soft", [f"trunk={trunk}"])
    normal, both = Encoder(settings, spaces), AmiEncoder(settings, spaces)
    invariant = copy.deepcopy(normal)
    for weight in invariant.parameters():
        weight.data += 0.02 * torch.randn_like(weight)
    both.subtract(normal, normal, invariant)
    for ours, a, b in zip(both.non_invariant.parameters(), normal.parameters(), invariant.parameters(), strict=True):
        assert torch.equal(ours, a - b)
    seen = [torch.rand(64, 1, 3, 32, 32)], torch.randn(64, spaces.state_size)
    with torch.no_grad():
        raw = both(*seen)
        both.fit(Spread.of(piece.numpy() for piece in raw.split(10)))
        cached = both.standardised(raw)
        torch.testing.assert_close(cached, both(*seen))
        torch.testing.assert_close(cached[:, :32], invariant(*seen))
    assert cached[:, 32:].mean(0).abs().max() < 1e-3 and (cached[:, 32:].std(0) - 1).abs().max() < 0.02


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
    objective, latent = Mixing(PolicyNetwork(resolve("debug", "ami-hard"), spaces, True)), torch.randn(16, 64)
    mixed = objective.latent({"latent": latent})
    assert torch.equal(mixed[:, :32], latent[:, :32]) and not torch.equal(mixed, latent)
    assert torch.equal(objective.eval().latent({"latent": latent}), latent)


@pytest.mark.parametrize("prediction", ["sample", "v", "epsilon"])
def test_diffusion_keeps_both_modes_of_the_data(prediction):
    denoiser = Mlp(horizon=1, channels=1, latent=1, width=64, depth=2)

    def denoise(noisy, level):
        return denoiser.given(torch.zeros(256, 1))(noisy, level)

    modes = torch.tensor([-0.6, 0.6]).repeat(128)[:, None, None]
    for steps, rate in ((400, 3e-3), (200, 3e-4)):
        minimise(lambda: diffusion.squared_errors(denoise, modes, prediction).mean(), denoiser, steps, rate)
    drawn = diffusion.sample(denoise, torch.randn(256, 1, 1), 16, prediction, lambda x: x.clamp(-1, 1))
    assert (drawn.abs() - 0.6).abs().median() < 0.06 and 0.3 < (drawn > 0).float().mean() < 0.7


def test_steps_not_worth_imitating_add_nothing_to_the_loss(spaces):
    network, batch = PolicyNetwork(resolve("debug", "dp"), spaces, False), a_batch(spaces)
    batch["actions"][0], batch["imitate"][0] = 1000, False
    assert Imitation(network)(batch)["loss"] < 10


@pytest.mark.parametrize("by_deviation", [False, True])
def test_a_constant_column_stays_at_its_constant(by_deviation):
    scale = Range(2)
    scale.fit(Spread.of([np.array([[0.085, -3], [0.085, 5]], np.float32)]), by_deviation)
    assert scale(torch.tensor([0.085, 5])).tolist() == [0, 0.5 if by_deviation else 1]
    torch.testing.assert_close(scale.restore(scale.clip(torch.tensor([0.7, -9]))), torch.tensor([0.085, -3]))


def test_validation_takes_whole_episodes():
    episode = np.repeat(np.arange(40), 7)
    training, validation = split_by_episode(episode, 0.1, seed=0)
    assert len(set(episode[validation])) == 4 and not set(episode[training]) & set(episode[validation])
    assert len(training) + len(validation) == len(episode)


def test_the_other_two_readings_of_the_subtraction(spaces):
    seen = [torch.rand(4, 1, 3, 32, 32)], torch.randn(4, spaces.state_size)
    warm, normal, invariant = (Encoder(resolve("debug", "dp"), spaces) for _ in range(3))
    outputs, weights = (
        AmiEncoder(resolve("debug", "dp", [f"subtraction={how}"]), spaces) for how in ("outputs", "warm_start")
    )
    for both in (outputs, weights):
        both.subtract(warm, normal, invariant)
        torch.testing.assert_close(both.fused([both.features(0, seen[0][0][:, 0])], seen[1]), both(*seen))
    torch.testing.assert_close(outputs(*seen)[:, 32:], normal(*seen) - invariant(*seen))
    start, one, other, own = (net.fuse[0].weight for net in (warm, normal, invariant, weights.non_invariant))
    torch.testing.assert_close(own, start + one - other)


def test_fading_leaves_the_usual_embeddings_and_silences_the_strange(spaces):
    encoder, usual = AmiEncoder(resolve("debug", "ami-soft", ["fade=true"]), spaces), torch.ones(1, 64)
    assert torch.equal(encoder.standardised(usual), usual)
    faded = encoder.standardised(30 * usual)
    assert faded[:, :32].min() == 30 and faded[:, 32:].max() < 0.1


def test_mixing_across_scenes_takes_the_same_sample_in_another(spaces):
    settings = resolve("debug", "ami-hard", ["mix_across=scenes", "cached_views=2", "mix_probability=1", "alpha=5"])
    latent = torch.arange(16.0)[:, None].expand(16, 64)
    moved = (
        Mixing(PolicyNetwork(settings, spaces, True)).latent({"latent": latent, "other_latent": latent + 0.5}) - latent
    )
    assert 0 < moved[:, 32:].min() < moved.max() < 0.5


@pytest.mark.parametrize("denoiser", ["mlp", "unet"])
def test_an_inherited_denoiser_begins_as_the_invariant_nets(spaces, denoiser):
    settings = resolve("debug", "ami-soft", [f"denoiser={denoiser}", "prefix_steps=2"])
    one, two = (PolicyNetwork(settings, spaces, both) for both in (False, True))
    two.take_denoiser(one)
    latent, noise = torch.randn(3, 64), torch.randn(3, spaces.horizon, 10)
    torch.testing.assert_close(two.sample(latent, noise, None), one.sample(latent[:, :32], noise, None))


def test_a_rehearsed_chunk_begins_with_its_prefix_and_returns_to_the_demonstration():
    actions = torch.randn(500, 16, 3).cumsum(1)
    prefix, chunk = rehearse(actions, 4)
    counts, lengths = prefix[..., -1:], prefix[..., -1].sum(1)
    assert set(lengths.tolist()) == {0, 1, 2, 3, 4} and torch.equal(prefix[..., :-1], chunk[:, 1:5] * counts)
    assert torch.equal(chunk[lengths == 0], actions[lengths == 0]) and (chunk - actions)[:, 2].abs().max() > 0.5
    waits = (chunk == actions[:, :1]).all(2).sum(1) - 1
    assert 0.1 < (waits > 0).float().mean() < 0.25 and (waits <= lengths).all()
    torch.testing.assert_close(chunk[:, -1], actions[range(500), 15 - waits], atol=1e-3, rtol=0)


def test_a_one_step_student_keeps_both_modes(spaces):
    settings = resolve("debug", "dp", ["denoising_steps=8", "noise_draws=1"])
    spaces = spaces.model_copy(update={"cameras": {}, "horizon": 4, "raw": Raw(state_size=1, action_size=1)})
    teacher, student = (PolicyNetwork(s, spaces, False) for s in (settings, resolve_distilling(settings, 1)))
    batch = {
        "latent": torch.zeros(128, 32),
        "actions": torch.tensor([-0.6, 0.6]).repeat(64)[:, None, None].expand(-1, 4, 1),
    }
    minimise(lambda: teacher.loss(batch["latent"], batch["actions"], torch.ones(128, 4)), teacher, 400)
    student.take_denoiser(teacher)

    def between_the_modes():
        drawn = student.sample(torch.zeros(500, 32), torch.randn(500, 4, 1), None).mean((1, 2))
        return (drawn.abs() < 0.3).float().mean(), (drawn > 0).float().mean()

    assert between_the_modes()[0] > 0.8
    objective = Distillation(student, teacher)
    minimise(lambda: objective(batch)["total"], student.denoiser, 400)
    between, upper = between_the_modes()
    assert between < 0.1 and 0.3 < upper < 0.7
