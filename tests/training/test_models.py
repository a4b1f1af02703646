import copy

import numpy as np
import pytest
import torch

from ami_tools.data.samples.row_file import Spread
from ami_tools.training.models import diffusion, three_axis
from ami_tools.training.models.action_prefix import draw_prefix
from ami_tools.training.models.denoisers import Mlp
from ami_tools.training.models.encoders import AmiEncoder, Encoder
from ami_tools.training.models.mine import MineCritic
from ami_tools.training.models.network import Normaliser, PolicyNetwork
from ami_tools.training.settings.groups import ExperimentSettings
from ami_tools.training.settings.presets import resolve

DEBUG = resolve("debug", "dp")


@pytest.mark.parametrize("correlation", [0.0, 0.5, 0.8])
def test_mine_recovers_the_mutual_information_of_gaussians(minimise, correlation):
    def pairs(count):
        x = torch.randn(count, 4)
        return x, correlation * x + (1 - correlation**2) ** 0.5 * torch.randn(count, 4)

    critic = MineCritic(4, 4, width=64)
    minimise(lambda: -critic(*pairs(256)), critic, 400, 1e-3)
    assert critic(*pairs(3000)).item() == pytest.approx(-2 * np.log(1 - correlation**2), abs=0.15)


def test_the_penalty_is_clamped_at_zero_and_trains_no_critic(minimise):
    critic, x = MineCritic(4, 4), torch.randn(64, 4)
    minimise(lambda: -critic(x, x), critic, 30)
    critic.zero_grad()
    assert critic(x, -x) < 0 and critic.penalty(x, -x) == 0
    z = x.clone().requires_grad_()
    critic.penalty(x, z).backward()
    assert z.grad.abs().max() > 0 and all(weight.grad is None for weight in critic.parameters())


@pytest.mark.parametrize("backbone", ["cnn", "resnet8", "resnet18"])
def test_the_non_invariant_net_is_the_difference_of_the_weights_and_is_standardised(spaces, backbone):
    settings = resolve("debug", "ami-soft", [f"backbone={backbone}"])
    normal, both = Encoder(settings.model, spaces), AmiEncoder(settings.model, spaces, settings.experiments)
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


@pytest.mark.parametrize("prediction", ["sample", "v", "epsilon"])
def test_diffusion_keeps_both_modes_of_the_data(minimise, prediction):
    denoiser = Mlp(horizon=1, channels=1, latent=1, width=64, depth=2)

    def denoise(noisy, level):
        return denoiser.given(torch.zeros(256, 1))(noisy, level)

    modes = torch.tensor([-0.6, 0.6]).repeat(128)[:, None, None]
    for steps, rate in ((400, 3e-3), (200, 3e-4)):
        minimise(lambda: diffusion.squared_errors(denoise, modes, prediction).mean(), denoiser, steps, rate)
    drawn = diffusion.sample(denoise, torch.randn(256, 1, 1), 16, prediction, lambda x: x.clamp(-1, 1))
    assert (drawn.abs() - 0.6).abs().median() < 0.06 and 0.3 < (drawn > 0).float().mean() < 0.7


@pytest.mark.parametrize("by_deviation", [False, True])
def test_a_constant_column_stays_at_its_constant(by_deviation):
    scale = Normaliser(2)
    scale.fit(Spread.of([np.array([[0.085, -3], [0.085, 5]], np.float32)]), by_deviation)
    assert scale(torch.tensor([0.085, 5])).tolist() == [0, 0.5 if by_deviation else 1]
    torch.testing.assert_close(scale.restore(scale.clip(torch.tensor([0.7, -9]))), torch.tensor([0.085, -3]))


def test_the_other_two_readings_of_the_subtraction(spaces):
    seen = [torch.rand(4, 1, 3, 32, 32)], torch.randn(4, spaces.state_size)
    warm, normal, invariant = (Encoder(DEBUG.model, spaces) for _ in range(3))
    outputs, weights = (
        AmiEncoder(DEBUG.model, spaces, ExperimentSettings(subtraction=how)) for how in ("outputs", "warm_start")
    )
    for both in (outputs, weights):
        both.subtract(warm, normal, invariant)
        torch.testing.assert_close(both.fused([both.features(0, seen[0][0][:, 0])], seen[1]), both(*seen))
    torch.testing.assert_close(outputs(*seen)[:, 32:], normal(*seen) - invariant(*seen))
    start, one, other, own = (net.fuse[0].weight for net in (warm, normal, invariant, weights.non_invariant))
    torch.testing.assert_close(own, start + one - other)


def test_fading_leaves_the_usual_embeddings_and_weakens_those_out_of_distribution(spaces):
    encoder, usual = AmiEncoder(DEBUG.model, spaces, ExperimentSettings(fade=True)), torch.ones(1, 64)
    assert torch.equal(encoder.standardised(usual), usual)
    faded = encoder.standardised(30 * usual)
    assert faded[:, :32].min() == 30 and faded[:, 32:].max() < 0.1


@pytest.mark.parametrize("denoiser", ["mlp", "unet"])
def test_an_inherited_denoiser_begins_as_the_invariant_nets(spaces, denoiser):
    settings = resolve("debug", "ami-soft", [f"denoiser={denoiser}", "prefix_steps=2"])
    one, two = (PolicyNetwork(settings, spaces, both) for both in (False, True))
    two.copy_denoiser(one)
    latent, noise = torch.randn(3, 64), torch.randn(3, spaces.horizon, 10)
    torch.testing.assert_close(two.sample(latent, noise, None), one.sample(latent[:, :32], noise, None))


def test_a_training_chunk_begins_with_its_prefix_and_returns_to_the_demonstration():
    actions = torch.randn(500, 16, 3).cumsum(1)
    prefix, chunk = draw_prefix(actions, 4)
    counts, lengths = prefix[..., -1:], prefix[..., -1].sum(1)
    assert set(lengths.tolist()) == {0, 1, 2, 3, 4} and torch.equal(prefix[..., :-1], chunk[:, 1:5] * counts)
    assert torch.equal(chunk[lengths == 0], actions[lengths == 0]) and (chunk - actions)[:, 2].abs().max() > 0.5
    waits = (chunk == actions[:, :1]).all(2).sum(1) - 1
    assert 0.1 < (waits > 0).float().mean() < 0.25 and (waits <= lengths).all()
    torch.testing.assert_close(chunk[:, -1], actions[range(500), 15 - waits], atol=1e-3, rtol=0)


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
