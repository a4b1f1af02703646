# The public surface of release 8465662. A later release may add to it elsewhere, and never takes from it.

flags:
  run: [--show-args, --json]
  demos: [--out, --episodes, --seed, --robot, --depth, --perturb, --level, --workers, --json]
  train: [--out, --method, --preset, --recipe, --depth, --from, --reuse, --set, --resume, --map, --json]
  distill: [--out, --steps, --set, --resume, --map, --json]
  export: [--out, --overwrite, --snapshots, --optimise, --warm, --json]
  replay: [--robot, --provider, --seed, --plot, --map, --json]
  doctor: [--json]
  data info: [--map, --json]
  data check: [--robot, --map, --json]
  data view: [--out, --episodes, --augment, --preset, --set, --map, --json]
  data criterion: [--recipe, --preset, --steps, --set, --map, --json]
  data convert: [--out, --to, --map, --json]
  depth export: [--out, --size, --overwrite, --json]
  depth fit: [--out, --teacher, --size, --steps, --frames, --backbone, --resume, --json]
  depth eval: [--data, --task, --episodes, --provider, --json]
  trials run: [--task, --factors, --level, --episodes, --seed, --textures, --suite, --out, --robot, --realign, --provider,
    --workers, --ray-address, --json]
  trials report: [--out, --json]
  calibrate fisheye: [--board, --square, --out, --charuco, --marker, --robot, --camera, --seconds, --overwrite, --json]
  calibrate realsense: [--out, --device, --size, --rate, --overwrite, --json]
  calibrate mask: [--out, --painted, --robot, --camera, --seconds, --overwrite, --json]
  calibrate hand-eye: [--robot, --board, --square, --charuco, --marker, --camera, --out, --overwrite, --json]
  calibrate tcp: [--robot, --out, --overwrite, --json]
  calibrate table: [--robot, --out, --overwrite, --json]
  calibrate latency: [--robot, --yes, --delays, --out, --overwrite, --json]
  calibrate show: [--json]
  bench policy: [--provider, --threads, --runs, --peer, --json]
  bench depth: [--student, --provider, --threads, --runs, --json]
  bench executor: [--episodes, --json]
  bench live: [--task, --provider, --episodes, --json]
  bench seams: [--task, --delay, --factors, --episodes, --seed, --workers, --json]
  bench scenes: [--episodes, --views, --sheet, --workers, --json]
  bench blind: [--episodes, --json]
  bench trials: [--task, --episodes, --json]
  bench faults: [--only, --runs, --json]
  bench memory: [--minutes, --json]
  bench pusht: [--episodes, --seed, --json]
  bench recording: [--minutes, --kills, --json]
  bench drip: [--steps, --workers, --json]

# Every graph takes these, with these defaults unless `graphs` gives another.
launch_arguments:
  robot: sim
  task: unplug_charger
  bundle: ''
  provider: auto
  rate: ''
  speed: ''
  allow: ''
  monitor: warn
  realign: 'false'
  dry_run: 'false'
  nodes: ''
  record: ''
  record_budget: '20'
  input: ''
  out: ''
  plan: ''
  console: 'false'
  console_host: 127.0.0.1
  console_port: '8750'
  namespace: ''
  log_level: info
  domain: ''
  report: ''
  episodes: '3'
  seed: '10000'
  perturb: ''
  level: hard
  textures: ''
  delays: ''
  compensate: 'true'
  autostart: ''
  window: ''
  video: ''

graphs:
  unplug_charger: {}
  open_ricecooker: {task: open_ricecooker}
  policy: {task: ''}
  perturbation_trials: {}
  teleop_record: {input: gamepad, seed: '0'}

executables: [camera, console, depth, executor, policy, preview, recorder, scribe, simulator, teleop]

services:
  [ami/start, ami/stop, ami/home, ami/release, ami/reset, ami/episode/start, ami/episode/save, ami/episode/fail,
   ami/episode/discard]

published:
  ami/camera/wrist/image: sensor_msgs/msg/Image
  ami/camera/wrist/camera_info: sensor_msgs/msg/CameraInfo
  ami/camera/wrist/depth: sensor_msgs/msg/Image
  ami/camera/wrist/relative_depth: sensor_msgs/msg/Image
  ami/camera/wrist/unmasked/compressed: sensor_msgs/msg/CompressedImage
  ami/observation/wrist/image: sensor_msgs/msg/Image
  ami/observation/inputs: std_msgs/msg/Float64MultiArray
  ami/chunk: trajectory_msgs/msg/JointTrajectory
  ami/chunk_marker: visualization_msgs/msg/Marker
  ami/plan_marker: visualization_msgs/msg/Marker
  ami/plan: trajectory_msgs/msg/JointTrajectory
  ami/gripper_command: sensor_msgs/msg/JointState
  diagnostics: diagnostic_msgs/msg/DiagnosticArray

subscribed:
  ami/chunk: trajectory_msgs/msg/JointTrajectory
  ami/operator_chunk: trajectory_msgs/msg/JointTrajectory
  ami/estop: std_msgs/msg/Bool
  ami/jog: geometry_msgs/msg/Twist

# Commands to run with --json in `files`, and the keys that the last one prints. `a.b` is the key b of a, or of each
# item of a. $MODELS is the folder of shipped models.
json:
  - run: run policy task:=settings/tasks/brief.yaml robot:=settings/robots/small.yaml episodes:=1
    keys: [episodes, successes, outcomes, provider, real_time_factor, latency_ms.p50, latency_ms.p99, model_ms,
      chunks]
  - run: demos unplug_charger --episodes 1 --workers 1 --robot settings/robots/small.yaml --out new
    keys: [episodes, frames, successes]
  - run: data info recordings
    keys: [format, episodes, frames, fps, missing]
  - run: data view recordings/episode_00000.mcap
    keys: [format, episodes, frames, fps, missing]
  - run: data convert recordings --out new.zarr.zip
    keys: [format, episodes, frames, fps, missing]
  - run: data check rollouts
    keys: [format, episodes, frames, fps, missing, problems.episode, problems.kind, problems.detail]
  - run: replay bundle recordings/episode_00000.mcap
    keys: [chunks, rejected, provider, errors, held_out_episodes]
  - run: export bundle --warm
    keys: [bundle, provider]
  - run: trials run bundle $MODELS/unplug_charger --task settings/tasks/brief.yaml --factors none --episodes 1
      --workers 1 --out new; trials report new
    keys: [report, cells.task, cells.policy, cells.factor, cells.level, cells.episodes, cells.successes, cells.low,
      cells.high, cells.endings, comparisons.task, comparisons.condition, comparisons.policies, comparisons.wins,
      comparisons.losses, comparisons.scenes, comparisons.difference, comparisons.p, comparisons.adjusted_p,
      comparisons.winner, comparisons.more_needed]
  - run: calibrate show calibration/lens.yaml
    keys: [fx, fy, cx, cy, k, rms_px]
  - run: calibrate table calibration/table_capture --robot sim
    keys: [kind, robot_file, quality]

# These take minutes, and run only with AMI_SLOW_TESTS=1.
slow_json:
  - run: run open_ricecooker episodes:=1
    keys: [depth_latency_ms]
  - run: data criterion recordings --preset debug --steps 20
    keys: [losses, net_loss, lost, verdict]
  - run: train recordings --preset debug --from checkpoint --set tune_steps=4 --out new
    keys: [checkpoint, final_loss, validation_loss]
  - run: distill checkpoint recordings --set distill_steps=4 --out new
    keys: [checkpoint, final_loss, validation_loss]
  - run: export checkpoint --optimise --out new
    keys: [bundle, max_error, forms.form, forms.ms, forms.errors, forms.kept]
  - run: depth fit recordings --teacher $MODELS/depth_student --size 32 --steps 2 --out new
    keys: [bundle, pictures, final_loss, validation_loss, max_error]
  - run: depth eval $MODELS/depth_student --episodes 1
    keys: [errors.model, errors.condition, errors.frames, errors.abs_rel, errors.within_25]
  - run: doctor
    keys: [checks.name, checks.ok, checks.detail]
  - run: calibrate latency --robot sim --yes
    keys: [kind, robot_file, quality]
  - run: bench policy bundle --runs 2
    keys: [speedup, onnx_ms, torch_ms]
  - run: bench executor --episodes 1
    keys: [submit_ms, tick_ms]
  - run: bench live --episodes 1
    keys: [loop_ms, model_ms, ready_s, policy_mb, imports_torch]
  - run: bench seams --episodes 1 --workers 1
    keys: [runs.delay, runs.prefix, runs.episodes, runs.successes, runs.jump_mm]
  - run: bench depth --runs 1
    keys: [speedup, student_speedup, max_error]
  - run: bench scenes --episodes 0 --views 1 --workers 1
    keys: [cells]
  - run: bench trials --episodes 4
    keys: [real_time_factor, two_workers]
  - run: bench faults --only estop --runs 1
    keys: [runs, violations, faults]
  - run: bench memory --minutes 0.25
    keys: [nodes, worst_change]
  - run: bench recording --minutes 0.05 --kills 1
    keys: [frames, lost_frames, saved_whole, worst_loss_s]
  - run: train recordings --preset debug --method dp --set cameras=[] --out run; export run --out new; bench blind new
      --episodes 1
    keys: [episodes, successes]

# These need a download, a device or another environment.
unrunnable_json:
  depth export: [bundle, max_error]
  bench policy --peer: [rows, name, p50, p99, cpu, parameters, speedup]
  bench drip: [forms]
  bench pusht: [score, standard_error]
