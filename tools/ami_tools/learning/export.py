"""`ami export`: a checkpoint as one ONNX graph in a bundle, checked against torch before it is kept."""

import logging
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from ami_core.bundle import CHECK, CONTRACT_KEY, MANIFEST, MODEL, Bundle, Contract, Manifest, Tensor, sha256
from ami_core.errors import AmiError
from ami_core.files import validate, write_yaml
from ami_core.inference import Network, difference
from ami_tools.learning.checkpoint import EXAMPLES, Checkpoint, Run
from ami_tools.learning.network import PolicyNetwork
from ami_tools.settings import Settings

TOLERANCE = 1e-4
OPSET, IR_VERSION = 18, 10
"""The newest that ONNX Runtime 1.19 and TensorRT 10 load."""


def export(checkpoint: Checkpoint, out: Path, overwrite: bool = False) -> float:
    """Write the bundle, and return its largest difference from torch on real observations."""
    if out.exists() and not (out.is_dir() and (overwrite or not any(out.iterdir()))):
        raise AmiError(f"{out} exists. Choose another --out, or add --overwrite to replace the bundle in it.")
    network, contract = checkpoint.policy(), _contract(checkpoint.run)
    feeds = _example_feeds(checkpoint, contract)
    with torch.no_grad():
        expected = [network(*map(torch.from_numpy, feed.values())).numpy() for feed in feeds]

    out.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=out.absolute().parent) as name:
        scratch = Path(name)
        onnx.save(_trace(network, contract, feeds[0]), scratch / MODEL)
        np.savez(scratch / CHECK, actions=expected[0], **feeds[0])  # type: ignore[arg-type]
        manifest = Manifest(
            model_sha256=sha256(scratch / MODEL), check_sha256=sha256(scratch / CHECK), contract=contract
        )
        write_yaml(scratch / MANIFEST, manifest)
        exported = Network(Bundle.open(scratch), "cpu")
        error = difference(np.array([exported.run(feed) for feed in feeds]), np.array(expected))
        if not error <= TOLERANCE:
            raise AmiError(
                f"the ONNX graph differs from torch by {error:.2g}, and {TOLERANCE:g} is allowed, so nothing was "
                "written. The policy amplifies rounding errors: train it for longer, or with prediction=v."
            )
        out.mkdir(exist_ok=True)
        for file in (MODEL, CHECK, MANIFEST):
            (scratch / file).replace(out / file)
    return error


def eager_twin(bundle: Bundle) -> PolicyNetwork:
    """The bundle's policy in torch again. The graph keeps every weight under its torch name."""
    settings = validate(Settings, bundle.contract.network, str(bundle.folder / MANIFEST))
    network = PolicyNetwork(settings, bundle.spaces, settings.mixes)
    stored = {tensor.name: tensor for tensor in onnx.load(bundle.folder / MODEL).graph.initializer}
    used = network.state_dict().keys() & stored.keys()
    weights = {name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in used}
    network.load_state_dict(weights, strict=False)  # The graph lacks the buffers that only training reads.
    return network.eval()


def _contract(run: Run) -> Contract:
    spaces = run.spaces
    images = [
        Tensor(
            name=f"image_{camera}",
            role="image",
            camera=camera,
            dtype="uint8",
            shape=(1, spaces.image_history, view.lens.height, view.lens.width, 3),
        )
        for camera, view in spaces.cameras.items()
    ]
    chunk = (1, spaces.horizon, spaces.action_size)
    state = Tensor(name="state", role="state", dtype="float32", shape=(1, spaces.state_size))
    return Contract(
        spaces=spaces,
        inputs=(*images, state, Tensor(name="noise", role="noise", dtype="float32", shape=chunk)),
        outputs=(Tensor(name="actions", role="actions", dtype="float32", shape=chunk),),
        provenance=run.provenance,
        network=run.settings.model_dump(mode="json", exclude={"pretrained"}),
    )


def _example_feeds(checkpoint: Checkpoint, contract: Contract) -> list[dict[str, np.ndarray]]:
    examples = {name: tensor.numpy() for name, tensor in checkpoint.read(EXAMPLES)[0].items()}
    examples["noise"] = np.random.default_rng(0).standard_normal(examples["actions"].shape, np.float32)
    count = len(examples["noise"])
    return [{tensor.name: examples[tensor.name][i : i + 1] for tensor in contract.inputs} for i in range(count)]


def _trace(network: PolicyNetwork, contract: Contract, feed: dict[str, np.ndarray]) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch's notes on its own internals.
        program = torch.onnx.export(
            network,
            tuple(map(torch.from_numpy, feed.values())),
            input_names=list(feed),
            output_names=[tensor.name for tensor in contract.outputs],
            opset_version=OPSET,
            external_data=False,
            optimize=False,  # ONNX Runtime folds the constants itself, and `eager_twin` needs the names.
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # These notes hold stack traces, with the paths of the machine that exported.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        del part.metadata_props[:]
    model.ir_version = IR_VERSION
    onnx.helper.set_model_props(model, {CONTRACT_KEY: contract.model_dump_json()})
    return model
