format_version: 1
model_sha256: 8186b38abf46bc66e9acd71e97dd56ab228b37169e8c930509476a71c915c09d
check_sha256: 61a9a8df404a609a64c99dc4a12d976abf730bed17ece7b7d69c2c286fe5ab5b
contract:
  spaces:
    cameras:
      wrist:
        lens:
          width: 128
          height: 128
          fx: 68.0
          fy: 68.0
          cx: 63.666666666666664
          cy: 63.666666666666664
          k: [0.0, 0.0, 0.0, 0.0]
          model: equidistant
        mask: []
        calibrated: true
    rate: 10.0
    image_history: 1
    state_history: 2
    states: [gravity, gripper_width]
    horizon: 10
    action_space: relative_pose
    joints: []
    raw: null
    depth: null
  inputs:
  - name: image_wrist
    role: image
    camera: wrist
    dtype: uint8
    shape: [1, 1, 128, 128, 3]
  - name: state
    role: state
    camera: null
    dtype: float32
    shape: [1, 5]
  - name: noise
    role: noise
    camera: null
    dtype: float32
    shape: [1, 10, 10]
  - name: prefix
    role: prefix
    camera: null
    dtype: float32
    shape: [1, 4, 11]
  outputs:
  - name: actions
    role: actions
    camera: null
    dtype: float32
    shape: [1, 10, 10]
  - name: judgement
    role: judgement
    camera: null
    dtype: float32
    shape: [1, 4]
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
    episodes: 80
    start_poses:
    - [0.5107, 0.1526, 0.2531, 0.7781, -0.6262, 0.0154, 0.0471]
    - [0.4688, 0.0853, 0.2315, 0.7479, -0.6628, 0.0204, 0.0296]
    - [0.5303, 0.098, 0.2786, -0.6843, 0.7282, -0.0174, -0.0329]
    - [0.5174, 0.1128, 0.2645, 0.73, -0.6821, -0.021, 0.0376]
    - [0.4934, 0.1176, 0.2184, -0.6855, 0.727, 0.0399, -0.0041]
    - [0.5191, 0.1638, 0.243, -0.6364, 0.7708, -0.0179, -0.0243]
    - [0.5168, 0.0925, 0.2814, -0.6548, 0.7552, -0.028, -0.0118]
    - [0.5263, 0.1514, 0.2463, 0.7159, -0.6974, -0.0309, -0.0123]
    - [0.5374, 0.165, 0.2137, -0.6122, 0.7906, 0.0004, -0.0161]
    - [0.5143, 0.1377, 0.2481, 0.7181, -0.6939, -0.0024, 0.0538]
    - [0.4601, 0.1781, 0.2647, -0.6224, 0.7826, -0.0048, 0.0063]
    - [0.5351, 0.1628, 0.2143, 0.7905, -0.6123, -0.0077, -0.0111]
    - [0.5564, 0.1256, 0.2791, -0.6473, 0.7621, 0.0026, -0.0154]
    - [0.5133, 0.0966, 0.2543, 0.7147, -0.6987, -0.0317, 0.0066]
    - [0.5378, 0.1749, 0.2515, -0.6728, 0.7378, -0.0556, -0.0036]
    - [0.4824, 0.0917, 0.2419, 0.7713, -0.636, -0.0216, 0.0134]
    - [0.5466, 0.147, 0.2766, 0.7881, -0.6151, 0.0023, 0.0214]
    - [0.4985, 0.1446, 0.2533, 0.7853, -0.6187, -0.0155, -0.0187]
    - [0.5035, 0.167, 0.2298, 0.7092, -0.7048, -0.0051, 0.0166]
    - [0.5334, 0.1287, 0.2452, -0.6163, 0.7866, 0.0361, -0.0139]
    - [0.4977, 0.1139, 0.2571, 0.7808, -0.6234, 0.0188, 0.0367]
    - [0.5264, 0.1578, 0.2199, 0.7894, -0.6126, 0.0082, -0.0376]
    - [0.4662, 0.114, 0.2633, 0.7698, -0.6364, -0.0127, -0.0479]
    - [0.513, 0.1565, 0.2507, -0.6248, 0.7798, 0.0354, -0.0155]
    - [0.5087, 0.133, 0.2717, 0.7706, -0.637, -0.0207, -0.0004]
    - [0.4571, 0.1357, 0.2423, 0.7336, -0.678, -0.0139, -0.0446]
    - [0.4899, 0.0813, 0.2284, 0.7869, -0.6157, 0.0305, 0.0296]
    - [0.5164, 0.0933, 0.283, -0.6985, 0.7148, -0.0207, 0.029]
    - [0.511, 0.115, 0.2563, -0.6564, 0.7542, 0.0156, 0.0117]
    - [0.4804, 0.094, 0.2522, -0.6369, 0.77, 0.0071, -0.0379]
    - [0.5468, 0.1781, 0.2416, 0.7135, -0.6987, -0.0518, -0.0072]
    - [0.5011, 0.1683, 0.2757, 0.7822, -0.6226, 0.0036, 0.0241]
    - [0.5485, 0.1421, 0.2222, -0.6251, 0.7798, 0.0145, -0.0311]
    - [0.459, 0.1361, 0.2479, 0.7671, -0.6415, -0.0063, -0.0052]
    - [0.463, 0.1321, 0.2587, 0.7412, -0.6699, -0.0355, 0.0236]
    - [0.4705, 0.0806, 0.2724, -0.698, 0.7147, 0.0427, 0.0139]
    - [0.5073, 0.0849, 0.2331, -0.6701, 0.7413, -0.0085, -0.0367]
    - [0.4509, 0.154, 0.2867, 0.7116, -0.7024, -0.0142, -0.0057]
    - [0.5062, 0.1771, 0.2277, -0.6718, 0.7396, -0.0144, 0.0381]
    - [0.4879, 0.1127, 0.2554, 0.7197, -0.6936, -0.0134, -0.0276]
    start_width: 0.085
    held_out: [fc57da6759, d349cc1ee9, 845b36b0fe, 1048c42f47, dbb043c452, 9b99d6ae3a, e0495bd9fc, 78fefd7943]
    tuned_steps: null
  network:
    cameras: null
    image_size: 128
    rate: 10.0
    image_history: 1
    state_history: 2
    states: [gravity, gripper_width]
    horizon: 10
    action_space: relative_pose
    angles: []
    relative_to: []
    failures: false
    validation_share: 0.1
    trunk: resnet8
    balance: true
    normalise: range
    state_octaves: 0
    keypoints: 64
    landmarks: true
    zoom: 1.3333333333333333
    latent: 128
    denoiser: mlp
    denoiser_width: 384
    denoiser_depth: 3
    prediction: sample
    denoising_steps: 1
    prefix_steps: 4
    loss: absolute
    noise_draws: 3
    noise_bias: 3.0
    seed: 0
    learning_rate: 0.002
    trunk_learning_rate: 0.003
    ema_decay: 0.995
    mixed_precision: true
    method: invariant
    batch_size: 16
    warm_steps: 3129
    branch_steps: 188
    branch_rate_share: 0.3
    beta: 0.001
    mixing_steps: 939
    alpha: 0.3
    mix_probability: 0.7
    inherit_denoiser: true
    cached_views: 4
    cached_batch_size: 128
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
    colour_dropout: 0.0
    channel_dropout: 0.0
    patch_dropout: 0.0
    pixel_dropout: 0.0
    state_dropout: 0.0
    three_axis: none
    tune_steps: 800
    tune_snapshots: 4
    distill_steps: 1252
    subtraction: weights
    mix_across: samples
    fade: false
    freeze_encoders: true
  encoder_sha256: null
  rounded: false
  judge: {episodes: 16, longest_stall: 0.8, usual_stall: 0.8, ends_holding: true}
