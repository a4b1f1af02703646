format_version: 1
model_sha256: f53ff0380c82007e6813fccad2c3d4ae09f7de96808badf696543594db16c1d0
check_sha256: 3a7d381f86b55ea4faa9212e85ea9afee57e7b23057767261a71195c132f0d75
contract:
  spaces:
    cameras:
      wrist:
        lens:
          width: 72
          height: 72
          fx: 38.25
          fy: 38.25
          cx: 35.8125
          cy: 35.8125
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
    depth:
      cameras: [wrist]
      model: a student of DINOv2 with a fitted depth head
      sha256: fe645c568e4413bc627d379cefe200c3096a8d92194af65b8ccb667e841cdf03
  inputs:
  - name: image_wrist
    role: image
    camera: wrist
    dtype: uint8
    shape: [1, 1, 72, 72, 4]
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
    task: open_ricecooker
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
    episodes: 300
    start_poses:
    - [0.5107, 0.1529, 0.2935, 0.779, -0.625, 0.0157, 0.0477]
    - [0.4908, 0.0845, 0.2539, -0.684, 0.7282, -0.0411, 0.0131]
    - [0.5189, 0.1642, 0.284, -0.6363, 0.7708, -0.0186, -0.0243]
    - [0.5219, 0.1145, 0.2866, -0.6384, 0.7687, -0.0206, -0.0345]
    - [0.4599, 0.1786, 0.3055, -0.6235, 0.7818, -0.005, 0.0065]
    - [0.5491, 0.1587, 0.2597, -0.647, 0.7611, -0.0405, 0.0194]
    - [0.4826, 0.091, 0.2819, 0.7714, -0.6358, -0.0219, 0.0139]
    - [0.4953, 0.1708, 0.3148, -0.6092, 0.7913, -0.0042, 0.0523]
    - [0.4976, 0.1138, 0.2982, 0.7805, -0.6237, 0.0196, 0.037]
    - [0.5296, 0.1395, 0.2827, 0.7566, -0.6533, -0.0212, -0.0171]
    - [0.4565, 0.1356, 0.2822, 0.7336, -0.6779, -0.0147, -0.0449]
    - [0.5204, 0.1747, 0.2554, 0.7522, -0.6585, 0.0181, 0.015]
    - [0.5468, 0.1792, 0.2815, 0.7144, -0.6977, -0.0527, -0.0072]
    - [0.4779, 0.0843, 0.2615, 0.7243, -0.688, -0.0094, 0.0442]
    - [0.4708, 0.0803, 0.3127, -0.698, 0.7147, 0.0434, 0.0144]
    - [0.5427, 0.1747, 0.3193, 0.7511, -0.659, -0.037, 0.0178]
    - [0.5138, 0.1575, 0.3096, -0.6541, 0.7563, 0.0111, 0.0014]
    - [0.4731, 0.1464, 0.2642, 0.7589, -0.6504, -0.0201, 0.0264]
    - [0.52, 0.1657, 0.2832, -0.6345, 0.7727, 0.0087, -0.0164]
    - [0.4662, 0.1578, 0.3134, -0.7027, 0.7114, -0.0129, -0.0019]
    - [0.5418, 0.1569, 0.3016, 0.7212, -0.6895, -0.0081, 0.0663]
    - [0.5383, 0.134, 0.299, -0.6506, 0.7593, -0.0065, 0.0063]
    - [0.4569, 0.1503, 0.2578, 0.773, -0.634, 0.0142, -0.0177]
    - [0.5126, 0.121, 0.2674, -0.633, 0.7724, -0.016, 0.0492]
    - [0.5043, 0.1173, 0.3284, 0.7185, -0.6954, -0.0144, -0.0045]
    - [0.5286, 0.1671, 0.2758, 0.7556, -0.6535, 0.0439, -0.0081]
    - [0.4509, 0.1307, 0.3072, -0.6989, 0.7148, 0.0101, -0.0212]
    - [0.5409, 0.1303, 0.3196, -0.6463, 0.7615, 0.0091, 0.048]
    - [0.4969, 0.1019, 0.2635, 0.7178, -0.6958, 0.0109, 0.0234]
    - [0.4772, 0.1571, 0.2711, 0.7398, -0.6715, -0.0036, 0.0416]
    - [0.5325, 0.0907, 0.2747, 0.7487, -0.6625, 0.0001, 0.0218]
    - [0.4711, 0.1665, 0.278, 0.7474, -0.6639, 0.0053, -0.0248]
    - [0.4853, 0.0809, 0.2881, -0.6811, 0.732, 0.017, 0.0012]
    - [0.4613, 0.1784, 0.3298, -0.6313, 0.7739, 0.0486, 0.0101]
    - [0.4528, 0.0855, 0.3027, 0.7888, -0.6127, -0.0152, -0.0465]
    - [0.5305, 0.1027, 0.2701, -0.6701, 0.7404, -0.0518, -0.0067]
    - [0.4797, 0.1762, 0.3188, 0.7111, -0.702, 0.0379, -0.0021]
    - [0.4525, 0.1105, 0.3065, -0.6456, 0.7635, -0.0183, 0.0023]
    - [0.5115, 0.0919, 0.3096, 0.7752, -0.6315, -0.0153, -0.0025]
    - [0.4666, 0.1449, 0.2965, -0.6437, 0.7651, -0.0041, -0.0193]
    - [0.5027, 0.1174, 0.2549, 0.7163, -0.6972, 0.0157, 0.0242]
    - [0.4963, 0.0894, 0.2808, -0.6361, 0.7711, -0.0227, -0.0163]
    - [0.4912, 0.1261, 0.3148, 0.7189, -0.6938, 0.022, -0.0375]
    - [0.4955, 0.138, 0.3201, -0.6244, 0.7805, 0.0208, 0.0227]
    - [0.5086, 0.1777, 0.318, 0.7534, -0.6564, -0.0177, -0.0351]
    - [0.4899, 0.153, 0.2781, 0.778, -0.6276, 0.0097, 0.0254]
    - [0.5488, 0.1701, 0.2765, 0.7807, -0.6234, -0.0282, -0.0336]
    - [0.5337, 0.1159, 0.2996, -0.6791, 0.7324, 0.0016, -0.049]
    - [0.4739, 0.1519, 0.3183, -0.6222, 0.7828, -0.0031, -0.0067]
    - [0.5352, 0.1068, 0.2688, -0.7056, 0.7078, -0.0247, -0.0229]
    - [0.4655, 0.1334, 0.3157, 0.7634, -0.6441, 0.045, -0.0165]
    - [0.4636, 0.1743, 0.267, 0.7361, -0.6768, -0.011, 0.0014]
    - [0.5003, 0.1367, 0.254, -0.6231, 0.7813, -0.0201, -0.0299]
    - [0.454, 0.1241, 0.2701, -0.6448, 0.7636, 0.0336, -0.002]
    - [0.5248, 0.1103, 0.2568, -0.6433, 0.7647, -0.0372, 0.005]
    - [0.4947, 0.107, 0.2616, 0.76, -0.6479, 0.0085, 0.0516]
    - [0.4832, 0.1045, 0.3096, -0.6924, 0.7206, 0.0376, -0.0035]
    - [0.4748, 0.1588, 0.2968, 0.7774, -0.6275, 0.0408, 0.0126]
    - [0.4626, 0.0987, 0.3195, 0.7115, -0.7019, 0.019, 0.0267]
    - [0.4933, 0.1586, 0.2679, -0.6732, 0.7382, 0.0048, 0.0434]
    start_width: 0.085
    held_out: [e30ac95f58, aba6d22362, 04ad98593a, 928934cf4e, 6ae3f3f310, 4c46f239fc, 72d695ffc1, 9f62c6119f, 8b3ebd6244,
      '6755878275', 1cd623dc08, 6ab86798c2, fd4eddbec5, cd570be541, d250e4ff9f]
    tuned_steps: null
  network:
    cameras: null
    image_size: 72
    rate: 10.0
    image_history: 1
    state_history: 2
    states: [gravity, gripper_width]
    horizon: 10
    action_space: relative_pose
    angles: []
    relative_to: []
    failures: false
    validation_share: 0.05
    trunk: resnet8
    balance: true
    normalise: range
    state_octaves: 0
    keypoints: 64
    landmarks: false
    zoom: 1.0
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
    batch_size: 32
    warm_steps: 7000
    branch_steps: 400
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
    colour_dropout: 0.0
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
  judge: {episodes: 60, longest_stall: 1.0, usual_stall: 0.8, ends_holding: false, stage_seconds: null}
