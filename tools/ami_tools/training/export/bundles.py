"""`ami export`: a checkpoint as a bundle, checked against torch before it is kept."""

from pathlib import Path
from typing import cast

import numpy as np
import onnx
import torch

from ami_core.common.errors import AmiError
from ami_core.common.outputs import publishing_folder
from ami_core.common.settings_files import write_yaml
from ami_core.policy.bundle import (
    CHECK,
    CONTRACT_KEY,
    ENCODER,
    FOR_CPU,
    MANIFEST,
    MODEL,
    Bundle,
    Contract,
    Manifest,
    Tensor,
    sha256,
)
from ami_core.policy.depth_model import FOLDER
from ami_core.policy.onnx_policy import OnnxPolicy, difference
from ami_core.policy.outcome import VALUES, JudgeCalibration
from ami_core.policy.providers import Arrays
from ami_core.policy.stages import STAGES
from ami_tools.training.checkpoint import EXAMPLES, Checkpoint, Run
from ami_tools.training.export.depth_model import copy_folded
from ami_tools.training.export.graph import ActionGraph, EncoderGraph, PolicyGraph
from ami_tools.training.export.tracing import trace
from ami_tools.training.models.action_prefix import draw_prefix
from ami_tools.training.models.scene_monitor import NoveltyScorer

TOLERANCE = 1e-4
OVERWRITE_ADVICE = "Choose another --out, or add --overwrite to replace the bundle in it."

Graphs = dict[str, onnx.ModelProto]
"""ONNX graphs by their file names."""


def export_bundle(checkpoint: Checkpoint, out: Path, overwrite: bool = False, snapshot: int | None = None) -> float:
    """Write the bundle, and return its largest difference from torch on real observations."""
    with publishing_folder(out, MANIFEST if overwrite else None, OVERWRITE_ADVICE) as scratch:
        judge, calibration = checkpoint.judge() if snapshot is None else (None, None)
        graph = PolicyGraph(checkpoint.policy(snapshot), checkpoint.monitors(), judge).eval()
        contract = contract_of(checkpoint.run, bool(graph.monitors), snapshot, calibration)
        feeds = example_feeds(checkpoint, contract)
        with torch.no_grad():
            expected = [graph(*map(torch.from_numpy, feed.values()))[0].numpy() for feed in feeds]
        if depth := checkpoint.depth:
            copy_folded(depth, scratch / FOLDER)
        exported = OnnxPolicy(write_bundle(graph, contract, feeds[0], scratch), "cpu")
        error = difference(np.array([exported.run(feed) for feed in feeds]), np.array(expected))
        if not error <= TOLERANCE:
            raise AmiError(
                f"the ONNX graph differs from torch by {error:.2g}, and {TOLERANCE:g} is allowed, so nothing was "
                "written. The policy amplifies rounding errors: train it for longer, or with prediction=v."
            )
    for name in FOR_CPU.values():  # Of an optimised bundle that this one has replaced.
        (out / name).unlink(missing_ok=True)
    return error


@torch.no_grad()
def write_bundle(graph: PolicyGraph, contract: Contract, feed: Arrays, folder: Path) -> Bundle:
    """Trace the policy into one ONNX graph, or two if it has a history of images, with `feed` as its stored check."""
    cameras, outputs = list(contract.spaces.cameras), [tensor.name for tensor in contract.outputs]
    inputs = list(map(torch.from_numpy, feed.values()))
    if cameras and contract.spaces.image_history > 1:
        encoder = EncoderGraph(graph.network, graph.monitors).eval()
        names = [f"features_{camera}" for camera in cameras]
        newest = {name: feed[name][:, -1:] for name in list(feed)[: len(cameras)]}
        features = {name: each.numpy() for name, each in zip(names, encoder(*inputs[: len(cameras)]), strict=False)}
        rest = {name: value for name, value in feed.items() if name not in newest}
        acting = 2 if graph.judge else 1
        graphs = {
            ENCODER: trace(encoder, newest, *names, *outputs[acting:]),
            MODEL: trace(ActionGraph(graph.network, graph.judge).eval(), features | rest, *outputs[:acting]),
        }
    else:
        graphs = {MODEL: trace(graph, feed, *outputs)}
    monitors = zip(cameras, graph.monitors, strict=False)
    references = {f"reference_{camera}": cast(NoveltyScorer, each).reference.numpy() for camera, each in monitors}
    expected = dict(zip(outputs, (tensor.numpy() for tensor in graph(*inputs)), strict=True))
    return save_bundle(graphs, contract, feed | expected | references, folder)


def save_bundle(
    graphs: Graphs, contract: Contract, arrays: Arrays, folder: Path, for_cpu: Graphs | None = None
) -> Bundle:
    """Write a bundle's files, chained by their hashes. `arrays` is its check, and `for_cpu` what a CPU is to run."""

    def save(graph: onnx.ModelProto, name: str) -> str:
        if name in (MODEL, FOR_CPU[MODEL]):
            onnx.helper.set_model_props(graph, {CONTRACT_KEY: contract.model_dump_json()})
        onnx.save(graph, folder / name)
        return sha256(folder / name)

    encoder_hash = save(graphs[ENCODER], ENCODER) if ENCODER in graphs else None
    for_cpu = for_cpu or {}
    rounded = any(node.op_type.endswith("QuantizeLinear") for form in for_cpu.values() for node in form.graph.node)
    contract = contract.model_copy(update={"encoder_sha256": encoder_hash, "rounded": rounded})
    cpu_hashes = {FOR_CPU[name]: save(graph, FOR_CPU[name]) for name, graph in for_cpu.items()}
    contract = contract.model_copy(update={"cpu_sha256": cpu_hashes})
    np.savez_compressed(folder / CHECK, **arrays)  # type: ignore[arg-type]
    manifest = Manifest(model_sha256=save(graphs[MODEL], MODEL), check_sha256=sha256(folder / CHECK), contract=contract)
    write_yaml(folder / MANIFEST, manifest)
    return Bundle(folder, manifest)


def graphs_of(bundle: Bundle) -> Graphs:
    """The graphs as they were exported, without the forms for a CPU."""
    names = (MODEL, ENCODER) if bundle.contract.encoder_sha256 else (MODEL,)
    return {name: onnx.load(bundle.folder / name) for name in names}


def contract_of(
    run: Run, monitored: bool, snapshot: int | None = None, judge: JudgeCalibration | None = None
) -> Contract:
    """The graph's inputs and outputs, with the run's spaces, provenance and settings."""
    spaces, steps = run.spaces, run.settings.model.prefix_steps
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

    def floats(**shapes: tuple[int, ...]) -> list[Tensor]:
        fields = [{"name": role, "role": role, "shape": (1, *shape)} for role, shape in shapes.items() if all(shape)]
        return [Tensor.model_validate(each | {"dtype": "float32"}) for each in fields]

    chunk = (spaces.horizon, spaces.action_size)
    judged = VALUES + STAGES * bool(judge.stage_seconds) if judge else 0
    return Contract(
        spaces=spaces,
        inputs=(*images, *floats(state=(spaces.state_size,), noise=chunk, prefix=(steps, spaces.action_size + 1))),
        outputs=tuple(floats(actions=chunk, judgement=(judged,), novelty=(len(images) * monitored, 2))),
        provenance=run.policy_provenance(snapshot),
        network={name: value for name, value in run.settings.model_dump(mode="json").items() if name != "pretrained"},
        judge=judge,
    )


def example_feeds(checkpoint: Checkpoint, contract: Contract) -> list[Arrays]:
    """Graph inputs from the observations that the checkpoint keeps, with seeded noise and prefixes."""
    examples = checkpoint.read(EXAMPLES)[0]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        examples["noise"] = torch.randn_like(examples["actions"])
        examples["prefix"] = draw_prefix(examples["actions"], checkpoint.run.settings.model.prefix_steps)[0]
    count = len(examples["noise"])
    return [{t.name: examples[t.name][i : i + 1].numpy() for t in contract.inputs} for i in range(count)]
