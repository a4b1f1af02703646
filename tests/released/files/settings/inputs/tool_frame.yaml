format_version: 1
topic: /joy
frame: tool
deadzone: 0.1
motion: {x: {axis: 1, invert: true}}
buttons: {deadman: 4}
