"""The tasks that have a simulated scene."""

from ami_core.errors import UnknownName
from ami_sim.tasks.scene import Scene
from ami_sim.tasks.unplug_charger import UnplugCharger

_SCENES: dict[str, type[Scene]] = {"unplug_charger": UnplugCharger}


def scene_for(task: str) -> Scene:
    if task not in _SCENES:
        raise UnknownName("simulated task", task, _SCENES)
    return _SCENES[task]()
