"""`ami export`: a checkpoint as one ONNX graph in a bundle, checked against torch before it is kept."""

from pathlib import Path

import numpy as np
import onnx
import torch

from ami_core.bundle import CHECK, CONTRACT_KEY, MANIFEST, MODEL, Bundle, Contract, Manifest, Tensor, sha256
from ami_core.depth.model import FOLDER
from ami_core.errors import AmiError
from ami_core.files import validate, write_yaml
from ami_core.inference import Network, difference
from ami_tools.learning.checkpoint import EXAMPLES, Checkpoint, Run
from ami_tools.learning.network import PolicyNetwork
from ami_tools.learning.tracing import require_free, staged, trace
from ami_tools.settings import Settings

TOLERANCE = 1e-4


def export(checkpoint: Checkpoint, out: Path, overwrite: bool = False, snapshot: int | None = None) -> float:
    """Write the bundle, and return its largest difference from torch on real observations."""
    require_free(out, overwrite)
    network, contract = checkpoint.policy(snapshot), _contract(checkpoint.run, snapshot)
    feeds = _example_feeds(checkpoint, contract)
    with torch.no_grad():
        expected = [network(*map(torch.from_numpy, feed.values())).numpy() for feed in feeds]

    with staged(out, MANIFEST) as scratch:
        model = trace(network, feeds[0], "actions")
        onnx.helper.set_model_props(model, {CONTRACT_KEY: contract.model_dump_json()})
        onnx.save(model, scratch / MODEL)
        if depth := checkpoint.depth:
            depth.copy_to(scratch / FOLDER)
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


def _contract(run: Run, snapshot: int | None) -> Contract:
    spaces = run.spaces
    tuned = run.settings.tune_steps if run.parent and snapshot is None else snapshot
    images = [
        Tensor(
            name=f"image_{camera}",
            role="image",
            camera=camera,
            dtype="uint8",
            shape=(1, spaces.image_history, view.lens.height, view.lens.width, spaces.channels(camera)),
        )
        for camera, view in spaces.cameras.items()
    ]
    chunk = (1, spaces.horizon, spaces.action_size)
    state = Tensor(name="state", role="state", dtype="float32", shape=(1, spaces.state_size))
    return Contract(
        spaces=spaces,
        inputs=(*images, state, Tensor(name="noise", role="noise", dtype="float32", shape=chunk)),
        outputs=(Tensor(name="actions", role="actions", dtype="float32", shape=chunk),),
        provenance=run.provenance.model_copy(update={"tuned_steps": tuned}),
        network=run.settings.model_dump(mode="json", exclude={"pretrained"}),
    )


def _example_feeds(checkpoint: Checkpoint, contract: Contract) -> list[dict[str, np.ndarray]]:
    examples = {name: tensor.numpy() for name, tensor in checkpoint.read(EXAMPLES)[0].items()}
    examples["noise"] = np.random.default_rng(0).standard_normal(examples["actions"].shape, np.float32)
    count = len(examples["noise"])
    return [{tensor.name: examples[tensor.name][i : i + 1] for tensor in contract.inputs} for i in range(count)]
