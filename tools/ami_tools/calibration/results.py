"""Calibration files: a measurement as the lines to put in a robot file, and a description of any of them."""

from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ami_core.errors import AmiError
from ami_core.files import Versioned, read_mapping, read_yaml
from ami_core.lens import Lens, load_lens
from ami_core.pictures import Mask, visible
from ami_core.yaml_text import to_yaml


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
        + (f"It sees {view:.0f}° from top to bottom." if np.isfinite(view) else "Its model ends inside the picture.")
        + ("" if rms is None else f" The fit missed its corners by {rms:.3f} px RMS.")
    )
    return lens.model_dump(mode="json") | {"rms_px": rms}, text


def describe_mask(mask: Mask) -> tuple[dict[str, Any], str]:
    share = 1 - float(visible(mask.polygons, 224, 224).mean())
    result = {"polygons": len(mask.polygons), "hidden_share": share}
    return result, f"A mask of {len(mask.polygons)} polygons. It hides {share:.0%} of the picture's centred square."


def describe_file(path: Path) -> tuple[dict[str, Any], str]:
    data = read_mapping(path)
    if "polygons" in data:
        return describe_mask(read_yaml(path, Mask))
    if "kind" in data:
        return read_yaml(path, Measurement).describe()
    rms = data.get("rms_px", data.get("final_reproj_error"))
    return describe_lens(load_lens(path), rms if isinstance(rms, float) and np.isfinite(rms) else None)


def require_new(out: Path | None, overwrite: bool) -> None:
    """Before the work, so that none of it is wasted."""
    if out is None:
        return
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise AmiError(f"--out is {out}. Give a file name that ends in .yaml")
    if out.exists() and not (overwrite and out.is_file()):
        raise AmiError(f"{out} exists. Choose another --out, or add --overwrite.")
    out.parent.mkdir(parents=True, exist_ok=True)


def new_capture_folder(kind: str, out: Path | None) -> Path:
    folder = (out.parent if out else Path()) / f"{kind}_{datetime.now():%Y%m%d_%H%M%S}"
    folder.mkdir()
    return folder.absolute()
