import pytest
import yaml

from ami_core.common.errors import AmiError
from ami_tools.training.settings import GROUPS, NAMES, Settings
from ami_tools.training.settings.presets import resolve, resolve_fine_tuning
from support import ROOT


def test_each_setting_is_in_one_group_and_has_a_description():
    fields = [field for group in GROUPS.values() for field in group.model_fields.values()]
    assert len(fields) == len(NAMES) and all(field.description for field in fields)


def test_settings_are_stored_flat_under_their_released_names():
    stored = yaml.safe_load((ROOT / "tests/released/files/checkpoint/checkpoint.yaml").read_text())["settings"]
    settings = Settings.model_validate(stored)
    assert (
        settings.model_dump(mode="json") == stored | {"landmarks": False, "zoom": 1, "colour_dropout": 0}
        and settings.model.latent == 8
    )


def test_the_backbone_can_be_set_by_either_name():
    released = resolve("gpu", "dp", ["trunk=dinov2", "trunk_learning_rate=0.01"])
    assert released == resolve("gpu", "dp", {"backbone": "dinov2", "backbone_learning_rate": 0.01})
    assert (released.model.backbone, released.optimiser.backbone_learning_rate) == ("dinov2", 0.01)
    assert resolve_fine_tuning(released, ["trunk_learning_rate=0.02"]).optimiser.backbone_learning_rate == 0.02
    with pytest.raises(AmiError, match="keeps the checkpoint's backbone"):
        resolve_fine_tuning(released, ["trunk=cnn"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--preset=gpu", "--set=horizon=15"], "multiple of 4, such as 12 or 16"),
        (["--preset=gpu", "--set=pretrained=.", "--set=image_size=32"], "did not load"),
        (["--preset=cpuu"], "Did you mean 'cpu'"),
        (["--method=ami"], "ami-hard, ami-soft, dp, invariant"),
        (["--set=horizen=8"], "Did you mean 'horizon'"),
        (["--recipe=robsut"], "Did you mean 'robust'"),
        (["--set=three_axis=norm"], "needs wrench or imu"),
        (["--set=prefix_steps=9"], "make it 8 or less"),
        (["--set=horizon=2"], "--set: horizon: it should be"),
        (["--set=model=1"], "--set: model: unknown key"),
        (["--set=horizon"], "name=value"),
        (["--set=beta=0,5"], "decimals with a point"),
    ],
)
def test_bad_settings_are_refused_before_training(ami, demos, tmp_path, options, message):
    assert message in ami("train", demos, *options, "--out", tmp_path / "run").refusal()
    assert not (tmp_path / "run").exists()
