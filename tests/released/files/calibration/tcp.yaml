format_version: 1
kind: tcp
robot_file:
  arm:
    tcp:
      position: [0.00197, -0.00085, 0.19969]
quality: {worst_miss_mm: 0.32545809687907656}
