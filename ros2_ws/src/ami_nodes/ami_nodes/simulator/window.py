"""Shows the simulation in MuJoCo's viewer. Closing it leaves the run going."""

import time

import mujoco.viewer

from ami_nodes.common.node import run
from ami_nodes.simulator.viewer import Viewer
from ami_sim.rendering.offscreen import EXPOSURE


class Window(Viewer):
    def __init__(self) -> None:
        super().__init__("window", backlog=1)
        self._window = mujoco.viewer.launch_passive(
            self.cell.model, self.cell.data, show_left_ui=False, show_right_ui=False
        )
        camera = self._window.cam
        camera.lookat[:], camera.distance, camera.azimuth, camera.elevation = (0.4, 0.13, 0.2), 1.2, 140, -22

    def draw(self, new_scene: bool) -> None:
        self.finished = not self._window.is_running()
        if self.finished:
            return
        if new_scene:
            for texture in range(self.cell.model.ntex):
                self._window.update_texture(texture)
            for mesh in range(self.cell.model.nmesh):
                self._window.update_mesh(mesh)
            self.cell.model.light_diffuse[:] *= EXPOSURE
            self.cell.model.light_ambient[:] *= EXPOSURE
        self._window.sync()

    def wind_down(self) -> None:
        self._window.close()
        time.sleep(0.3)  # Its thread must let go of OpenGL before the interpreter ends.


def main() -> None:
    run(Window)


if __name__ == "__main__":
    main()
