"""Procedural meshes that are rendered but never collide: blocks with rounded edges, and cables."""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from ami_sim.world.arm import DRAWN_ONLY, Geom

SHOWN, HIDDEN = 0, 3
"""Geom groups. MuJoCo renders groups 0 to 2, and a hidden geom still collides."""

_AROUND = np.radians(np.add.outer([0, 90, 180, 270], np.linspace(0, 90, 5))).ravel()
_QUADRANTS = np.repeat([(1, 1), (-1, 1), (-1, -1), (1, -1)], 5, axis=0)
_ELEVATIONS = np.radians([-90, 0, 0, 45, 90])[:, None]
_HALVES = np.array([-1, -1, 1, 1, 1])[:, None]
_CABLE_RINGS, _CABLE_SIDES = 28, 6


class Mesh(NamedTuple):
    """Rings of vertices, each joined to the next. All three arrays have the shape (rings, vertices, 3 or 2)."""

    vertices: np.ndarray
    normals: np.ndarray
    uv: np.ndarray

    def moved(self, position: Any, rotation: Rotation | None = None) -> "Mesh":
        turn = np.eye(3) if rotation is None else rotation.as_matrix()
        return Mesh(self.vertices @ turn.T + position, self.normals @ turn.T, self.uv)

    def triangles(self) -> np.ndarray:
        """Vertex indices (N, 3), anticlockwise from outside, with both ends closed."""
        index = np.arange(self.vertices[..., 0].size).reshape(self.vertices.shape[:2])
        beside = np.roll(index, -1, axis=1)
        walls = [(index[:-1], beside[:-1], beside[1:]), (index[:-1], beside[1:], index[1:])]
        ends = [np.broadcast_arrays(ring[0], ring[1:-1], ring[2:]) for ring in (index[0, ::-1], index[-1])]
        return np.vstack([np.stack(corners, axis=-1).reshape(-1, 3) for corners in (*walls, *ends)])


def block(size: Any, corner: float, bevel: float, top_share: float = 0.5) -> Mesh:
    """A box of `size` metres about the origin, whose upright edges have the radius `corner`, and the others `bevel`.

    An infinite `corner` makes a cylinder of a square box. The top face shows the middle `top_share` of the texture,
    with x to the right and y up, and the sides show the border around it.
    """
    half = np.asarray(size) / 2
    corner = min(corner, 0.99 * half[:2].min())
    bevel = min(bevel, 0.9 * corner, 0.99 * half[2])
    outward = np.column_stack([np.cos(_AROUND), np.sin(_AROUND)])
    xy = _QUADRANTS * (half[:2] - corner) + outward * (corner - bevel + bevel * np.cos(_ELEVATIONS))[..., None]
    z = np.broadcast_to(_HALVES * (half[2] - bevel) + bevel * np.sin(_ELEVATIONS), xy.shape[:2])
    normals = np.dstack([outward * np.cos(_ELEVATIONS)[..., None], np.broadcast_to(np.sin(_ELEVATIONS), z.shape)])
    spread = top_share + (1 - top_share) * (1 - z / half[2]) / 2
    return Mesh(np.dstack([xy, z]), normals, 0.5 + (0.5, -0.5) * xy / half[:2] * spread[..., None])


def cable(points: Any, radius: float) -> Mesh:
    """A tube along a spline through the points (N, 3). It may not run straight up or down."""
    spline = CubicSpline(np.arange(len(points)), points, bc_type="natural")
    knots = np.linspace(0, len(points) - 1, _CABLE_RINGS)
    along = spline(knots, 1)
    across = np.cross((0, 0, 1), along)
    axes = np.stack([across, np.cross(along, across)], axis=1)
    angles = np.linspace(0, 2 * np.pi, _CABLE_SIDES, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles)]) @ (axes / np.linalg.norm(axes, axis=2, keepdims=True))
    return Mesh(spline(knots)[:, None] + radius * normals, normals, np.zeros((*normals.shape[:2], 2)))


def add_mesh(spec: mujoco.MjSpec, body: mujoco.MjsBody, name: str, mesh: Mesh, **attributes: Any) -> None:
    """Add a mesh, and a geom of the same name that shows it. The vertices are in the body's frame."""
    triangles = mesh.triangles().ravel()
    asset = spec.add_mesh(name=name, inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
    asset.uservert, asset.usernormal, asset.usertexcoord = (values.ravel() for values in mesh)
    asset.userface = triangles
    body.add_geom(name=name, type=Geom.mjGEOM_MESH, meshname=name, **DRAWN_ONLY, **attributes)


def replace_block(model: mujoco.MjModel, name: str, mesh: Mesh) -> None:
    """Show another block in place of a compiled one. Each renderer must then upload its assets again."""
    geom = model.geom(name)
    geom.group = SHOWN
    # The compiler has moved the mesh to its principal axes, and the geom's pose undoes that.
    stored = mesh.moved(-geom.pos).moved(0, Rotation.from_quat(np.roll(geom.quat, -1)).inv())
    for array, starts, values in (
        (model.mesh_vert, model.mesh_vertadr, stored.vertices),
        (model.mesh_normal, model.mesh_normaladr, stored.normals),
    ):
        start = starts[geom.dataid[0]]
        array[start : start + values[..., 0].size] = values.reshape(-1, 3)
