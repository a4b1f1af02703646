format_version: 1
model_sha256: 1e34d15f7d0c6e02e903145755f2b5c418abd8800aa0e50baa121ae2048dc04b
check_sha256: fd9b37e41eb9fd54b31bc3abbca51cc8fe798612527486c27c06b949745549a5
contract:
  spaces:
    cameras:
      wrist:
        lens:
          width: 32
          height: 32
          fx: 17.0
          fy: 17.0
          cx: 15.916666666666666
          cy: 15.916666666666666
          k: [0.0, 0.0, 0.0, 0.0]
          model: equidistant
        mask: []
        calibrated: true
    rate: 10.0
    image_history: 1
    state_history: 2
    states: [gravity, gripper_width]
    horizon: 16
    action_space: relative_pose
    joints: []
    raw: null
    depth: null
  inputs:
  - name: image_wrist
    role: image
    camera: wrist
    dtype: uint8
    shape: [1, 1, 32, 32, 3]
  - name: state
    role: state
    camera: null
    dtype: float32
    shape: [1, 5]
  - name: noise
    role: noise
    camera: null
    dtype: float32
    shape: [1, 16, 10]
  outputs:
  - name: actions
    role: actions
    camera: null
    dtype: float32
    shape: [1, 16, 10]
  - name: novelty
    role: novelty
    camera: null
    dtype: float32
    shape: [1, 1, 2]
  provenance:
    task: unplug_charger
    rig:
      simulated: true
      gripper: robotiq_2f_85
      tcp:
        position: [0.0, 0.0, 0.16]
        quaternion: [0.0, 0.0, 0.0, 1.0]
      camera_mounts:
        wrist:
          position: [0.0, -0.075, 0.055]
          quaternion: [-0.130526, 0.0, 0.0, 0.991445]
      handheld: false
      measured_widths: false
    episodes: 2
    start_poses:
    - [0.5107, 0.1529, 0.2535, 0.779, -0.625, 0.0157, 0.0477]
    - [0.5328, 0.1209, 0.254, -0.6926, 0.7201, 0.0153, 0.0396]
    start_width: 0.085
    held_out: [d4a6f4e30f]
    tuned_steps: null
  network:
    shift: 0.0
    jitter: 0.0
    colour_jitter: 0.05
    overlay: 0.05
    relight: 0.4
    repaint: 0.7
    remount: 0.5
    remount_turn: 11.0
    remount_travel: 0.07
    surface_loss: 0.1
    channel_dropout: 0.0
    patch_dropout: 0.0
    pixel_dropout: 0.0
    state_dropout: 0.0
    three_axis: none
    seed: 0
    learning_rate: 0.003
    trunk_learning_rate: 0.001
    ema_decay: 0.995
    mixed_precision: false
    method: ami-soft
    cameras: null
    image_size: 32
    rate: 10.0
    image_history: 1
    state_history: 2
    states: [gravity, gripper_width]
    horizon: 16
    action_space: relative_pose
    angles: []
    relative_to: []
    failures: false
    prefix_steps: 0
    trunk: cnn
    balance: true
    normalise: range
    state_octaves: 0
    keypoints: 8
    latent: 8
    denoiser: mlp
    denoiser_width: 16
    denoiser_depth: 1
    prediction: sample
    denoising_steps: 2
    warm_steps: 40
    branch_steps: 20
    mixing_steps: 80
    batch_size: 16
    noise_draws: 2
    validation_share: 0.05
    loss: squared
    noise_bias: 1.0
    branch_rate_share: 1.0
    beta: 0.001
    alpha: 0.3
    mix_probability: 0.7
    mix_across: samples
    subtraction: weights
    fade: false
    inherit_denoiser: false
    freeze_encoders: true
    cached_batch_size: 2
    cached_views: 1
    tune_steps: 800
    tune_snapshots: 4
    distill_steps: 4000
  encoder_sha256: null
  rounded: true
