format_version: 1
kind: table
robot_file:
  workspace:
    table_height: -0.024
    table_slope: [0.01, -0.005]
quality: {worst_miss_mm: 1.3877787807814457e-14}
