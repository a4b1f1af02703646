"""What happened in a roll-out, from its recorded /diagnostics: the executor's states, the warnings and the stop."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ami_core.common import stamps
from ami_core.control.executor import STARTED, Executor, State

Level = Literal["info", "warning", "error"]
CONFINED = "kept inside the workspace"
REPEAT_SECONDS = 1.0
"""An event that recurs within this time is listed once."""
OVERLAP_SECONDS = 0.2
"""A start this near a file's end belongs to the next roll-out."""
_STARTED = [state.value for state in STARTED]
_ROUTINE = (Executor.JUST_STARTED, Executor.FOLLOWING, Executor.LET_GO)


class Event(NamedTuple):
    time: float
    level: Level
    text: str


class Status(NamedTuple):
    """One node's diagnostic_msgs/DiagnosticStatus."""

    time: float
    namespace: str
    node: str
    level: int
    message: str
    values: dict[str, str]


class Diagnostics:
    def __init__(self, messages: list[tuple[float, Any]], file_name: str) -> None:
        """Two arms share the topic. The roll-out's own namespace is that of the recorder which names `file_name`."""
        statuses = [
            Status(
                stamps.seconds(message.header.stamp) or received,
                status.name.rpartition("/")[0],
                status.name.rpartition("/")[2],
                status.level,
                status.message,
                {pair.key: pair.value for pair in status.values},
            )
            for received, message in messages
            for status in message.status
        ]
        own = {status.namespace for status in statuses if status.values.get("path", "").endswith(file_name)}
        self._statuses = [status for status in statuses if not own or status.namespace in own]
        self._executor = [status for status in self._statuses if status.node == "executor" and "state" in status.values]

    def interventions(self) -> list[tuple[float, str]]:
        """The time and status text of each event in which the executor did not simply follow the policy."""
        found, last = [], ""
        for status, is_confined in self._executor_reports():
            text = CONFINED if is_confined else status.message
            if text != last and status.values["state"] != State.IDLE.value and text not in _ROUTINE[:2]:
                found.append((status.time, text))
            last = text
        return found

    def events(self) -> list[Event]:
        """In order: each change of the executor's state, and each new warning or error of any node."""
        found, seen_at = [], dict[str, float]()
        for event in sorted([*self._executor_events(), *self._warnings()], key=lambda event: event.time):
            if event.level == "info" or event.time > seen_at.get(_gist(event.text), -1e9) + REPEAT_SECONDS:
                found.append(event)
            seen_at[_gist(event.text)] = event.time
        return found

    def run(self) -> tuple[float | None, Event | None]:
        """When the policy was started, and when and why it was stopped. Either may lie outside the file."""
        started: float | None = None
        stop: Event | None = None
        before = ""
        for status in self._executor:
            state = status.values["state"]
            if state in _STARTED:
                if before not in _STARTED and (not stop or status.time < self._executor[-1].time - OVERLAP_SECONDS):
                    started, stop = status.time, None
            elif before in _STARTED:
                stop = Event(status.time, "error" if state == State.FAULTED.value else "info", status.message)
            elif stop and stop.level == "error" and state == before == State.FAULTED.value:
                stop = stop._replace(text=status.message)  # A driver may give its reason a moment after it stops.
            before = state
        return started, stop

    def _executor_reports(self) -> Iterator[tuple[Status, bool]]:
        """Each status, and whether a chunk was moved into the workspace since the one before."""
        for before, status in zip(self._executor[:1] + self._executor, self._executor, strict=False):
            yield status, before.values.get("confined") != status.values.get("confined")

    def _executor_events(self) -> Iterator[Event]:
        last = ""
        for status, is_confined in self._executor_reports():
            state = status.values["state"]
            steered = ", steered by the operator" * (status.values.get("operator") == "True")
            text = f"executor, {state}{steered}: {status.message}"
            if _gist(text) != last:
                is_hindered = state in _STARTED and status.message not in _ROUTINE
                yield Event(status.time, _level(max(status.level, is_hindered)), text)
            if is_confined:
                yield Event(status.time, "warning", f"executor: a chunk was {CONFINED}")
            last = _gist(text)

    def _warnings(self) -> Iterator[Event]:
        last: dict[str, str] = {}
        for status in self._statuses:
            gist = _gist(status.message) if status.level else ""
            if status.node != "executor" and gist and gist != last.get(status.node):
                yield Event(status.time, _level(status.level), f"{status.node}: {status.message}")
            last[status.node] = gist


def _level(number: int) -> Level:
    return "error" if number > 1 else "warning" if number else "info"


def _gist(text: str) -> str:
    """A text without its numbers, so that a warning whose value drifts stays one warning."""
    return re.sub(r"\d", "", text)
