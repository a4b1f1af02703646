"""Which provider ONNX Runtime ran each of a graph's nodes on, read from its profile of the first runs."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_COPIES = ("MemcpyFromHost", "MemcpyToHost")
"""The nodes that ONNX Runtime adds between two providers."""


@dataclass(frozen=True)
class NodePlacement:
    graph: str
    """The file's name."""
    provider: str
    nodes: dict[str, int]
    """How many each provider ran, after ONNX Runtime's fusions. A whole TensorRT engine is one node."""
    captured: bool
    """Whether the last run was the replay of a CUDA graph."""
    passed_over: dict[str, str]
    """Why each provider that `auto` tried first is not in use."""

    @classmethod
    def from_profile(cls, profile: Path, graph: str, provider: str, passed_over: dict[str, str]) -> "NodePlacement":
        """Read a profile's JSON file. The replay of a CUDA graph launches no node, so it shows as an empty run."""
        events = json.loads(profile.read_bytes())
        last_run = max(event["ts"] for event in events if event["name"] == "model_run")
        launches = [event for event in events if event["cat"] == "Node" and "provider" in event["args"]]
        ran = {e["args"]["node_index"]: e["args"]["provider"] for e in launches if e["args"]["op_name"] not in _COPIES}
        nodes = Counter(name.removesuffix("ExecutionProvider").lower() for name in ran.values())
        return cls(graph, provider, dict(nodes), all(event["ts"] < last_run for event in launches), passed_over)

    def __str__(self) -> str:
        counts = ", ".join(
            f"{count} {'engine' if name == 'tensorrt' else 'node'}{'s' * (count != 1)} on {name}"
            for name, count in self.nodes.items()
        )
        return f"{self.graph}: {counts}, {'replayed as a CUDA graph' if self.captured else 'no CUDA graph'}"

    def fallbacks(self) -> list[str]:
        """Each way in which this is slower than the installed ONNX Runtime could be, with its fix."""
        found = [f"{self.graph} runs on {self.provider}, because {cause}" for cause in self.passed_over.values()]
        if self.provider != "cpu" and not (self.captured and self.nodes.keys() == {self.provider}):
            found.append(
                f"{self.graph} does not run whole on {self.provider} as one CUDA graph, which is slower. "
                "If an earlier release of ami exported it, export it again."
            )
        return found

    def log(self, logger: Any) -> None:
        """Write the placement to a ROS node's logger, with a warning for each fallback."""
        logger.info(str(self))
        for fallback in self.fallbacks():
            logger.warning(fallback)
