"""Short scripted demos, and each format's files of them. Foreign formats are written with their own libraries."""

import json
from functools import cache
from typing import NamedTuple

import av
import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
import zarr
from rosbags.rosbag2 import StoragePlugin, Writer
from scipy.spatial.transform import Rotation

from ami_core.common import stamps
from ami_core.recording.metadata import EpisodeMetadata
from ami_core.recording.schemas import typestore
from ami_core.recording.writer import EpisodeWriter
from ami_core.robot import load_robot
from ami_core.robot.kinematics import Kinematics
from ami_core.sensors.images import View, to_png
from support import robot_file

RATE, ROWS, EPOCH = 10, 40, 1_700_000_000
ROBOT = load_robot()
NAMES = (*ROBOT.arm.joints, ROBOT.gripper.joint)
CAMERA, JOINTS, TOP = "/cam/image_raw", "/joint_states", "observation.images.top"


@cache
def kinematics():
    return Kinematics(ROBOT.arm)


class ScriptedDemo(NamedTuple):
    """The base joint turns and the fingers close. An image's red tells its row, and its green the demo."""

    number: int = 0
    size: tuple[int, int] = (32, 32)

    @property
    def times(self):
        return np.arange(ROWS) / RATE

    @property
    def positions(self):
        """Of the joints in `NAMES`."""
        speeds = [0.1 + 0.01 * self.number, 0, 0, 0, 0, 0.02, 0.15]
        return np.array([*ROBOT.arm.home, 0]) + np.outer(self.times, speeds)

    @property
    def tcp(self):
        return kinematics().forward(self.positions[:, :6])

    @property
    def widths(self):
        return np.array([[ROBOT.gripper.to_width(value)] for value in self.positions[:, 6]])

    @property
    def images(self):
        colours = np.array([(25 + 5 * row, 40 + 50 * self.number, 128) for row in range(ROWS)], np.uint8)
        return np.tile(colours[:, None, None], (1, *self.size[::-1], 1))


def shown_in(image):
    """The demo and the row that an image is of."""
    red, green, _ = image[image.shape[0] // 3, image.shape[1] // 2].tolist()
    return round((green - 40) / 50), round((red - 25) / 5)


def write_map(folder, **keys):
    path = folder / "map.yaml"
    path.write_text(yaml.safe_dump(json.loads(json.dumps(keys, default=str))))
    return path


def cell_map(folder, changes=None, **keys):
    """A map that names a robot whose wrist camera is a driver's topic."""
    camera = {"cameras__wrist__topic": CAMERA, "cameras__wrist__fit": "centred", "cameras__front": None}
    return write_map(folder, robot=robot_file(folder, **camera | (changes or {})), **keys)


def write_recording(path, demo, states=range(ROWS), frames=range(ROWS), clock=float, camera="wrist", files=None):
    """`states` and `frames` are the rows to store, in that order. `files` replaces the PNGs of some rows."""
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = EpisodeMetadata.of(ROBOT, "turn", {}).model_copy(
        update={"cameras": {camera: View.uncalibrated(*demo.size)}}
    )
    writer, times = EpisodeWriter(path, metadata), [EPOCH + clock(time) for time in demo.times]
    positions, tcp, images = demo.positions, demo.tcp, demo.images
    for row in states:
        writer.joint_state(times[row], times[row], NAMES, positions[row])
        writer.tcp_pose(times[row], times[row], tcp[row])
    for row in frames:
        data = (files or {}).get(row) or to_png(images[row])
        writer.frame(times[row], times[row], camera, np.frombuffer(data, np.uint8), "png")
    writer.close("success")
    return path


def message(kind, /, *fields):
    return typestore().types[kind.replace("/", "/msg/")](*fields)


def header(time, frame=""):
    """A time of None is a stamp that the driver left at zero."""
    parts = stamps.split(0 if time is None else EPOCH + time)
    return message("std_msgs/Header", message("builtin_interfaces/Time", parts["sec"], parts["nanosec"]), frame)


def joint_state(time, positions, names=NAMES):
    return message("sensor_msgs/JointState", header(time), list(names), np.array(positions), np.empty(0), np.empty(0))


def image_message(time, pixels, encoding="rgb8"):
    data = pixels.ravel().view(np.uint8)
    return message("sensor_msgs/Image", header(time), *pixels.shape[:2], encoding, 0, pixels[0].nbytes, data)


def pose_stamped(time, pose, frame):
    turn = message("geometry_msgs/Quaternion", *Rotation.from_matrix(pose[:3, :3]).as_quat())
    body = message("geometry_msgs/Pose", message("geometry_msgs/Point", *pose[:3, 3]), turn)
    return message("geometry_msgs/PoseStamped", header(time, frame), body)


def state_messages(demo, rows=range(ROWS), columns=range(7), topic=JOINTS):
    """Each is (topic, time of arrival, message)."""
    times, positions, names = demo.times, demo.positions[:, list(columns)], [NAMES[i] for i in columns]
    return [(topic, times[row], joint_state(times[row], positions[row], names)) for row in rows]


def frame_messages(demo, rows=range(ROWS), late=0.0, topic=CAMERA):
    times, images = demo.times + late, demo.images
    return [(topic, times[row], image_message(times[row], images[row])) for row in rows]


def write_bag(path, messages, storage="MCAP"):
    """In the order given."""
    with Writer(path, version=8, storage_plugin=StoragePlugin[storage]) as bag:
        links = {}
        for topic, time, body in messages:
            if topic not in links:
                links[topic] = bag.add_connection(topic, body.__msgtype__, typestore=typestore())
            data = typestore().serialize_cdr(body, body.__msgtype__)
            bag.write(links[topic], EPOCH * 10**9 + round(time * 1e9), data)
    return path


def umi_columns(demo):
    return {
        "camera0_rgb": demo.images,
        "robot0_eef_pos": demo.tcp[:, :3, 3],
        "robot0_eef_rot_axis_angle": Rotation.from_matrix(demo.tcp[:, :3, :3]).as_rotvec(),
        "robot0_gripper_width": demo.widths,
        "timestamp": EPOCH + demo.times,
    }


def vector_columns(demo):
    return {"top": demo.images, "state": demo.positions, "action": demo.positions + 1, "timestamp": demo.times}


def write_buffer(path, episodes):
    """From each episode's columns. A chunk holds one episode, if they are equally long."""
    root, lengths = zarr.open_group(str(path), "w"), [len(each["timestamp"]) for each in episodes]
    root.array("meta/episode_ends", np.cumsum(lengths))
    for key in episodes[0]:
        rows = np.concatenate([each[key] for each in episodes])
        root.array(f"data/{key}", rows, chunks=(lengths[0], *rows.shape[1:]))
    return path


def write_mp4(path, images):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"qp": "0", "preset": "ultrafast"})
        stream.height, stream.width, stream.pix_fmt = *images.shape[1:3], "yuv444p"
        for image in images:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())


def png_cells(arrays):
    """As LeRobot stores images in a table. Channels are in OpenCV's order."""
    return [{"bytes": cv2.imencode(".png", array)[1].tobytes(), "path": "frame.png"} for array in arrays]


def write_lerobot(root, demos, version="v3.0", still=False, columns=range(7), rows=None):
    """Each episode has files of its own. `rows` gives, by episode, the rows to store in its table."""
    is_new, columns = version == "v3.0", list(columns)
    name = "chunk-{chunk_index:03d}/file-{file_index:03d}" if is_new else "chunk-000/episode_{episode_index:06d}"
    vector = {"dtype": "float32", "shape": [7], "names": [NAMES[i] for i in columns]}
    features = {"observation.state": vector, "action": vector, TOP: {"dtype": "image" if still else "video"}}
    info = {"codebase_version": version, "fps": RATE, "total_episodes": len(demos), "features": features}
    info |= {"data_path": f"data/{name}.parquet", "video_path": f"videos/{{video_key}}/{name}.mp4"}
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    for index, demo in enumerate(demos):
        file, first = name.format(chunk_index=0, file_index=index, episode_index=index), index * ROWS
        table = {
            "timestamp": demo.times.astype("f4"),
            "episode_index": [index] * ROWS,
            "index": first + np.arange(ROWS),
        }
        table |= {"observation.state": demo.positions[:, columns].tolist()}
        table |= {"action": (demo.positions[:, columns] + 1).tolist()}
        if still:
            table[TOP] = png_cells(demo.images[..., ::-1])
        else:
            write_mp4(root / f"videos/{TOP}/{file}.mp4", demo.images)
        _write_table(root / f"data/{file}.parquet", pa.table(table).take(list((rows or {}).get(index, range(ROWS)))))
        entry = {"episode_index": index, "length": ROWS, "tasks": ["turn"]}
        if is_new:
            place = {"chunk_index": 0, "file_index": index, "from_timestamp": 0.0, "to_timestamp": ROWS / RATE}
            entry |= {f"videos/{TOP}/{key}": value for key, value in place.items()}
            entry |= {"data/chunk_index": 0, "data/file_index": index}
            entry |= {"dataset_from_index": first, "dataset_to_index": first + ROWS}
            _write_table(root / f"meta/episodes/{file}.parquet", pa.Table.from_pylist([entry]))
        else:
            with (root / "meta/episodes.jsonl").open("a") as listing:
                print(json.dumps(entry), file=listing)
    return root


def _write_table(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
