"""From a preset, a recipe and `--set` to settings."""

from collections.abc import Sequence
from typing import Any, get_args

from ami_core.common.errors import AmiError, UnknownName, warn
from ami_core.common.settings_files import validate
from ami_core.common.yaml_text import parse
from ami_tools.training.settings import Augmentation, Method, OptimiserSettings, Settings

TUNING = {
    *OptimiserSettings.model_fields,
    *Augmentation.model_fields.keys() - {"three_axis", "surface_loss"},
    *("tune_steps", "tune_snapshots", "batch_size", "noise_draws", "validation_share", "failures"),
    *("alpha", "mix_probability"),
}
"""The settings that may change when a trained policy learns on."""
TUNING_DEFAULTS = {"learning_rate": 3e-4, "validation_share": 0, "mix_across": "samples"}
DISTILLING = {*OptimiserSettings.model_fields, "distill_steps", "cached_batch_size"}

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
    changed = _parse(changes)
    settings = validate(Settings, chosen | changed, "--set")
    later = {"tune_steps": "--from", "tune_snapshots": "--from", "distill_steps": "'ami distill'"}
    _warn_of_idle(
        settings, changed, {name: f"it is for {use}, which takes it from this run" for name, use in later.items()}
    )
    return settings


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


def _warn_of_idle(settings: Settings, changed: dict[str, Any], more: dict[str, str]) -> None:
    for name, reason in (settings.unused() | more).items():
        if name in changed:
            warn(f"--set {name} has no effect on this training, because {reason}.")


def _parse(changes: Sequence[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for change in changes:
        name, _, text = change.partition("=")
        try:
            value = parse(text, "--set")[0]
        except AmiError:
            value = None
        if value is None:
            raise AmiError(f"--set takes name=value, such as --set horizon=16; got '{change}'.")
        if values.get(name := name.strip(), value) != value:
            warn(f"--set {name} is given twice, and the last one counts.")
        values[name] = value
    return values
