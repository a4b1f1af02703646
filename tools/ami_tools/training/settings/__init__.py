"""All the settings of a training run. Code reads them by group; `--set`, checkpoints and bundles spell them flat."""

from typing import Any

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from ami_core.common.errors import suggest
from ami_core.common.settings_files import Strict, validate
from ami_core.robot.joint_states import SENSORS
from ami_tools.training.settings import groups

DINOV2_PATCH, LEAST_SIDE = 14, 32
STORED_NAMES = {"backbone": "trunk", "backbone_learning_rate": "trunk_learning_rate"}
"""The first release's spellings, which files keep and `--set` also takes."""

_MIXING = {"mixing_steps", "alpha", "mix_probability", "inherit_denoiser", *groups.ExperimentSettings.model_fields}
_OF_IMAGES = ["image_size", "image_history", "backbone", "keypoints", "zoom"]
_TUNING = groups.FineTuningSettings.model_fields
_LATER = {*_MIXING, *_TUNING, "method", "denoising_steps", "cached_views", "cached_batch_size"}
_WITHOUT_EFFECT_ON = {
    "warm": {*_LATER, "beta", "branch_steps", "branch_rate_share"},
    "normal": {*_LATER, "beta"},
    "invariant": _LATER,
}


class Settings(Strict):
    data: groups.DataSettings = Field(title="Observations and actions")
    model: groups.ModelSettings = Field(title="Model")
    loss: groups.LossSettings = Field(title="Loss")
    optimiser: groups.OptimiserSettings = Field(title="Optimiser")
    stages: groups.StageSettings = Field(title="Stages")
    ami: groups.AmiSettings = Field(title="AMI")
    augmentation: groups.AugmentationSettings = Field(title="Augmentation")
    fine_tuning: groups.FineTuningSettings = Field(title="Fine-tuning and distilling")
    experiments: groups.ExperimentSettings = Field(title="Experiments")

    @model_validator(mode="before")
    @classmethod
    def _from_flat(cls, data: Any) -> Any:
        """Each group is validated here, so that an error names the flat key that the user wrote."""
        if not isinstance(data, dict):
            return data
        flat = {current_name(name): value for name, value in data.items()}
        for name in flat:
            if name not in NAMES:
                raise ValueError(f"{str(name)[:100]}: unknown key. {suggest(str(name), NAMES)}")
        return {
            group: kind.model_validate({name: flat[name] for name in kind.model_fields if name in flat})
            for group, kind in GROUPS.items()
        }

    @model_serializer(mode="wrap")
    def _to_flat(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {STORED_NAMES.get(name, name): value for group in dump(self).values() for name, value in group.items()}

    @model_validator(mode="after")
    def _groups_agree(self) -> "Settings":
        data, model, experiments = self.data, self.model, self.experiments
        if model.denoiser == "unet":
            _require_multiple("horizon", data.horizon, 2 ** (model.denoiser_depth - 1), "this U-Net's halvings")
            if model.denoiser_width * 2 ** (model.denoiser_depth - 1) > 4096:
                raise ValueError("the U-Net would be over 4096 wide. Lower denoiser_width or denoiser_depth")
        if model.backbone == "dinov2":
            _require_multiple("image_size", data.image_size, DINOV2_PATCH, "DINOv2's patches")
            if model.zoom > 1:
                raise ValueError("DINOv2 takes whole images. Set zoom to 1")
        if data.image_size < LEAST_SIDE * model.zoom:
            raise ValueError(f"zoom leaves under {LEAST_SIDE} pixels of the image. Lower it, or raise image_size")
        if data.states == ("tcp_motion",) and data.state_history == 1:
            raise ValueError("tcp_motion alone needs a state_history of 2 or more")
        if self.augmentation.three_axis != "none" and not set(data.states) & set(SENSORS):
            raise ValueError("three_axis needs wrench or imu among the states")
        if model.prefix_steps > data.horizon - 2:
            raise ValueError(f"prefix_steps must leave a step free: make it {data.horizon - 2} or less")
        if experiments.mix_across == "scenes" and not (experiments.freeze_encoders and self.ami.cached_views > 1):
            raise ValueError("mix_across=scenes needs freeze_encoders=true and cached_views of 2 or more")
        return self

    def flat(self) -> dict[str, Any]:
        return {name: value for _, group in self for name, value in group}

    def replace(self, /, **changes: Any) -> "Settings":
        """A validated copy, with some settings changed by their flat names."""
        return validate(Settings, self.flat() | changes, "--set")

    @property
    def mixes(self) -> bool:
        """Whether the method has AMI's mixing stage, and so two encoders."""
        return self.stages.method in ("ami-soft", "ami-hard")

    def unused(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with the reason."""
        method = self.stages.method
        cases = [
            (not self.mixes, sorted(_MIXING), f"method {method} has no mixing stage"),
            (method == "dp", ["beta"], "method dp has no information bottleneck"),
            (not self.augmentation.remount, ["remount_turn", "remount_travel"], "remount is 0"),
            (self.data.cameras == (), _OF_IMAGES, "there are no cameras"),
        ]
        return {name: reason for applies, names, reason in cases if applies for name in names}

    def augmentation_in(self, stage: str) -> groups.AugmentationSettings:
        """AMI's Normal Net sees only the recorded scene, so that the Non-Invariant Net holds what is peculiar to it."""
        if stage == "normal" and self.mixes:
            return groups.AugmentationSettings(shift=self.augmentation.shift, jitter=self.augmentation.jitter)
        return self.augmentation

    def optimiser_in(self, stage: str) -> groups.OptimiserSettings:
        share = self.stages.branch_rate_share if stage in ("normal", "invariant", "mixing") else 1
        rates = {name: share * getattr(self.optimiser, name) for name in ("learning_rate", "backbone_learning_rate")}
        return self.optimiser.model_copy(update=rates)

    def affecting(self, stage: str) -> dict[str, Any]:
        """The settings that the weights of the warm, normal or invariant stage depend on. `--reuse` compares them."""
        relevant = {name: value for name, value in self.flat().items() if name not in _WITHOUT_EFFECT_ON[stage]}
        return relevant | {"augmentation": self.augmentation_in(stage)}


GROUPS: dict[str, Any] = {group: field.annotation for group, field in Settings.model_fields.items()}
NAMES = {name for kind in GROUPS.values() for name in kind.model_fields}


def current_name(name: str) -> str:
    return next((current for current, stored in STORED_NAMES.items() if stored == name), name)


def _require_multiple(name: str, value: int, unit: int, reason: str) -> None:
    if value % unit:
        lower = max(value // unit, 1) * unit
        raise ValueError(
            f"{name} {value} does not fit {reason}. Use a multiple of {unit}, such as {lower} or {lower + unit}"
        )
