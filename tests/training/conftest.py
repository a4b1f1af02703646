import pytest
from accelerate.state import AcceleratorState

from ami_tools.training.export import tracing


@pytest.fixture(autouse=True)
def fresh_accelerator():
    """Accelerate fixes its precision once a process, and these tests train many times in one."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(autouse=True)
def every_export_suits_a_gpu(monkeypatch):
    """What a user would only be warned of fails a test, so each policy and depth model exported here is checked."""
    monkeypatch.setattr(tracing, "warn", pytest.fail)
