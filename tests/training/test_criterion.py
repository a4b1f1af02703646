import pytest

from ami_tools.training import criterion
from ami_tools.training.augmentations import drip


def test_the_net_loss_takes_out_the_blank_samples():
    assert drip.net_loss(0.992 * 0.3 + 0.008 * 2, blank_loss=2, rate=0.2, channels=3) == pytest.approx(0.3)


def test_criterion_six_tells_a_mild_change_from_a_ruinous_one(ami, demos, monkeypatch, no_plots):
    losses, train = {}, criterion.final_loss

    def train_once(datasets, settings):
        """The two verdicts share their clean and their blind run."""
        if settings not in losses:
            losses[settings] = train(datasets, settings)
        return losses[settings]

    monkeypatch.setattr(criterion, "final_loss", train_once)

    def lost(*changes):
        options = ["--preset=debug", "--steps=200", *(f"--set={change}" for change in changes)]
        return ami("data", "criterion", demos, *options, "--json").json()

    assert lost("jitter=0.02")["verdict"] == "safe" and lost("patch_dropout=0.9", "shift=0.25")["verdict"] == "harmful"
    assert "no augmentation" in ami("data", "criterion", demos).refusal()
