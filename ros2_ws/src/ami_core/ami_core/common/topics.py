"""The topic and service names that nodes and recordings share. All but /diagnostics follow the namespace."""

CHUNK = "ami/chunk"
CHUNK_MARKER = "ami/chunk_marker"
FOLLOWED = "ami/followed"
PLAN = "ami/plan"
PLAN_MARKER = "ami/plan_marker"
GRIPPER_COMMAND = "ami/gripper_command"
INPUTS = "ami/observation/inputs"
OPERATOR_CHUNK = "ami/operator_chunk"
KEYS = "ami/keys"
EPISODES = "ami/episodes"
STATE = "ami/state"
TURN = "ami/turn"
POLICY_REPORT = "ami/policy_report"
RUN_TASK = "ami/run_task"
ESTOP = "ami/estop"
JOG = "ami/jog"
DEMONSTRATING = "ami/demonstrating"
WRENCH = "ami/wrench"
IMU = "ami/imu"
SENSORS = {"wrench": WRENCH, "imu": IMU}
TCP_POSE = "ami/tcp_pose"
SIMULATOR_STATE = "ami/simulator_state"
JOINT_STATES = "joint_states"
TF = "tf"
TF_STATIC = "tf_static"
ROBOT_DESCRIPTION = "robot_description"
DIAGNOSTICS = "/diagnostics"


def service(name: str) -> str:
    return f"ami/{name}"


def image(camera: str) -> str:
    return f"ami/camera/{camera}/image"


def depth(camera: str) -> str:
    return f"ami/camera/{camera}/depth"


def relative_depth(camera: str) -> str:
    return f"ami/camera/{camera}/relative_depth"


def observed(camera: str) -> str:
    return f"ami/observation/{camera}/image"


def camera_info(camera: str) -> str:
    return f"ami/camera/{camera}/camera_info"


def preview(camera: str) -> str:
    return f"ami/camera/{camera}/preview/compressed"


def preview_info(camera: str) -> str:
    return f"ami/camera/{camera}/preview/camera_info"


def recorded_image(camera: str) -> str:
    return f"ami/camera/{camera}/unmasked/compressed"


def recorded_depth(camera: str) -> str:
    return f"ami/camera/{camera}/unmasked/depth"
