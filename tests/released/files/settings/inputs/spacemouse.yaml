# A two-button SpaceMouse: ros2 run spacenav spacenav_node. Start and save episodes on the page, with console:=true.
format_version: 1
topic: /spacenav/joy
repeats: false
motion: {x: {axis: 0}, y: {axis: 1}, z: {axis: 2}, roll: {axis: 3}, pitch: {axis: 4}, yaw: {axis: 5}}
buttons: {deadman: 0, gripper: 1}
