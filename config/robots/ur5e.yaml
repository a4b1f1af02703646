# A UR5e on the stock UR driver, a Robotiq 2F-85 on its stock driver, and a GoPro behind a capture card.
# Copy this file, and replace each value marked MEASURE: docs/first-rollout.md goes through them.
# Metres, radians and seconds. Relative paths start at this file's folder.
format_version: 1
discovery: localhost  # subnet, if the driver or any node runs on another host

arm:
  urdf: /robot_description  # The driver's, which holds your arm's factory calibration.
  base_frame: base_link  # Not the pendant's frame, which is `base`: half a turn about z from this one.
  flange_frame: tool0
  joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
  home: [0.0, -1.5355, 1.7049, -1.7402, -1.5708, 0.0]
  tcp:  # MEASURE: ami calibrate tcp. The fingers close along its x axis and point along its z axis.
    position: [0.0, 0.0, 0.16]
  trajectory_topic: /scaled_joint_trajectory_controller/joint_trajectory
  latency: 0.03  # MEASURE: ami calibrate latency
  shape:
    - {link: base_link, start: [0.0, 0.0, 0.03], end: [0.0, 0.0, 0.17], radius: 0.075}
    - {link: upper_arm_link, start: [0.0, 0.0, 0.138], end: [-0.425, 0.0, 0.138], radius: 0.06}
    - {link: forearm_link, start: [0.0, 0.0, 0.007], end: [-0.392, 0.0, 0.007], radius: 0.05}
    - {link: forearm_link, start: [-0.392, 0.0, 0.0], end: [-0.392, 0.0, 0.133], radius: 0.045}
    - {link: tool0, start: [0.0, 0.0, -0.125], end: [0.0, 0.0, -0.03], radius: 0.045}

gripper:
  name: robotiq_2f_85
  joint: robotiq_85_left_knuckle_joint
  action: /robotiq_gripper_controller/gripper_cmd
  max_effort: 40.0
  width_map: [[0.0, 0.7929], [0.085, 0.0]]  # Rows of width and joint value. Add rows to follow the linkage.
  finger_thickness: 0.02  # MEASURE these three on your fingertips.
  finger_breadth: 0.025
  finger_overhang: 0.02
  latency: 0.1  # MEASURE: ami calibrate latency

cameras:
  wrist:
    source: /dev/v4l/by-id/YOUR-CAPTURE-CARD-video-index0
    size: [1920, 1080]
    rate: 60
    calibration: package://ami_bringup/calibration/gopro_nominal.yaml  # MEASURE: ami calibrate fisheye
    masks: [package://ami_bringup/calibration/umi_gripper_mask.yaml]  # MEASURE: ami calibrate mask
    mount:  # MEASURE: ami calibrate hand-eye
      position: [0.0, -0.075, 0.055]
      quaternion: [-0.130526, 0.0, 0.0, 0.991445]
    latency: 0.17  # MEASURE: ami calibrate latency

workspace:  # MEASURE: where the TCP may go.
  lower: [0.25, -0.25, 0.0]
  upper: [0.75, 0.5, 0.55]
  table_height: 0.0  # MEASURE: ami calibrate table
  keep_out: {}  # For example {monitor: {lower: [0.7, -0.6, 0.0], upper: [0.8, -0.2, 0.5]}}

signals:
  speed_scaling: /speed_scaling_state_broadcaster/speed_scaling
  program_running: /io_and_status_controller/robot_program_running
  safety_mode: /io_and_status_controller/safety_mode
  wrench: /force_torque_sensor_broadcaster/wrench

limits:
  velocity: 1.0
  acceleration: 8.0
  jerk: 100.0
  force: 80.0
  pull: 40.0  # Under what your fingers can hold by friction, or a jam only makes them slip.
  torque: 15.0
  back_off: 0.02
