"""An older bundle with a judge whose answers follow from the gripper's width, so that tests can foresee them."""

import numpy as np
import pytest

from ami_core.policy.bundle import CHECK, MODEL, Bundle, Tensor
from ami_core.policy.outcome import VALUES, JudgeCalibration


def with_judge(older, folder, done_below=-1.0, risk=0.0, longest_stall=0.0, ends_holding=True):
    """Its progress stays at a half. It is done once the fingers are narrower than `done_below`."""
    onnx = pytest.importorskip("onnx")
    from ami_tools.training.export.bundles import save_bundle

    bundle, graph = Bundle.open(older), onnx.load(older / MODEL)
    weights = np.zeros((bundle.spaces.state_size, VALUES), np.float32)
    weights[-1, 1] = -1000
    offsets = np.array([0.5, 0.5 + 1000 * done_below, risk, 0], np.float32)
    graph.graph.initializer.extend(map(onnx.numpy_helper.from_array, (weights, offsets), ("weights", "offsets")))
    graph.graph.node.append(onnx.helper.make_node("Gemm", ["state", "weights", "offsets"], ["judgement"]))
    graph.graph.output.append(onnx.helper.make_tensor_value_info("judgement", onnx.TensorProto.FLOAT, (1, VALUES)))
    output = Tensor(name="judgement", role="judgement", dtype="float32", shape=(1, VALUES))
    judge = JudgeCalibration(episodes=10, longest_stall=longest_stall, ends_holding=ends_holding)
    contract = bundle.contract.model_copy(update={"outputs": (*bundle.contract.outputs, output), "judge": judge})
    folder.mkdir()
    save_bundle({MODEL: graph}, contract, dict(np.load(older / CHECK)) | {"judgement": offsets[None]}, folder)
    return folder
