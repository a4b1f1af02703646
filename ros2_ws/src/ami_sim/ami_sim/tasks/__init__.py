"""The tasks that have a simulated scene."""

from ami_core.common.errors import UnknownName
from ami_sim.tasks.close_box import CloseBox
from ami_sim.tasks.open_ricecooker import OpenRicecooker
from ami_sim.tasks.scene import Scene
from ami_sim.tasks.stack_cube import StackCube
from ami_sim.tasks.unplug_charger import UnplugCharger

SCENES: dict[str, type[Scene]] = {
    "unplug_charger": UnplugCharger,
    "open_ricecooker": OpenRicecooker,
    "close_box": CloseBox,
    "stack_cube": StackCube,
}


def scene_for(task: str) -> Scene:
    if task not in SCENES:
        raise UnknownName("simulated task", task, SCENES)
    return SCENES[task]()
