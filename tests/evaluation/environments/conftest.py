import numpy as np
import pytest
import zarr

import ami
from ami_tools.evaluation.environments.pusht import PushT


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Train on a dataset for a few steps, with no map and no setting of the spaces."""

    def train(dataset):
        folder, few = tmp_path_factory.mktemp("trained"), {"warm_steps": 2, "branch_steps": 2, "batch_size": 2}
        ami.train(dataset, folder, preset="debug", method="dp", recipe="plain", settings=few)
        return folder

    return train


@pytest.fixture(scope="session")
def pushes(tmp_path_factory):
    """Two pushes towards the block, in the layout of Diffusion Policy's file."""
    task, rows = PushT(), []
    for seed in range(2):
        observation, info = task.env.reset(seed=seed)
        for _ in range(20):
            action = 0.7 * info["pos_agent"] + 0.3 * info["block_pose"][:2]
            rows.append((observation["pixels"], [*info["pos_agent"], *info["block_pose"]], action))
            observation, *_, info = task.env.step(action)
    group = zarr.open_group(path := tmp_path_factory.mktemp("pusht") / "replay.zarr", "w")
    for name, values in zip(("img", "state", "action"), zip(*rows, strict=True), strict=True):
        group[f"data/{name}"] = np.array(values, np.float32)
    group["meta/episode_ends"] = np.array([20, 40])
    return path


@pytest.fixture(scope="session")
def pusht_bundle(pushes, trained, tmp_path_factory):
    ami.record_demonstrations("pusht", folder := tmp_path_factory.mktemp("pusht_demos"), source=pushes)
    ami.export(trained(folder), bundle := tmp_path_factory.mktemp("pusht_bundle"))
    return bundle
