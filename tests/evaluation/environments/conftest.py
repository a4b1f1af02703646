import pytest

from support import FEW_STEPS


@pytest.fixture
def trained(ami, tmp_path):
    """Train on a dataset for a few steps, with no map and no setting of the spaces, and export."""

    def train(dataset):
        quick = ["--preset=debug", "--method=dp", "--recipe=plain", *FEW_STEPS, "--json"]
        ami("train", dataset, "--out", tmp_path / "run", *quick).json()
        ami("export", tmp_path / "run", "--out", tmp_path / "bundle", "--json").json()
        return tmp_path / "bundle"

    return train
