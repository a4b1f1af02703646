"""Runs a bundle with ONNX Runtime, after checking that the provider reproduces the bundle's stored output."""

import time
from collections import deque
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from pydantic import ValidationError

from ami_core.common.errors import AmiError
from ami_core.policy.bundle import (
    CHECK,
    CONTRACT_KEY,
    CPU_ACTIONS,
    ENCODER,
    MANIFEST,
    MODEL,
    Bundle,
    Contract,
    load_arrays,
)
from ami_core.policy.interface import ActionChunk, Observation, PolicySpec
from ami_core.policy.outcome import Judgement
from ami_core.policy.providers import Arrays, Session, require_check

CHECK_TOLERANCE = {"cpu": 2e-4, "cuda": 2e-3, "tensorrt": 5e-3}
"""In metres, and in entries of a rotation matrix. CUDA rounds to TF32 and TensorRT to fp16."""
ROUNDED_TOLERANCE = dict.fromkeys(CHECK_TOLERANCE, 5e-3)
KEPT_FRAMES = 32


class OnnxPolicy:
    """The `Policy` in a bundle. `provider` is auto, tensorrt, cuda or cpu, and 0 `threads` chooses by the cores."""

    def __init__(self, bundle: Bundle, provider: str = "auto", threads: int = 0, checked: bool = True) -> None:
        self.bundle, contract = bundle, bundle.contract
        self._session = self._open(MODEL, bundle.manifest.file_sha256, provider, threads)
        self.provider = self._session.provider
        self._require_unedited()
        encoder = contract.encoder_sha256
        self._encoder = self._open(ENCODER, encoder, self.provider, threads) if encoder else None
        self.placements = [session.placement for session in (self._encoder, self._session) if session]
        self._encoded: deque[tuple[list[bytes], Arrays]] = deque(maxlen=KEPT_FRAMES)
        self.noise_shape, self.prefix_shape = contract.shape("noise") or (), contract.shape("prefix")
        rig = contract.provenance.rig
        self.spec = PolicySpec.model_construct(
            **dict(contract.spaces),
            prefix_steps=self.prefix_shape[0] if self.prefix_shape else 0,
            start_width=contract.provenance.start_width,
            measured_widths=bool(rig and rig.measured_widths),
            judge=contract.judge,
        )
        self.reset(0)
        if checked:
            self._require_check_pair()

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def infer(self, observation: Observation) -> ActionChunk:
        chunk = self.predict(observation.images, self.spec.state(observation.state), prefix=observation.prefix)
        if self.spec.raw:
            return replace(chunk, actions=chunk.actions + self.spec.raw.origin(observation.state["state"]))
        return chunk

    def predict(
        self,
        images: Mapping[str, np.ndarray],
        state: np.ndarray,
        noise: np.ndarray | None = None,
        prefix: np.ndarray | None = None,
    ) -> ActionChunk:
        """Run the graph on a state vector (S,), as training samples and roll-outs store it.

        Without `noise`, the next is drawn from the seed. Raw actions are left as offsets from `relative_to`.
        """
        if noise is None:
            noise = self._rng.standard_normal(self.noise_shape, np.float32)
        inputs, feed = {"state": state, "noise": noise} | ({} if prefix is None else {"prefix": prefix}), {}
        for tensor in self.bundle.contract.inputs:
            value = images[tensor.camera] if tensor.camera else inputs.get(tensor.role)
            feed[tensor.name] = np.asarray(np.zeros(tensor.shape[1:]) if value is None else value, tensor.dtype)[None]
        began = time.perf_counter()
        outputs = self.outputs(feed)
        novelty = outputs["novelty"][0] if "novelty" in outputs else None
        judgement = Judgement.of(outputs["judgement"][0].tolist()) if "judgement" in outputs else None
        return ActionChunk(outputs["actions"][0], novelty, inputs, time.perf_counter() - began, judgement)

    def run(self, feed: Arrays) -> np.ndarray:
        """Actions (1, horizon, A) for the graph's own input tensors, by name and with the batch axis."""
        return self.outputs(feed)["actions"]

    def outputs(self, feed: Arrays) -> Arrays:
        if self._encoder is None:
            return self._session.run(feed)
        slots = [self._encode(self._encoder, feed, slot) for slot in range(self.bundle.spaces.image_history)]
        features = {
            name: np.concatenate([slot[name] for slot in slots], axis=1) for name in slots[0] if name != "novelty"
        }
        return slots[-1] | self._session.run(feed | features)

    def check_input(self) -> Arrays:
        stored = self.bundle.check_pair()
        return {tensor.name: stored[tensor.name] for tensor in self.bundle.contract.inputs}

    def _open(self, graph: str, graph_hash: str, provider: str, threads: int) -> Session:
        return Session(self.bundle.folder / graph, graph_hash, provider, threads, self.bundle.cpu_form(graph))

    def _encode(self, encoder: Session, feed: Arrays, slot: int) -> Arrays:
        """The encoder's outputs for one slot of the image history, cached by the frames' pixels."""
        frames = {name: feed[name][:, slot : slot + 1] for name in encoder.inputs}
        key = [frame.tobytes() for frame in frames.values()]
        for known, outputs in reversed(self._encoded):
            if known == key:
                return outputs
        self._encoded.append((key, encoder.run(frames)))
        return self._encoded[-1][1]

    def _require_unedited(self) -> None:
        try:
            exported = Contract.model_validate_json(self._session.metadata[CONTRACT_KEY])
        except (KeyError, ValidationError):
            raise AmiError(f"{self._session.model} was not written by 'ami export'. Export again.") from None
        if self._session.model.name != MODEL:  # The CPU's own graph cannot hold its own hash.
            exported = exported.model_copy(update={"cpu_sha256": self.bundle.contract.cpu_sha256})
        if exported != self.bundle.contract:
            key = _first_difference(exported.model_dump(), self.bundle.contract.model_dump(), "contract")
            raise AmiError(
                f"{self.bundle.folder / MANIFEST} is altered: {key} is not what the policy was trained "
                "with. Restore the file, or train and export again."
            )

    def _require_check_pair(self) -> None:
        contract, feed = self.bundle.contract, self.check_input()
        answer = CPU_ACTIONS if contract.rounded and contract.cpu_sha256 and self.provider == "cpu" else "actions"
        expected = load_arrays(self.bundle.folder / CHECK, [answer])[answer]
        in_int8 = contract.rounded and (self.provider == "cpu" or not contract.cpu_sha256)
        tolerance = ROUNDED_TOLERANCE if in_int8 else CHECK_TOLERANCE
        require_check(self.bundle.folder, self.provider, lambda: difference(self.run(feed), expected), tolerance)


def difference(actions: np.ndarray, expected: np.ndarray) -> float:
    """The largest error, divided by the largest expected value if that is over 1, since units may be pixels."""
    return float(np.abs(actions - expected).max() / max(1, np.abs(expected).max()))


def _first_difference(a: object, b: object, path: str) -> str:
    """The dotted path to the first place where two unequal values differ."""
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        key = next(key for key in a if a[key] != b[key])
        return _first_difference(a[key], b[key], f"{path}.{key}")
    return path
