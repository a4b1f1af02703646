"""The nodes' messages as the operator reads them: whole sentences, which name buttons and not services."""

import re

BUTTONS = {
    "start": "Start",
    "stop": "Stop",
    "home": "Home",
    "release": "Open gripper",
    "reset": "Reset fault",
    "zero": "Zero force sensor",
    "episode/start": "Record",
    "episode/save": "Save",
    "episode/fail": "Mark as failed",
    "episode/discard": "Discard",
}
"""By service."""
_CALL = re.compile(rf"\b([Cc])all '({'|'.join(BUTTONS)})'")


def for_operator(message: str) -> str:
    text = _CALL.sub(lambda call: f"{'Press' if call[1] == 'C' else 'press'} {BUTTONS[call[2]]}", message)
    if not text or "_" in text.partition(" ")[0]:  # It begins with the name of a file or a joint.
        return text
    return text[0].upper() + text[1:] + "." * (text[-1] not in ".?")
