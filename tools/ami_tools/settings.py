"""What `ami train` can be told: the presets, and the settings that `--set` changes."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import yaml
from pydantic import Field, model_validator

from ami_core.depth.channel import Depth
from ami_core.errors import AmiError, UnknownName
from ami_core.files import Strict, validate
from ami_core.joint_states import SENSORS
from ami_core.spaces import ActionSpace, Spaces, StateName
from ami_tools.data.episode import Episode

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


class Descent(Strict):
    """What the training loop itself needs."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    trunk_learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.995
    mixed_precision: bool = True


class Augmentation(Strict):
    """What is done to training pictures. A change of scene is given as the share of the samples that it takes."""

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


class Settings(Descent, Augmentation):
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

    def augmentation(self, stage: str) -> Augmentation:
        """AMI's Normal Net sees the recorded scene alone, so that what it adds to the Invariant Net is that scene's."""
        names = {"shift", "jitter"} if stage == "normal" and self.mixes else set(Augmentation.model_fields)
        return Augmentation(**self.model_dump(include=names))

    def descent(self, stage: str) -> Descent:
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
            chosen["raw"] = sizes | {"angles": self.angles, "relative_to": self.relative_to}
        return validate(Spaces, chosen, "--set")


TUNING = {
    *Descent.model_fields,
    *Augmentation.model_fields.keys() - {"three_axis", "surface_loss"},
    *("tune_steps", "tune_snapshots", "batch_size", "noise_draws", "validation_share", "failures"),
    *("alpha", "mix_probability"),
}
"""The settings that may change when a trained policy learns on."""
TUNING_DEFAULTS = {"learning_rate": 3e-4, "validation_share": 0, "mix_across": "samples"}
DISTILLING = {*Descent.model_fields, "distill_steps", "cached_batch_size"}


def _require_multiple(name: str, value: int, unit: int, reason: str) -> None:
    if value % unit:
        lower = max(value // unit, 1) * unit
        raise ValueError(
            f"{name} {value} does not fit {reason}. Use a multiple of {unit}, such as {lower} or {lower + unit}"
        )


PRESETS: dict[str, dict[str, Any]] = {
    "debug": {
        "image_size": 32,
        "keypoints": 8,
        "latent": 32,
        "denoiser_width": 64,
        "denoiser_depth": 1,
        "denoising_steps": 2,
        "warm_steps": 40,
        "branch_steps": 20,
        "mixing_steps": 80,
        "batch_size": 16,
        "learning_rate": 3e-3,
        "mixed_precision": False,
        "cached_views": 1,
    },
    "cpu": {
        "image_size": 64,
        "trunk": "resnet8",
        "prefix_steps": 4,
        "batch_size": 32,
        "keypoints": 64,
        "noise_draws": 3,
        "warm_steps": 14_000,
        "branch_steps": 600,
        "mixing_steps": 3000,
        "noise_bias": 3,
        "horizon": 10,
        "loss": "absolute",
        "learning_rate": 2e-3,
        "trunk_learning_rate": 3e-3,
        "branch_rate_share": 0.3,
        "cached_batch_size": 128,
        "inherit_denoiser": True,
    },
    "cnn": {},
    "state": {
        "cameras": [],
        "state_history": 1,
        "horizon": 10,
        "normalise": "deviation",
        "state_octaves": 2,
        "denoiser_width": 256,
        "prediction": "v",
        "denoising_steps": 10,
        "warm_steps": 14_000,
        "branch_steps": 2000,
        "batch_size": 256,
        "noise_draws": 1,
        "learning_rate": 2e-3,
        "ema_decay": 0.999,
        "cached_views": 1,
    },
    "gpu": {
        "image_size": 224,
        "image_history": 2,
        "trunk": "resnet18",
        "prefix_steps": 4,
        "inherit_denoiser": True,
        "keypoints": 64,
        "latent": 256,
        "denoiser": "unet",
        "denoiser_width": 256,
        "prediction": "v",
        "denoising_steps": 8,
        "warm_steps": 40_000,
        "branch_steps": 20_000,
        "mixing_steps": 40_000,
        "noise_draws": 1,
        "learning_rate": 3e-4,
        "trunk_learning_rate": 3e-5,
        "ema_decay": 0.999,
        "cached_views": 8,
    },
}


RECIPES: dict[str, dict[str, Any]] = {
    "robust": {
        "shift": 0,
        "jitter": 0,
        "remount": 0.5,
        "repaint": 0.7,
        "overlay": 0.05,
        "colour_jitter": 0.05,
        "relight": 0.4,
        "balance": True,
        "surface_loss": 0.1,
    },
    "standard": {"shift": 0.06, "colour_jitter": 0.8, "overlay": 0.5},
    "plain": {},
}


def resolve(preset: str, method: str, changes: Sequence[str] = (), recipe: str = "robust") -> Settings:
    """A preset and a recipe, with `name=value` changes, whose values are YAML."""
    if preset.lower() not in PRESETS:
        raise UnknownName("preset", preset, PRESETS)
    if method.lower() not in get_args(Method):
        raise UnknownName("method", method, get_args(Method))
    if recipe.lower() not in RECIPES:
        raise UnknownName("recipe", recipe, RECIPES)
    chosen = PRESETS[preset.lower()] | RECIPES[recipe.lower()] | {"method": method.lower()}
    return validate(Settings, chosen | _parse(changes), "--set")


def resolve_tuning(trained: Settings, changes: Sequence[str] = ()) -> Settings:
    """A trained policy's own settings, for learning on from it."""
    gentle = {"trunk_learning_rate": min(trained.trunk_learning_rate, 3e-4)}
    return _changed(trained, TUNING_DEFAULTS | gentle, changes, TUNING, "--from")


def resolve_distilling(teacher: Settings, steps: int, changes: Sequence[str] = ()) -> Settings:
    """The student's. It has one encoder, and cannot predict the noise: in one step that says nothing of the chunk."""
    if steps > teacher.denoising_steps:
        raise AmiError(f"the teacher takes {teacher.denoising_steps} denoising steps. Give --steps no more than that.")
    student = {
        "method": "dp" if teacher.method == "dp" else "invariant",
        "prediction": "v" if teacher.prediction == "epsilon" else teacher.prediction,
        "denoising_steps": steps,
        "mix_across": "samples",
    }
    return _changed(teacher, student, changes, DISTILLING, "distilling")


def _changed(trained: Settings, defaults: dict[str, Any], changes: Sequence[str], free: set[str], by: str) -> Settings:
    changed = _parse(changes)
    if fixed := sorted(changed.keys() & Settings.model_fields.keys() - free):
        raise AmiError(f"{by} keeps the checkpoint's {fixed[0]}. It can set: {', '.join(sorted(free))}.")
    return validate(Settings, trained.model_dump() | defaults | changed, "--set")


def _parse(changes: Sequence[str]) -> dict[str, Any]:
    values = {}
    for change in changes:
        name, _, text = change.partition("=")
        try:
            value = yaml.safe_load(text)
        except yaml.YAMLError:
            value = None
        if value is None:
            raise AmiError(f"--set takes name=value, such as --set horizon=16; got '{change}'.")
        values[name.strip()] = value
    return values
