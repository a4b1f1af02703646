# The cell of `ur_cell.launch.py mock:=true`: ur5e.yaml, with the mock camera. It needs no editing.
# Its topics are a real UR's, so never use it while a real driver is in reach.
format_version: 1
discovery: localhost

arm:
  urdf: /robot_description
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
  action: /robotiq_gripper_controller/gripper_cmd
  max_effort: 40.0
  width_map: [[0.0, 0.7929], [0.085, 0.0]]
  finger_thickness: 0.02
  finger_breadth: 0.025
  finger_overhang: 0.02
  latency: 0.1

cameras:
  wrist:
    topic: /mock_camera/image/compressed
    rate: 10
    calibration: package://ami_bringup/calibration/sim_wrist.yaml
    fit: centred
    mount:
      position: [0.0, -0.075, 0.055]
      quaternion: [-0.130526, 0.0, 0.0, 0.991445]

workspace:
  lower: [0.25, -0.25, 0.0]
  upper: [0.75, 0.5, 0.55]
  table_height: 0.0
  keep_out: {}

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
  pull: 40.0
  torque: 15.0
  back_off: 0.02
