"""Runs a bundle's graph, after proving on its stored example that this provider computes it right."""

from dataclasses import dataclass

import numpy as np
from pydantic import ValidationError

from ami_core.bundle import CONTRACT_KEY, MANIFEST, MODEL, Bundle, Contract
from ami_core.errors import AmiError
from ami_core.providers import open_session, require_check

CHECK_TOLERANCE = {"cpu": 2e-4, "cuda": 2e-3, "tensorrt": 5e-3}
"""In metres, and in entries of a rotation matrix. CUDA rounds to TF32 and TensorRT to fp16."""


@dataclass(frozen=True)
class Observation:
    pictures: dict[str, np.ndarray]
    """Per camera, (image_history, H, W, 3), oldest first. Depth is a fourth channel."""
    state: np.ndarray


class Network:
    def __init__(self, bundle: Bundle, provider: str = "auto", threads: int = 0) -> None:
        self.bundle = bundle
        self._session, self.provider = open_session(
            bundle.folder / MODEL, bundle.manifest.model_sha256, provider, threads
        )
        self._require_unedited()
        contract = bundle.contract
        self._output = next(tensor.name for tensor in contract.outputs if tensor.role == "actions")
        self.noise_shape = next(tensor.shape[1:] for tensor in contract.inputs if tensor.role == "noise")
        self._require_check_pair()

    def predict(self, observation: Observation, noise: np.ndarray) -> np.ndarray:
        """Actions (horizon, A). The same observation and noise always give the same ones."""
        by_role = {"state": observation.state, "noise": noise}
        feed = {}
        for tensor in self.bundle.contract.inputs:
            value = observation.pictures[tensor.camera] if tensor.camera else by_role[tensor.role]
            feed[tensor.name] = np.asarray(value, tensor.dtype)[None]
        return self.run(feed)[0]

    def run(self, feed: dict[str, np.ndarray]) -> np.ndarray:
        return self._session.run([self._output], feed)[0]

    def check_input(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in self.bundle.check_pair().items() if name != self._output}

    def _require_unedited(self) -> None:
        try:
            exported = Contract.model_validate_json(self._session.get_modelmeta().custom_metadata_map[CONTRACT_KEY])
        except (KeyError, ValidationError):
            raise AmiError(f"{self.bundle.folder / MODEL} was not written by 'ami export'. Export again.") from None
        if exported != self.bundle.contract:
            key = _first_difference(exported.model_dump(), self.bundle.contract.model_dump(), "contract")
            raise AmiError(
                f"{self.bundle.folder / MANIFEST} is altered: {key} is not what the policy was trained "
                "with. Restore the file, or train and export again."
            )

    def _require_check_pair(self) -> None:
        feed = self.bundle.check_pair()
        expected = feed.pop(self._output)
        require_check(self.bundle.folder, self.provider, lambda: difference(self.run(feed), expected), CHECK_TOLERANCE)


def difference(actions: np.ndarray, expected: np.ndarray) -> float:
    """The largest, as a share of the largest value where that is over 1: a dataset's units may be pixels."""
    return float(np.abs(actions - expected).max() / max(1, np.abs(expected).max()))


def _first_difference(a: object, b: object, path: str) -> str:
    """The dotted path to the first place where two unequal values differ."""
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        key = next(key for key in a if a[key] != b[key])
        return _first_difference(a[key], b[key], f"{path}.{key}")
    return path
