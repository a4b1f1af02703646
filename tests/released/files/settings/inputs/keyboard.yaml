# The operator page's keys. A terminal cannot tell when a key is let go, so it could hold no dead-man.
format_version: 1
topic: ami/keys
speed: 0.06
turn_rate: 0.3
motion: {x: {axis: 0}, y: {axis: 1}, z: {axis: 2}, roll: {axis: 3}, pitch: {axis: 4}, yaw: {axis: 5}}
buttons: {deadman: 0, gripper: 1}
