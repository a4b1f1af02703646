# A simulated SO-101, with a pinhole camera on its wrist and a fixed one. Its scene is lift_cube.
# Metres, radians and seconds. Relative paths start at this file's folder.
format_version: 1
simulated: true

arm:
  urdf: package://ami_bringup/config/robots/so101.urdf
  base_frame: base_link
  flange_frame: gripper_link
  joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
  home: [0.0, -0.25, 0.05, 1.55, 1.62]
  tcp:  # Half-way between the tips of the open jaws.
    position: [0.0236, 0.0, -0.094]
    quaternion: [0.0, 1.0, 0.0, 0.0]
  trajectory_topic: /joint_trajectory_controller/joint_trajectory
  latency: 0.01
  shape:
    - {link: base_link, start: [0.02, -0.025, 0.03], end: [0.02, 0.025, 0.03], radius: 0.062}
    - {link: shoulder_link, start: [-0.02, 0.0, 0.025], end: [-0.03, 0.0, -0.05], radius: 0.042}
    - {link: upper_arm_link, start: [0.0, 0.0, 0.02], end: [-0.113, -0.015, 0.02], radius: 0.04}
    - {link: lower_arm_link, start: [0.0, 0.0, 0.02], end: [-0.13, 0.005, 0.02], radius: 0.036}
    - {link: wrist_link, start: [0.0, 0.0, 0.022], end: [0.0, -0.05, 0.022], radius: 0.036}
    - {link: gripper_link, start: [-0.018, 0.0, -0.015], end: [-0.02, 0.0, -0.062], radius: 0.022}

gripper:
  name: so101_jaw
  joint: gripper
  command_topic: /gripper_position_controller/commands
  # The gap between the tips at each angle of the jaw. ami opens it no further than the last row.
  width_map: [[0.002, -0.1745], [0.016, 0.0], [0.032, 0.2], [0.048, 0.4], [0.063, 0.6]]
  finger_thickness: 0.02
  finger_breadth: 0.026
  finger_overhang: 0.012
  radius: 0.044

cameras:
  wrist:
    topic: /simulator/wrist/image_raw
    calibration: package://ami_bringup/calibration/sim_so101_wrist.yaml
    mount:
      position: [0.02, -0.05, -0.015]
      quaternion: [0.0, 0.984808, 0.173648, 0.0]
    radius: 0.028
    rate: 10
  front:
    topic: /simulator/front/image_raw
    calibration: package://ami_bringup/calibration/sim_front.yaml
    rate: 10

workspace:
  lower: [0.1, -0.2, 0.0]
  upper: [0.38, 0.2, 0.3]
  table_height: 0.0

limits:
  velocity: 1.5
  acceleration: 8.0
  jerk: 100.0
  tcp_speed: 0.5
  jump_distance: 0.08
