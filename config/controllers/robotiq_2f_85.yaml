# The gripper's controller manager in ur_cell.launch.py, which adds the distribution's type of gripper controller.
gripper_manager:
  ros__parameters:
    update_rate: 100
    gripper_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
    robotiq_activation_controller:
      type: robotiq_controllers/RobotiqActivationController

robotiq_gripper_controller:
  ros__parameters:
    joint: robotiq_85_left_knuckle_joint
    goal_tolerance: 0.02
    allow_stalling: true  # The fingers stall when they grasp an object, and that must count as success.
    stall_timeout: 1.0  # The driver reports no velocity, so this must outlast a full stroke.
