import cv2
import imagecodecs.numcodecs
import numpy as np
import pytest
import zarr

from ami_tools.data.formats import open_datasets

imagecodecs.numcodecs.register_codecs(verbose=False)


@pytest.fixture
def write_zarr(tmp_path):
    """Writes a replay buffer with the real zarr 2, and images as UMI does."""

    def write(ends, name="dataset.zarr.zip", codec=None, **arrays):
        store = (
            zarr.ZipStore(tmp_path / name, mode="w") if name.endswith(".zip") else zarr.DirectoryStore(tmp_path / name)
        )
        root = zarr.group(store)
        root.array("meta/episode_ends", np.array(ends))
        for key, rows in arrays.items():
            jpeg_xl = codec or imagecodecs.numcodecs.Jpegxl(level=99, lossless=False, effort=1)
            options = {"chunks": (1, *rows.shape[1:]), "compressor": jpeg_xl} if key.endswith("_rgb") else {}
            root.array(f"data/{key}", rows, **options)
        store.close()
        return tmp_path / name

    return write


@pytest.fixture
def umi_arrays():
    """Eight valid episodes of 40 rows."""
    rng, step = np.random.default_rng(0), np.tile(np.arange(40), 8)[:, None]
    return {
        "camera0_rgb": np.array([cv2.resize(rng.integers(20, 250, (4, 4, 3), np.uint8), (32, 32)) for _ in step]),
        "robot0_eef_pos": (step * np.array([0.004, 0, -0.002])).astype(np.float32),
        "robot0_eef_rot_axis_angle": (np.array([3.0, 0, 0]) + 0.001 * step).astype(np.float32),
        "robot0_gripper_width": np.full((320, 1), 0.08, np.float32),
    }


@pytest.fixture
def read():
    """The episodes that open."""
    return lambda path, map_file=None: [e for each in open_datasets([path], map_file) for e in each.episodes([])]


@pytest.fixture
def check(ami):
    """By kind, what `ami data check` says."""

    def run(path, map_file=None):
        said = {}
        for problem in ami("data", "check", path, *["--map", map_file] * bool(map_file), "--json").json()["problems"]:
            said[problem["kind"]] = said.get(problem["kind"], "") + problem["detail"] + "\n"
        return said

    return run
