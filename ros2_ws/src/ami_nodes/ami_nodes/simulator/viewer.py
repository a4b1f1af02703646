"""Watches the simulation from a process of its own, so that watching never slows it."""

import os
from abc import ABC, abstractmethod

import numpy as np
from std_msgs.msg import Float64MultiArray

from ami_core.common import topics
from ami_core.episodes.turn import Turn
from ami_nodes.common.node import AmiNode
from ami_sim.cell import Cell
from ami_sim.perturbations import SCENERY, Perturbation
from ami_sim.snapshot import show_snapshot


class Viewer(AmiNode, ABC):
    """Keeps a copy of the cell in the simulator's pose."""

    def __init__(self, name: str, backlog: int) -> None:
        super().__init__(name, *SCENERY, "video")
        os.nice(10)
        self.task = self.deployment.task
        arguments = self.arguments
        self.cell = Cell(
            self.robot, self.task.scene, Perturbation(arguments.perturb, arguments.level, arguments.textures)
        )
        self.cell.seed, self.shown = -1, 0
        if arguments.plan:
            self.follow_turns(self._on_turn)
        self.create_subscription(Float64MultiArray, topics.SIMULATOR_STATE, self._on_snapshot, backlog)

    @abstractmethod
    def draw(self, new_scene: bool) -> None: ...

    def _on_turn(self, turn: Turn) -> None:
        self.cell.perturbation, self.cell.seed = Perturbation(turn.factors, turn.level, self.arguments.textures), -1

    def _on_snapshot(self, message: Float64MultiArray) -> None:
        self.draw(show_snapshot(self.cell, np.array(message.data)))
        self.shown += 1
