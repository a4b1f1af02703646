"""Detects a second publisher of arm commands or of chunks."""

from ami_core.common import topics
from ami_nodes.common.node import AmiNode


def rivals(node: AmiNode) -> str | None:
    """A message that names the nodes which share a topic that only one may publish, or None."""
    for topic, what in (
        (node.robot.arm.trajectory_topic, "only one executor may command the arm"),
        (topics.CHUNK, "the executor follows only one source of chunks"),
        (topics.OPERATOR_CHUNK, "the executor follows only one operator"),
    ):
        if node.count_publishers(topic) > 1:
            ends = node.get_publishers_info_by_topic(topic)
            names = sorted(f"{end.node_namespace.rstrip('/')}/{end.node_name}" for end in ends)
            return (
                f"{' and '.join(names)} publish on {node.resolve_topic_name(topic)}, and {what}. End the other node or "
                "launch. One that was killed stays listed for up to 20 s."
            )
    return None
