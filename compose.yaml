# docker compose run --rm gpu ami doctor robot:=my_cell.yaml
# The folder that CELL names, by default this one, is the working directory. Roll-outs and engines are kept in it.
x-cell: &cell
  network_mode: host  # DDS discovery, and the driver's topics.
  ipc: host  # Fast DDS's shared memory.
  init: true
  user: ${AMI_USER:-1000:1000}  # The driver's user, or the two cannot share memory.
  group_add: [video, plugdev]
  device_cgroup_rules: ["c 81:* rmw", "c 189:* rmw"]  # V4L2 and USB devices, also after a replug.
  working_dir: /cell
  volumes: ["${CELL:-.}:/cell", "/dev:/dev"]
  environment:
    HOME: /cell/runs/home
    ROS_DOMAIN_ID: ${ROS_DOMAIN_ID:-0}
    NVIDIA_DRIVER_CAPABILITIES: compute,utility

services:
  cpu:
    <<: *cell
    build: {context: ., target: cpu}
  gpu:
    <<: *cell
    build: {context: ., target: gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
  jetson:
    <<: *cell
    build: {context: ., target: jetson, args: [ONNXRUNTIME]}
    runtime: nvidia
