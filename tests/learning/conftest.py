import pytest
from accelerate.state import AcceleratorState


@pytest.fixture(autouse=True)
def fresh_accelerator():
    """Accelerate fixes its precision once a process, and these tests train many times in one."""
    yield
    AcceleratorState._reset_state(reset_partial_state=True)
