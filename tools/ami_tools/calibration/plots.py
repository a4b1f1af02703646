"""The plot of a lens calibration."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ami_tools.calibration.fisheye import Fit
from ami_tools.common.plots import save


def plot_fisheye(fit: Fit, path: Path) -> None:
    """The board's corners across the image, and their reprojection errors in pixels."""
    figure = Figure((12, 4.6), layout="constrained")
    coverage, residuals = figure.subplots(1, 2, width_ratios=(3, 2))
    lens, pixels = fit.lens, np.concatenate([view.pixels for view in fit.sightings])
    errors = np.linalg.norm(np.concatenate(fit.errors), axis=1)
    x, y = np.meshgrid(np.linspace(0, lens.width, 120), np.linspace(0, lens.height, 90))
    angles = np.degrees(np.arccos(lens.unproject(np.stack([x, y], axis=-1))[..., 2]))
    coverage.clabel(coverage.contour(x, y, angles, levels=[30, 60, 90], colors="grey", linewidths=0.6), fmt="%d°")
    figure.colorbar(coverage.scatter(*pixels.T, c=errors, s=5, vmin=0), label="error (px)")
    title = f"Corners of {len(fit.sightings)} views"
    coverage.set(xlim=(0, lens.width), ylim=(lens.height, 0), aspect="equal", title=title)
    residuals.scatter(np.degrees(np.arccos(lens.unproject(pixels)[:, 2])), errors, s=4)
    residuals.set(xlabel="degrees from the axis", ylabel="error (px)", title=f"{fit.rms:.3f} px RMS")
    save(figure, path)
