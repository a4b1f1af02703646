"""What `ami train` can be told."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.settings_files import Strict, validate
from ami_core.policy.spaces import ActionSpace, Spaces, StateName
from ami_core.robot.joint_states import SENSORS
from ami_core.sensors.depth.channel import Depth
from ami_tools.data.episodes.episode import Episode

Method = Literal["dp", "invariant", "ami-soft", "ami-hard"]
Prediction = Literal["sample", "v", "epsilon"]
Steps = Annotated[int, Field(ge=1, le=10_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(ge=0, le=0.9)]
Width = Annotated[int, Field(ge=8, le=2048, multiple_of=8)]

DINOV2_PATCH = 14
_STAGE_TWO = {
    *("method", "mixing_steps", "alpha", "mix_probability", "mix_across", "subtraction", "fade", "freeze_encoders"),
    *(
        "cached_views",
        "cached_batch_size",
        "inherit_denoiser",
        "denoising_steps",
        "tune_steps",
        "tune_snapshots",
        "distill_steps",
    ),
}
_BRANCHES = {"branch_steps", "branch_rate_share"}
_NO_PART_IN = {"warm": {*_STAGE_TWO, *_BRANCHES, "beta"}, "normal": {*_STAGE_TWO, "beta"}, "invariant": _STAGE_TWO}


class OptimiserSettings(Strict):
    """What the training loop itself needs."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    trunk_learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.995
    mixed_precision: bool = True


class Augmentation(Strict):
    """What is done to training images. A change of scene is given as the share of the samples that it takes."""

    shift: Annotated[float, Field(ge=0, le=0.25)] = 0.02
    jitter: Share = 0.1
    colour_jitter: Share = 0
    overlay: Share = 0
    relight: Share = 0
    repaint: Share = 0
    remount: Share = 0
    remount_turn: Annotated[float, Field(ge=0, le=30)] = 11
    remount_travel: Annotated[float, Field(ge=0, le=0.25)] = 0.07
    surface_loss: Annotated[float, Field(ge=0, le=100)] = 0
    channel_dropout: Rate = 0
    patch_dropout: Rate = 0
    pixel_dropout: Rate = 0
    state_dropout: Rate = 0
    three_axis: Literal["none", "projection", "norm", "vae"] = "none"

    @property
    def changes_scene(self) -> bool:
        return any((self.colour_jitter, self.overlay, self.relight, self.repaint))


class Settings(OptimiserSettings, Augmentation):
    """A preset and a recipe each change some of these. docs/training.md explains them all."""

    method: Method = "ami-soft"

    cameras: tuple[str, ...] | None = None
    image_size: Annotated[int, Field(ge=32, le=518)] = 96
    rate: Annotated[float, Field(ge=1, le=100)] = 10
    image_history: Annotated[int, Field(ge=1, le=8)] = 1
    state_history: Annotated[int, Field(ge=1, le=8)] = 2
    states: Annotated[tuple[StateName, ...], Field(min_length=1)] = ("gravity", "gripper_width")
    horizon: Annotated[int, Field(ge=4, le=128)] = 16
    action_space: ActionSpace = "relative_pose"
    angles: tuple[int, ...] = ()
    relative_to: tuple[int, ...] = ()
    failures: bool = False
    prefix_steps: Annotated[int, Field(ge=0, le=32)] = 0

    trunk: Literal["cnn", "resnet8", "resnet18", "dinov2"] = "cnn"
    balance: bool = False
    pretrained: str = "auto"
    normalise: Literal["range", "deviation"] = "range"
    state_octaves: Annotated[int, Field(ge=0, le=8)] = 0
    keypoints: Width = 32
    latent: Width = 128
    denoiser: Literal["mlp", "unet"] = "mlp"
    denoiser_width: Width = 384
    denoiser_depth: Annotated[int, Field(ge=1, le=6)] = 3
    prediction: Prediction = "sample"
    denoising_steps: Annotated[int, Field(ge=1, le=32)] = 4

    warm_steps: Steps = 6000
    branch_steps: Steps = 3000
    mixing_steps: Steps = 8000
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 64
    noise_draws: Annotated[int, Field(ge=1, le=16)] = 2
    validation_share: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    loss: Literal["squared", "absolute"] = "squared"
    noise_bias: Annotated[float, Field(ge=1, le=16)] = 1
    branch_rate_share: Annotated[float, Field(gt=0, le=1)] = 1

    beta: Annotated[float, Field(ge=0, le=100)] = 1e-3
    alpha: Annotated[float, Field(gt=0, le=100)] = 0.3
    mix_probability: Share = 0.7
    mix_across: Literal["samples", "scenes"] = "samples"
    subtraction: Literal["weights", "warm_start", "outputs"] = "weights"
    fade: bool = False
    inherit_denoiser: bool = False
    freeze_encoders: bool = True
    cached_batch_size: Annotated[int, Field(ge=2, le=4096)] = 2
    cached_views: Annotated[int, Field(ge=1, le=64)] = 4

    tune_steps: Steps = 800
    tune_snapshots: Annotated[int, Field(ge=1, le=50)] = 4
    distill_steps: Steps = 4000

    @model_validator(mode="after")
    def _fits_the_network(self) -> "Settings":
        if self.denoiser == "unet":
            _require_multiple("horizon", self.horizon, 2 ** (self.denoiser_depth - 1), "this U-Net's halvings")
            if self.denoiser_width * 2 ** (self.denoiser_depth - 1) > 4096:
                raise ValueError("the U-Net would be over 4096 wide. Lower denoiser_width or denoiser_depth")
        if self.trunk == "dinov2":
            _require_multiple("image_size", self.image_size, DINOV2_PATCH, "DINOv2's patches")
        if self.states == ("tcp_motion",) and self.state_history == 1:
            raise ValueError("tcp_motion alone needs a state_history of 2 or more")
        if self.three_axis != "none" and not set(self.states) & set(SENSORS):
            raise ValueError("three_axis needs wrench or imu among the states")
        if self.prefix_steps > self.horizon - 2:
            raise ValueError(f"prefix_steps must leave a step free: make it {self.horizon - 2} or less")
        if self.mix_across == "scenes" and not (self.freeze_encoders and self.cached_views > 1):
            raise ValueError("mix_across=scenes needs freeze_encoders=true and cached_views of 2 or more")
        return self

    def unused(self) -> dict[str, str]:
        """The settings that the others leave without effect, each with the reason."""
        mixing = ("mixing_steps", "alpha", "mix_probability", "mix_across", "subtraction", "fade", "freeze_encoders")
        groups = [
            (not self.mixes, (*mixing, "inherit_denoiser"), f"method {self.method} has no mixing stage"),
            (self.method == "dp", ("beta",), "method dp has no information bottleneck"),
            (not self.remount, ("remount_turn", "remount_travel"), "remount is 0"),
            (self.cameras == (), ("image_size", "image_history", "trunk", "keypoints"), "there are no cameras"),
        ]
        return {name: reason for applies, names, reason in groups if applies for name in names}

    def augmentation(self, stage: str) -> Augmentation:
        """AMI's Normal Net sees the recorded scene alone, so that what it adds to the Invariant Net is that scene's."""
        names = {"shift", "jitter"} if stage == "normal" and self.mixes else set(Augmentation.model_fields)
        return Augmentation(**self.model_dump(include=names))

    def descent(self, stage: str) -> OptimiserSettings:
        share = self.branch_rate_share if stage in ("normal", "invariant", "mixing") else 1
        rates = {"learning_rate": share * self.learning_rate, "trunk_learning_rate": share * self.trunk_learning_rate}
        return self.model_copy(update=rates)

    def behind(self, stage: str) -> dict[str, Any]:
        """All that the weights of one of Stage 1's nets depend on."""
        return self.model_dump(exclude=_NO_PART_IN[stage]) | {"scenes": self.augmentation(stage)}

    @property
    def mixes(self) -> bool:
        return self.method in ("ami-soft", "ami-hard")

    def spaces(self, episode: Episode, depth: Depth | None = None) -> Spaces:
        """For the dataset that begins with this episode."""
        for camera in self.cameras or ():
            if camera not in episode.frames:
                raise UnknownName("camera", camera, episode.frames)
        names, size = episode.frames if self.cameras is None else self.cameras, self.image_size
        chosen = self.model_dump(include=set(Spaces.model_fields))
        chosen["cameras"] = {name: episode.frames[name].view.at_size(size, size) for name in names}
        if depth:  # A model serves every camera, and a sensor those that have one.
            served = tuple(name for name in names if depth.sha256 or episode.frames[name].depths)
            if not served:
                raise AmiError(f"{episode.name} has no {'camera' if depth.sha256 else 'measured depth'} for --depth.")
            chosen["depth"] = depth.model_copy(update={"cameras": served})
        if episode.has_arm:
            chosen["joints"] = episode.joint_names if "joints" in (self.action_space, *self.states) else ()
        else:
            sizes = {f"{name}_size": episode.signals[name].rows.shape[1] for name in ("state", "action")}
            chosen["raw"] = sizes | {"angles": self.angles, "relative_to": self.relative_to, "columns": episode.columns}
        return validate(Spaces, chosen, "--set")


def _require_multiple(name: str, value: int, unit: int, reason: str) -> None:
    if value % unit:
        lower = max(value // unit, 1) * unit
        raise ValueError(
            f"{name} {value} does not fit {reason}. Use a multiple of {unit}, such as {lower} or {lower + unit}"
        )
