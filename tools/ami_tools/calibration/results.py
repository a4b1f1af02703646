"""Calibration files: a measurement as the lines to put in a robot file, and a description of any of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_file
from ami_core.common.settings_files import Versioned, read_mapping, read_yaml
from ami_core.common.yaml_text import to_yaml
from ami_core.sensors.images import Mask, visible
from ami_core.sensors.intrinsics import Lens, load_lens

MARKS = {"lens": ("camera_matrix", "intrinsic_type"), "mask": ("polygons",), "measurement": ("robot_file",)}
"""For each kind of calibration file, the keys that tell it."""


class Measurement(Versioned):
    kind: Literal["hand-eye", "tcp", "table", "latency"]
    robot_file: dict[str, Any]
    quality: dict[str, float]

    def describe(self) -> tuple[dict[str, Any], str]:
        quality = ", ".join(f"{name} {value:.3g}" for name, value in self.quality.items())
        text = f"# {self.kind}: {quality}\n# Put these values in your robot file.\n{to_yaml(self.robot_file).rstrip()}"
        return self.model_dump(mode="json"), text


def describe_lens(lens: Lens, rms: float | None) -> tuple[dict[str, Any], str]:
    edges = lens.unproject(np.array([[lens.cx, 0], [lens.cx, lens.height - 1]]))
    view = np.degrees(np.arccos(edges[:, 2]).sum())
    text = (
        f"{lens.model}, {lens.width}×{lens.height}\n"
        f"fx {lens.fx:.2f}, fy {lens.fy:.2f}, cx {lens.cx:.2f}, cy {lens.cy:.2f}\n"
        f"k {', '.join(f'{k:.5f}' for k in lens.k)}\n"
        + (f"It sees {view:.0f}° from top to bottom." if np.isfinite(view) else "Its model ends inside the image.")
        + ("" if rms is None else f" The fit missed its corners by {rms:.3f} px RMS.")
    )
    return lens.model_dump(mode="json") | {"rms_px": rms}, text


def describe_mask(mask: Mask) -> tuple[dict[str, Any], str]:
    share = 1 - float(visible(mask.polygons, 224, 224).mean())
    result = {"polygons": len(mask.polygons), "hidden_share": share}
    return result, f"A mask of {len(mask.polygons)} polygons. It hides {share:.0%} of the image's centred square."


def describe_file(path: Path) -> tuple[dict[str, Any], str]:
    data = read_mapping(path)
    if "polygons" in data:
        return describe_mask(read_yaml(path, Mask))
    if "kind" in data:
        return read_yaml(path, Measurement).describe()
    if "arm" in data:
        raise AmiError(f"{path} is a robot file, not a calibration. Check it with: ami doctor robot:={path}")
    rms = data.get("rms_px", data.get("final_reproj_error"))
    return describe_lens(load_lens(path), rms if isinstance(rms, float) and np.isfinite(rms) else None)


@contextmanager
def publishing(out: Path, overwrite: bool, kind: str) -> Iterator[Path]:
    """Claim --out before the work, so that none of it is wasted. Only a file of the same kind is ever replaced."""
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise AmiError(f"--out is {out}. Give a file name that ends in .yaml")
    if out.is_file() and out.stat().st_size and not _holds(out, kind):
        advice = ", and copy the values into your robot file" * (kind == "measurement")
        raise AmiError(f"{out} is not a {kind} file, and is never replaced by one. Choose another --out{advice}.")
    with publishing_file(out, overwrite, "Choose another --out, or add --overwrite.") as new:
        yield new


def _holds(path: Path, kind: str) -> bool:
    try:
        return any(key in read_mapping(path) for key in MARKS[kind])
    except AmiError:
        return False


def image_beside(out: Path, word: str, source: Path) -> Path:
    """Where a result's image goes. It replaces an earlier result's, unless that is the painted `source`."""
    path, copies = out.with_name(f"{out.stem}_{word}.png"), 1
    while path.exists() and (not out.exists() or path.samefile(source)):
        copies += 1
        path = out.with_name(f"{out.stem}_{word}_{copies}.png")
    return path


def new_capture_folder(kind: str, out: Path | None) -> Path:
    folder = (out.parent if out else Path()) / f"{kind}_{datetime.now():%Y%m%d_%H%M%S}"
    folder.mkdir()
    return folder.absolute()
