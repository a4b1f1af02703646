# The simulated cell: a UR5e, a Robotiq 2F-85, a fisheye on the wrist and a fixed pinhole camera.
# Metres, radians and seconds. Relative paths start at this file's folder.
format_version: 1
simulated: true

arm:
  urdf: package://ami_bringup/config/robots/ur5e.urdf
  base_frame: base_link
  flange_frame: tool0
  joints: [shoulder_pan_joint, shoulder_lift_joint, elbow_joint, wrist_1_joint, wrist_2_joint, wrist_3_joint]
  home: [0.0, -1.5355, 1.7049, -1.7402, -1.5708, 0.0]
  tcp:
    position: [0.0, 0.0, 0.16]
  trajectory_topic: /scaled_joint_trajectory_controller/joint_trajectory
  latency: 0.03
  shape:
    - {link: base_link, start: [0.0, 0.0, 0.03], end: [0.0, 0.0, 0.17], radius: 0.075}
    - {link: upper_arm_link, start: [0.0, 0.0, 0.138], end: [-0.425, 0.0, 0.138], radius: 0.06}
    - {link: forearm_link, start: [0.0, 0.0, 0.007], end: [-0.392, 0.0, 0.007], radius: 0.05}
    - {link: forearm_link, start: [-0.392, 0.0, 0.0], end: [-0.392, 0.0, 0.133], radius: 0.045}
    - {link: tool0, start: [0.0, 0.0, -0.125], end: [0.0, 0.0, -0.03], radius: 0.045}

gripper:
  name: robotiq_2f_85
  joint: robotiq_85_left_knuckle_joint
  command_topic: /gripper_position_controller/commands
  width_map: [[0.0, 0.7929], [0.085, 0.0]]
  finger_thickness: 0.012
  finger_breadth: 0.022
  finger_overhang: 0.012

cameras:
  wrist:
    topic: /simulator/wrist/image_raw
    calibration: package://ami_bringup/calibration/sim_wrist.yaml
    mount:
      position: [0.0, -0.075, 0.055]
      quaternion: [-0.130526, 0.0, 0.0, 0.991445]
    rate: 10
  front:  # With no mount, it stands where the task's scene puts it.
    topic: /simulator/front/image_raw
    calibration: package://ami_bringup/calibration/sim_front.yaml
    rate: 10

workspace:
  lower: [0.25, -0.25, 0.0]
  upper: [0.75, 0.5, 0.55]
  table_height: 0.0

signals:
  speed_scaling: /speed_scaling_state_broadcaster/speed_scaling
  wrench: /force_torque_sensor_broadcaster/wrench
  wrench_payload: {mass: 1.05, centre_of_mass: [0.0, -0.0114, 0.0594]}  # The simulated sensor reads the weight of the tool too.

limits:
  velocity: 1.5
  acceleration: 8.0
  jerk: 100.0
  force: 120.0  # The socket is rigid, so a grasp that is off centre pushes sideways with both fingers' force.
  pull: 35.0
  torque: 20.0
  back_off: 0.02
