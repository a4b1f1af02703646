import pytest
import torch
from accelerate.state import AcceleratorState

from ami_core.policy.bundle import Bundle
from ami_tools.training import commands
from ami_tools.training.export import tracing
from ami_tools.training.loop.curves import LossCurves


@pytest.fixture(autouse=True)
def fresh_state():
    """Accelerate fixes its precision once a process, and these tests train many times in one."""
    torch.manual_seed(0)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


@pytest.fixture(autouse=True)
def every_export_suits_a_gpu(monkeypatch):
    """What a user would only be warned of fails a test, so each policy and depth model exported here is checked."""
    monkeypatch.setattr(tracing, "warn", pytest.fail)


@pytest.fixture
def no_plots(monkeypatch):
    """Plotting the loss takes longer than a short run's training. `trained`, fine-tuning and depth fits do plot."""
    monkeypatch.setattr(LossCurves, "draw", lambda _: None)


@pytest.fixture(scope="session")
def trained(demos, tmp_path_factory):
    """AMI at the debug preset. Tests only read it."""
    result = commands.train(demos, tmp_path_factory.mktemp("trained"), preset="debug")
    AcceleratorState._reset_state(reset_partial_state=True)
    return result


@pytest.fixture
def spaces(shipped):
    return Bundle.open(shipped).spaces


@pytest.fixture
def minimise():
    def run(loss, module, steps, rate=3e-3):
        optimiser = torch.optim.Adam(module.parameters(), rate)
        for _ in range(steps):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()

    return run
