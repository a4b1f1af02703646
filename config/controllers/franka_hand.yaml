# The Franka Hand's driver. Its launch file takes no other settings, and it reads these only as it starts. So launch
# the arm with load_gripper:=false, and then:
#   ros2 run franka_gripper franka_gripper_node --ros-args -r __node:=franka_gripper \
#     --params-file THIS_FILE -p robot_ip:=ADDRESS
franka_gripper:
  ros__parameters:
    joint_names: [fr3_finger_joint1, fr3_finger_joint2]
    state_publish_rate: 30
    default_grasp_epsilon:
      inner: 0.005
      outer: 0.08  # The full stroke. With the default 0.005, grasping a wider object fails, and the Hand lets go.
