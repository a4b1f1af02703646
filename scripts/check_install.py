"""The last step of an installation: import the policy node, and reproduce a shipped bundle's stored output."""

import importlib
import sys
from pathlib import Path

BUNDLE = Path(__file__).resolve().parents[1] / "models" / "unplug_charger"


def main() -> None:
    try:
        import onnxruntime

        from ami_core.policy.bundle import Bundle
        from ami_core.policy.onnx_policy import OnnxPolicy

        importlib.import_module("ami_nodes.policy")
        OnnxPolicy(Bundle.open(BUNDLE), "cpu")
    except Exception as error:  # A library that does not suit its NumPy may raise anything on import.
        sys.exit(
            f"The installation cannot run a policy: {error}\n"
            "If ONNX Runtime is the cause, name another one, as in: ONNXRUNTIME=onnxruntime-gpu make ros"
        )
    print(f"ONNX Runtime {onnxruntime.__version__} reproduces the stored output of {BUNDLE.name} on the CPU.")


if __name__ == "__main__":
    main()
