# With ur5e.yaml, franka.yaml and sim.yaml, this file uses every key of a robot file. No value is a default.
format_version: 1
simulated: false
discovery: subnet
arm:
  urdf: ur5e.urdf
  base_frame: base_link
  flange_frame: tool0
  joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
  home: [0.1, -1.5, 1.7, -1.7, -1.6, 0.2]
  tcp: {position: [0.0, 0.01, 0.2], quaternion: [0.0, 0.0, 1.0, 0.0]}
  trajectory_topic: /arm/joint_trajectory
  joint_states_topic: /arm/joint_states
  latency: 0.04
  shape:
    - {link: base_link, start: [0.0, 0.0, 0.03], end: [0.0, 0.0, 0.17], radius: 0.07}
gripper:
  name: own
  joint: finger
  joint_states_topic: /gripper/joint_states
  action: /gripper/command
  width_map: [[0.0, 0.8], [0.04, 0.45], [0.085, 0.0]]
  max_effort: 30.0
  deadband: 0.003
  squeeze: 0.01
  binary: true
  finger_thickness: 0.015
  finger_breadth: 0.02
  finger_length: 0.06
  finger_overhang: 0.01
  radius: 0.04
  breadth: 0.12
  latency: 0.08
cameras:
  wrist:
    topic: /camera/image
    depth_topic: /camera/depth
    calibration: ../../calibration/lens.yaml
    masks: [../../calibration/mask.yaml]
    mount: {position: [0.0, -0.075, 0.055], quaternion: [0.0, 0.0, 1.0, 0.0]}
    radius: 0.04
    latency: 0.1
  side:
    source: /dev/video9
    size: [640, 480]
    rate: 25
    fourcc: YUYV
    calibration: package://ami_bringup/calibration/gopro_nominal.yaml
    masks: [package://ami_bringup/calibration/umi_mirror_mask.yaml]
    fit: centred
    record_height: 240
  top:
    realsense: "012345678901"
    calibration: package://ami_bringup/calibration/realsense_nominal.yaml
workspace:
  lower: [0.2, -0.3, -0.01]
  upper: [0.8, 0.5, 0.6]
  table_height: -0.02
  table_slope: [0.01, -0.005]
  keep_out:
    monitor: {lower: [0.7, -0.6, 0.0], upper: [0.8, -0.2, 0.5]}
signals:
  speed_scaling: /arm/speed_scaling
  program_running: /arm/program_running
  safety_mode: /arm/safety_mode
  wrench: /arm/wrench
  imu: /arm/imu
limits:
  velocity: 1.1
  acceleration: 6.0
  jerk: 90.0
  homing_velocity: 0.25
  jog_speed: 0.04
  tcp_speed: 0.8
  tcp_turn_rate: 2.5
  jump_distance: 0.12
  jump_angle: 0.5
  tracking_error: 0.08
  singularity: 0.03
  force: 70.0
  torque: 12.0
  pull: 30.0
  speed_scaling: 98.0
  clock_skew: 0.03
  joint_state_timeout: 0.2
  image_timeout: 0.4
  chunk_timeout: 0.35
  hold_timeout: 3.0
