"""From a preset, a recipe and the user's overrides to the settings of a run."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from ami_core.common.errors import AmiError, UnknownName, warn
from ami_core.common.settings_files import validate
from ami_core.common.yaml_text import parse
from ami_tools.training.settings import NAMES, Settings, current_name
from ami_tools.training.settings.groups import AugmentationSettings, MethodName, OptimiserSettings

Overrides = Mapping[str, Any] | Sequence[str]
"""Values by the settings' flat names, or the `name=value` texts of `--set`, whose values are YAML."""

FREE_IN_FINE_TUNING = {
    *OptimiserSettings.model_fields,
    *AugmentationSettings.model_fields.keys() - {"three_axis", "surface_loss"},
    *("tune_steps", "tune_snapshots", "batch_size", "noise_draws", "validation_share", "failures"),
    *("alpha", "mix_probability"),
}
FREE_IN_DISTILLING = {*OptimiserSettings.model_fields, "distill_steps", "cached_batch_size"}
FINE_TUNING_RATE = 3e-4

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
        "backbone": "resnet8",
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
        "backbone_learning_rate": 3e-3,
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
        "backbone": "resnet18",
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
        "backbone_learning_rate": 3e-5,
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

DESCRIPTIONS = {
    "debug": "A tiny network that trains in seconds, for tests.",
    "cpu": "The default: a part of a pretrained ResNet-18 and an MLP, which a CPU can train.",
    "cnn": "A small CNN that needs no download, with AMI's stages as its paper has them.",
    "state": "For datasets of raw vectors, with no camera.",
    "gpu": "Diffusion Policy's architecture: ResNet-18 and a U-Net.",
    "robust": "The default: other lights, surfaces and camera mounts, made from the recordings alone.",
    "standard": "The usual baseline: colour jitter, a random crop and a random overlay.",
    "plain": "The recorded scene with a little shift and gain, as in the AMI paper.",
}


def resolve(
    preset: str, method: str, overrides: Overrides = (), recipe: str = "robust", rate: float | None = None
) -> Settings:
    """The settings of a new run. `rate` is the dataset's default. It warns of each override that has no effect."""
    if preset.lower() not in PRESETS:
        raise UnknownName("preset", preset, PRESETS)
    if method.lower() not in get_args(MethodName):
        raise UnknownName("method", method, get_args(MethodName))
    if recipe.lower() not in RECIPES:
        raise UnknownName("recipe", recipe, RECIPES)
    chosen = (
        PRESETS[preset.lower()]
        | RECIPES[recipe.lower()]
        | {"method": method.lower()}
        | ({"rate": rate} if rate else {})
    )
    changed = by_name(overrides)
    settings = validate(Settings, chosen | changed, "--set")
    later = {"tune_steps": "--from", "tune_snapshots": "--from", "distill_steps": "'ami distill'"}
    unused = settings.unused() | {name: f"it is for {use}, which takes it from this run" for name, use in later.items()}
    for name, reason in unused.items():
        if name in changed:
            warn(f"--set {name} has no effect on this training, because {reason}.")
    return settings


def resolve_fine_tuning(trained: Settings, overrides: Overrides = ()) -> Settings:
    """The settings for fine-tuning a policy that was trained with `trained`."""
    defaults = {
        "learning_rate": FINE_TUNING_RATE,
        "backbone_learning_rate": min(trained.optimiser.backbone_learning_rate, FINE_TUNING_RATE),
        "validation_share": 0,
        "mix_across": "samples",
    }
    return trained.replace(**defaults | _only(FREE_IN_FINE_TUNING, overrides, "--from"))


def resolve_distilling(teacher: Settings, steps: int, overrides: Overrides = ()) -> Settings:
    """The student's settings. It has one encoder, and never predicts the noise, which fails in a single step."""
    model = teacher.model
    if steps > model.denoising_steps:
        raise AmiError(f"the teacher takes {model.denoising_steps} denoising steps. Give --steps no more than that.")
    return teacher.replace(
        method="dp" if teacher.stages.method == "dp" else "invariant",
        prediction="v" if model.prediction == "epsilon" else model.prediction,
        denoising_steps=steps,
        mix_across="samples",
        **_only(FREE_IN_DISTILLING, overrides, "distilling"),
    )


def _only(free: set[str], overrides: Overrides, command: str) -> dict[str, Any]:
    changed = by_name(overrides)
    if fixed := sorted(changed.keys() & NAMES - free):
        raise AmiError(f"{command} keeps the checkpoint's {fixed[0]}. It can set: {', '.join(sorted(free))}.")
    return changed


def by_name(overrides: Overrides) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in overrides.items() if isinstance(overrides, Mapping) else map(_parse, overrides):
        if values.get(name := current_name(name), value) != value:
            warn(f"--set {name} is given twice, and the last one counts.")
        values[name] = value
    return values


def _parse(override: str) -> tuple[str, Any]:
    name, _, text = override.partition("=")
    try:
        value = parse(text, "--set")[0]
    except AmiError:
        value = None
    if value is None:
        raise AmiError(f"--set takes name=value, such as --set horizon=16; got '{override}'.")
    return name.strip(), value
