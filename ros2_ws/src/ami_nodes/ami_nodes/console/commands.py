"""Carries out the page's buttons, if the status allows them."""

from collections.abc import Callable
from typing import Any

from ami_core.common.errors import AmiError, UnknownName
from ami_core.control.executor import State
from ami_core.control.teleop.stop_first import Call, StopFirst
from ami_nodes.common.graph_state import GraphState
from ami_nodes.console.server import Press
from ami_nodes.console.status import Status
from ami_nodes.console.trial_session import TrialSession
from ami_nodes.console.wording import BUTTONS, for_operator

NEED_REST = ("home", "release", "zero")

Reply = Callable[[dict[str, Any]], None]
"""Takes `success` and `message`, or a `question` to which the page answers with the same press, confirmed."""


class Commands:
    def __init__(self, graph: GraphState, call: Call, session: TrialSession | None = None) -> None:
        self._graph, self._call, self._session = graph, call, session
        self._stop_first = StopFirst(call)

    def update(self, now: float) -> None:
        self._stop_first.update(now, self._graph.executor.state if self._graph.executor else None)

    def press(self, press: Press, status: Status, now: float, reply: Reply) -> None:
        command = press.command

        def on_answer(success: bool, message: str) -> None:
            if success and command in BUTTONS and not command.startswith("episode/"):
                message = ""  # The status shows what the executor does now.
            reply({"success": success, "message": for_operator(message)})

        self._stop_first.cancel()
        try:
            if self._session and command.startswith("trial/"):
                on_answer(True, self._session.act(command.removeprefix("trial/"), press.note))
            elif (action := status.actions.get(command)) is None:
                raise UnknownName("command", command, status.actions)
            elif action.refusal:
                raise AmiError(action.refusal)
            elif action.question and not press.confirmed:
                reply({"question": action.question})
            elif command in NEED_REST and not self._graph.executor_is(State.IDLE, moving=False):
                self._stop_first.request(command, now, on_answer)
            else:
                self._call(command, on_answer)
        except AmiError as error:
            on_answer(False, str(error))
