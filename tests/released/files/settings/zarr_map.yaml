rate: 30
state: [keypoint, state]
action: action
