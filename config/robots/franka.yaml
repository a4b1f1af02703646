# A Franka FR3 and its Hand on franka_ros2, with a RealSense on the wrist. For a Panda, write panda for fr3.
# Copy this file, and replace each value marked MEASURE: docs/first-rollout.md goes through them.
# Metres, radians and seconds. Relative paths start at this file's folder.
format_version: 1

arm:
  urdf: /robot_description
  base_frame: fr3_link0
  flange_frame: fr3_link8
  joints: [fr3_joint1, fr3_joint2, fr3_joint3, fr3_joint4, fr3_joint5, fr3_joint6, fr3_joint7]
  home: [0.0, -0.3, 0.0, -2.2, 0.0, 1.9, 0.7854]
  tcp:  # The Hand's own TCP, turned so that the fingers close along x.
    position: [0.0, 0.0, 0.1034]
    quaternion: [0.0, 0.0, 0.382683, 0.92388]
  trajectory_topic: /fr3_arm_controller/joint_trajectory
  joint_states_topic: /franka/joint_states
  latency: 0.05  # MEASURE: ami calibrate latency

gripper:
  name: franka_hand
  joint: fr3_finger_joint1
  joint_states_topic: /franka_gripper/joint_states
  action: /franka_gripper/gripper_action
  max_effort: 40.0
  binary: true
  width_map: [[0.0, 0.0], [0.078, 0.039]]  # The driver refuses a width past the Hand's own measured stroke.
  finger_thickness: 0.02
  finger_breadth: 0.02
  finger_overhang: 0.01
  finger_length: 0.055
  radius: 0.045
  breadth: 0.21
  latency: 0.1  # MEASURE: ami calibrate latency

cameras:
  wrist:
    realsense: any
    rate: 30
    calibration: package://ami_bringup/calibration/realsense_nominal.yaml  # MEASURE: ami calibrate realsense
    mount:  # MEASURE: ami calibrate hand-eye
      position: [0.045, -0.045, 0.04]
      quaternion: [0.0, 0.0, 0.382683, 0.92388]
    latency: 0.0  # MEASURE: ami calibrate latency

workspace:  # MEASURE: where the TCP may go.
  lower: [0.3, -0.35, 0.0]
  upper: [0.7, 0.35, 0.6]
  table_height: 0.0  # MEASURE: ami calibrate table

limits:
  velocity: 1.0
  acceleration: 5.0
  jerk: 100.0
  back_off: 0.02  # It acts once signals.wrench names a sensor.
