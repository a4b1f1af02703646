"""The tasks that have a simulated scene, and the scripted operators that demonstrate them."""

from ami_core.common.errors import UnknownName
from ami_core.episodes.task import Task
from ami_core.robot import Robot, load_robot
from ami_sim.tasks.close_box import CloseBox
from ami_sim.tasks.human_operator import HumanOperator
from ami_sim.tasks.lift_cube import LiftCube
from ami_sim.tasks.open_ricecooker import OpenRicecooker
from ami_sim.tasks.operators import IdealOperator, Operator
from ami_sim.tasks.scene import Scene
from ami_sim.tasks.stack_cube import StackCube
from ami_sim.tasks.unplug_charger import UnplugCharger
from ami_sim.tasks.unplug_lifelike import UnplugLifelike

SCENES: dict[str, type[Scene]] = {
    "unplug_charger": UnplugCharger,
    "open_ricecooker": OpenRicecooker,
    "close_box": CloseBox,
    "stack_cube": StackCube,
    "unplug_lifelike": UnplugLifelike,
    "lift_cube": LiftCube,
}
OPERATORS: dict[str, type[Operator]] = {"ideal": IdealOperator, "human": HumanOperator}


def scene_for(task: str) -> Scene:
    if task not in SCENES:
        raise UnknownName("simulated task", task, SCENES)
    return SCENES[task]()


def shipped_robot_for(task: Task) -> Robot:
    """The shipped robot that has the arm of this task's scene."""
    return task.applied_to(load_robot(scene_for(task.scene).arm.shipped_robot))


def operator_for(name: str) -> type[Operator]:
    if name not in OPERATORS:
        raise UnknownName("operator", name, OPERATORS)
    return OPERATORS[name]
