"""For `ami bench recording`: records one episode and saves it, then perhaps kills the recorder in a second."""

import os
import signal
from typing import Any

from ami_nodes.common.node import AmiNode, run
from ami_nodes.common.service_clients import ServiceClients
from ami_nodes.common.states import Level

PATIENCE = 60.0


class RecordingProbe(AmiNode):
    def __init__(self) -> None:
        super().__init__("recording")
        self._seconds = float(self.parameter("seconds", "The length of the saved episode."))
        self._kill_after = float(self.parameter("kill_after", "Seconds into the second episode, or 0 for none."))
        self._verbs, self._graph = ServiceClients(self), self.follow_states()
        self._figures: dict[str, Any] = {}

    def work(self) -> None:
        self.spin_for(PATIENCE, until=self._recorder_is_ready)
        self._verbs.require("episode/start")
        began = self.now()
        self.spin_for(self._seconds)
        self._figures["seconds"] = self.now() - began
        self._verbs.require("episode/save")
        if self._kill_after and not self.finished:
            self.spin_for(PATIENCE, until=self._recorder_is_ready)
            self._verbs.require("episode/start")
            self._figures["began"] = self.now()
            self.spin_for(self._kill_after)
            assert self.arguments.report is not None
            os.kill(int((self.arguments.report / "scribe.pid").read_text()), signal.SIGKILL)
            self._figures["killed"] = self.now()
        self.finished = True

    def metrics(self) -> dict[str, Any]:
        return self._figures

    def _recorder_is_ready(self) -> bool:
        recorder = self._graph.demonstration_recorder
        return recorder is not None and recorder.level is Level.OK and not recorder.obstacle


if __name__ == "__main__":
    run(RecordingProbe)
