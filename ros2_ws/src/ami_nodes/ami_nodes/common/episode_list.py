"""The list of this run's episodes, on `ami/episodes`. The operator page adds it to the recordings that it finds."""

import json
from collections import deque
from typing import Any

from rclpy.node import Node
from std_msgs.msg import String

from ami_core.common import topics
from ami_nodes.common.node import LATCHED

SHOWN = 100


class EpisodeList:
    """Each row has a `name` and an `outcome`, and may have `seconds` and `dropped`."""

    def __init__(self, node: Node) -> None:
        self._source, self._rows = node.get_name(), deque[dict[str, Any]](maxlen=SHOWN)
        self._publisher = node.create_publisher(String, topics.EPISODES, LATCHED)

    def add(self, row: dict[str, Any]) -> None:
        self._rows.append(row)
        self._publisher.publish(String(data=json.dumps({self._source: list(self._rows)})))
