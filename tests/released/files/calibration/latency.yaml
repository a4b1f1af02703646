format_version: 1
kind: latency
robot_file:
  arm: {latency: 0.028}
  gripper: {latency: 0.012}
  cameras:
    wrist: {latency: 0.0}
    front: {latency: 0.001}
quality: {arm explained: 0.9999908962074269, gripper explained: 0.998832666990577, camera/wrist explained: 0.9555430072735288,
  camera/front explained: 0.9739589889900333}
