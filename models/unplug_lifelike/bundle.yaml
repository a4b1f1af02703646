format_version: 1
model_sha256: 0035bbc75fa718e3189b3c9d5ec6c8e03ed4f9a8cbd17ae81efa116c41916060
check_sha256: a4396a58b3a121cf6d24cbb127d7025240859f163015047e033da37e1b6dc4f0
contract:
  spaces:
    cameras:
      wrist:
        lens:
          width: 144
          height: 144
          fx: 76.5
          fy: 76.5
          cx: 71.625
          cy: 71.625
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
    shape: [1, 1, 144, 144, 3]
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
    task: unplug_lifelike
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
    episodes: 50
    start_poses:
    - [0.5044, 0.1735, 0.2753, 0.7474, -0.6634, -0.0329, -0.0169]
    - [0.505, 0.0829, 0.2701, -0.6899, 0.7233, 0.0161, -0.0246]
    - [0.4767, 0.1457, 0.2546, -0.6202, 0.7837, -0.0087, 0.0323]
    - [0.5234, 0.0915, 0.2413, -0.6414, 0.7672, -0.0052, -0.0032]
    - [0.5372, 0.1339, 0.2821, -0.6444, 0.7642, 0.0134, -0.0251]
    - [0.4549, 0.1804, 0.2621, -0.6184, 0.7858, -0.0126, -0.0028]
    - [0.5179, 0.0924, 0.2141, -0.6747, 0.7379, 0.019, -0.0016]
    - [0.5299, 0.1269, 0.2343, 0.7638, -0.6432, 0.0031, -0.054]
    - [0.4603, 0.1279, 0.2291, -0.6831, 0.7303, -0.0105, -0.0032]
    - [0.4528, 0.1237, 0.2488, 0.7785, -0.6258, -0.0479, 0.0018]
    - [0.4925, 0.1757, 0.2762, 0.7673, -0.6403, 0.0138, 0.033]
    - [0.5448, 0.142, 0.2396, -0.6356, 0.7702, -0.0053, 0.0528]
    - [0.5395, 0.1659, 0.2102, -0.6324, 0.7741, -0.0034, -0.0276]
    - [0.5412, 0.1786, 0.2329, -0.6085, 0.7925, 0.0315, 0.025]
    - [0.4969, 0.1374, 0.2697, 0.746, -0.6656, -0.0182, 0.0143]
    - [0.4954, 0.1776, 0.2726, -0.6779, 0.7343, -0.0068, -0.0354]
    - [0.4544, 0.1597, 0.2247, 0.769, -0.6371, 0.0112, 0.0516]
    - [0.5238, 0.0817, 0.2303, 0.7273, -0.6862, 0.0116, 0.0022]
    - [0.4973, 0.0923, 0.2352, 0.7208, -0.693, -0.0127, 0.0049]
    - [0.4813, 0.1718, 0.2843, 0.7136, -0.6999, -0.0307, 0.0041]
    - [0.5193, 0.125, 0.2612, 0.7893, -0.6119, 0.0511, -0.0049]
    - [0.5459, 0.1476, 0.2258, -0.6315, 0.7742, 0.0214, 0.0368]
    - [0.4553, 0.1352, 0.2583, 0.7645, -0.6425, -0.0522, -0.0036]
    - [0.5215, 0.1274, 0.2429, -0.6531, 0.7562, 0.0002, 0.0403]
    - [0.524, 0.1619, 0.2668, -0.6261, 0.7791, 0.0292, -0.0156]
    - [0.4619, 0.1023, 0.2716, 0.758, -0.6503, -0.0074, 0.0498]
    - [0.5055, 0.0971, 0.2507, -0.6429, 0.7659, 0.0115, -0.0043]
    - [0.4796, 0.1742, 0.2421, -0.6493, 0.7589, -0.0162, 0.0471]
    - [0.5036, 0.1583, 0.2366, 0.7853, -0.6181, -0.0084, 0.0348]
    - [0.4523, 0.1037, 0.273, -0.6837, 0.7285, -0.0354, -0.0241]
    - [0.49, 0.139, 0.2299, -0.6313, 0.7748, 0.0085, 0.0344]
    - [0.5478, 0.1102, 0.2573, -0.6426, 0.7642, -0.0557, -0.0055]
    - [0.5315, 0.1253, 0.2354, 0.7355, -0.6751, -0.0576, 0.0023]
    - [0.4701, 0.1317, 0.229, 0.715, -0.6987, -0.007, 0.0244]
    - [0.5021, 0.1768, 0.2827, 0.7759, -0.6295, -0.0403, 0.0098]
    - [0.531, 0.1703, 0.2751, 0.7777, -0.6272, 0.0365, 0.0241]
    - [0.4746, 0.0943, 0.2362, 0.773, -0.6343, -0.0027, 0.0018]
    - [0.4688, 0.091, 0.2774, -0.6216, 0.7822, 0.0301, -0.0298]
    - [0.4941, 0.1286, 0.2209, 0.7065, -0.706, 0.0078, 0.049]
    - [0.544, 0.1467, 0.2711, -0.6553, 0.7543, -0.0064, 0.0392]
    - [0.5105, 0.1533, 0.2188, -0.6765, 0.7355, 0.0234, 0.0283]
    - [0.4836, 0.1418, 0.2685, 0.7258, -0.6878, 0.0088, 0.0098]
    - [0.4628, 0.1251, 0.2394, 0.7566, -0.6522, -0.0461, -0.0099]
    - [0.492, 0.125, 0.2864, -0.6621, 0.7487, 0.0005, -0.0325]
    - [0.5177, 0.1415, 0.2864, -0.6765, 0.7351, -0.0007, 0.043]
    - [0.4909, 0.1471, 0.26, 0.7235, -0.6894, -0.0355, 0.0019]
    - [0.5013, 0.1544, 0.2804, 0.756, -0.6535, 0.0201, 0.0321]
    - [0.5009, 0.0983, 0.2695, 0.7695, -0.6379, 0.0286, -0.01]
    - [0.5271, 0.101, 0.2184, 0.7117, -0.7017, -0.028, -0.0167]
    - [0.5011, 0.0913, 0.2814, 0.7923, -0.6081, 0.019, 0.0449]
    start_width: 0.085
    held_out: [5dbbcf029e, eedc395871, 57f9b48e56, 62d152d0a5, d96943d2b9]
    tuned_steps: null
  network:
    cameras: null
    image_size: 144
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
    zoom: 1.5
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
    warm_steps: 10000
    branch_steps: 600
    branch_rate_share: 0.3
    beta: 0.001
    mixing_steps: 3000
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
    channel_dropout: 0.0
    patch_dropout: 0.0
    pixel_dropout: 0.0
    state_dropout: 0.0
    three_axis: none
    tune_steps: 800
    tune_snapshots: 4
    distill_steps: 4000
    subtraction: weights
    mix_across: samples
    fade: false
    freeze_encoders: true
  encoder_sha256: null
  rounded: false
  judge: {episodes: 10, longest_stall: 3.8, usual_stall: 1.4, ends_holding: true}
