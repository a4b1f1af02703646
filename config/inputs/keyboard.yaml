# The keyboard, read through the operator page. A terminal does not report key releases, which a dead-man key needs.
format_version: 1
topic: ami/keys
speed: 0.06
turn_rate: 0.3
motion: {x: {axis: 0}, y: {axis: 1}, z: {axis: 2}, roll: {axis: 3}, pitch: {axis: 4}, yaw: {axis: 5}}
buttons: {deadman: 0, gripper: 1}
