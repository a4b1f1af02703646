"""The training settings, grouped by what they configure. The reference page is generated from these docstrings."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from ami_core.common.errors import AmiError, UnknownName
from ami_core.common.settings_files import Strict, validate
from ami_core.policy.spaces import ActionSpace, Spaces, StateName
from ami_core.sensors.depth.channel import Depth
from ami_tools.data.episodes.episode import Episode

MethodName = Literal["dp", "invariant", "ami-soft", "ami-hard"]
Prediction = Literal["sample", "v", "epsilon"]
Steps = Annotated[int, Field(ge=1, le=10_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
DropoutRate = Annotated[float, Field(ge=0, le=0.9)]
Width = Annotated[int, Field(ge=8, le=2048, multiple_of=8)]


class Group(Strict):
    model_config = ConfigDict(use_attribute_docstrings=True)


class DataSettings(Group):
    """What the policy observes, what its actions mean, and which episodes it learns from."""

    cameras: tuple[str, ...] | None = None
    """The names of the cameras to use. Unset means all of the dataset's, and `[]` means none."""
    image_size: Annotated[int, Field(ge=32, le=518)] = 96
    """The side, in pixels, to which the centred square of each image is resized. DINOv2 needs a multiple of 14."""
    rate: Annotated[float, Field(ge=1, le=100)] = 10
    """The rate of the observations and of an action chunk's steps, in Hz."""
    image_history: Annotated[int, Field(ge=1, le=8)] = 1
    """The number of frames of each camera in one observation."""
    state_history: Annotated[int, Field(ge=1, le=8)] = 2
    """The number of robot states in one observation."""
    states: Annotated[tuple[StateName, ...], Field(min_length=1)] = ("gravity", "gripper_width")
    """The parts of the state vector. `gravity` is its direction in the frame of the tool centre point (TCP).
    `tcp_pose` is in the base frame, which suits a fixed camera. `tcp_motion` holds the earlier poses relative to the
    present one: a policy that sees its own velocity learns to continue it, and can oscillate behind the arm's latency.
    `wrench` (not tared) and `imu` are the robot file's signals of those names."""
    horizon: Annotated[int, Field(ge=4, le=128)] = 16
    """The number of steps in an action chunk. Step 0 is the present."""
    action_space: ActionSpace = "relative_pose"
    """`relative_pose` is a pose relative to the present TCP, as in UMI. `joints` is absolute joint angles, which tie
    the policy to one arm. The commanded gripper width follows either. An arm of five joints always gets `joints`, as
    its actions and among its `states`."""
    angles: tuple[int, ...] = ()
    """For a dataset of raw vectors: the state's columns that wrap around. The policy sees their sine and cosine."""
    relative_to: tuple[int | None, ...] = ()
    """For a dataset of raw vectors: for each column of the action, the state's column that it is an offset from, or
    `null` to leave it as it is."""
    failures: bool = False
    """Also imitate the episodes that are marked as failed."""
    validation_share: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """The share of the episodes that is held out for validation."""

    def spaces(self, episode: Episode, depth: Depth | None = None) -> Spaces:
        """The observation and action spaces for a dataset whose first episode is `episode`."""
        for camera in self.cameras or ():
            if camera not in episode.frames:
                raise UnknownName("camera", camera, episode.frames)
        names, size = episode.frames if self.cameras is None else self.cameras, self.image_size
        chosen = self.model_dump(include=set(Spaces.model_fields))
        chosen["cameras"] = {name: episode.frames[name].view.at_size(size, size) for name in names}
        if depth:  # A model serves every camera, and a sensor those that have one.
            served = tuple(name for name in names if depth.sha256 or episode.frames[name].depths)
            if not served:
                raise AmiError(f"{episode.name} has no {'camera' if depth.sha256 else 'measured depth'} for --depth.")
            chosen["depth"] = depth.model_copy(update={"cameras": served})
        if episode.has_arm:
            if episode.needs_joint_space:
                chosen |= {"action_space": "joints", "states": tuple(dict.fromkeys([*self.states, "joints"]))}
            chosen["joints"] = episode.joint_names if "joints" in (chosen["action_space"], *chosen["states"]) else ()
        else:
            sizes = {f"{name}_size": episode.signals[name].rows.shape[1] for name in ("state", "action")}
            chosen["raw"] = sizes | {"angles": self.angles, "relative_to": self.relative_to, "columns": episode.columns}
        return validate(Spaces, chosen, "--set")


class ModelSettings(Group):
    """An encoder turns images and state into a latent Z, and a denoiser turns Z and noise into an action chunk."""

    backbone: Literal["cnn", "resnet8", "resnet18", "dinov2"] = "cnn"
    """The image backbone. `cnn` has four layers and needs no download. `resnet8` is ResNet-18's frozen stem and three
    of its first four blocks. `dinov2` is DINOv2-S/14."""
    pretrained: str = "auto"
    """The backbone's initial weights: a Hugging Face name, a folder with `model.safetensors`, or `none`. `auto` is
    `timm/resnet18.a1_in1k` for the ResNets and `facebook/dinov2-small` for DINOv2."""
    balance: bool = False
    """Standardise each channel of each image, on the robot too, to remove the light's strength and colour."""
    normalise: Literal["range", "deviation"] = "range"
    """Scale states and actions by their `range`, or by their standard `deviation`, which suits rare large values."""
    state_octaves: Annotated[int, Field(ge=0, le=8)] = 0
    """Octaves of sines and cosines of the state that are added as inputs, to resolve fine positions."""
    keypoints: Width = 32
    """The number of spatial-softmax keypoints in each image."""
    landmarks: bool = False
    """Learn to find the place of the grasp in the first camera's images, and steer by that alone while the fingers are
    open. It needs a calibrated wrist camera, and demonstrations that end holding what they grasped. `ami learn` turns
    it on if they do."""
    zoom: Annotated[float, Field(ge=1, le=4)] = 1
    """The backbone sees only the middle of the first camera's images: this many times fewer pixels across than
    `image_size`. With `landmarks`, `ami learn` chooses both from where the grasp appears in the demonstrations."""
    latent: Width = 128
    """The size of the latent Z."""
    denoiser: Literal["mlp", "unet"] = "mlp"
    """A residual MLP, or Diffusion Policy's 1-D U-Net."""
    denoiser_width: Width = 384
    """The width of the MLP, or of the U-Net's first level. Each further level is twice as wide."""
    denoiser_depth: Annotated[int, Field(ge=1, le=6)] = 3
    """The number of the MLP's residual blocks, or of the U-Net's levels."""
    prediction: Prediction = "sample"
    """What the denoiser predicts: the clean chunk (`sample`), the velocity (`v`), or the noise (`epsilon`), which
    needs more denoising steps."""
    denoising_steps: Annotated[int, Field(ge=1, le=32)] = 4
    """The number of DDIM steps at inference. They are unrolled in the exported graph."""
    prefix_steps: Annotated[int, Field(ge=0, le=32)] = 0
    """The longest action prefix (real-time chunking): the steps that the arm is already committed to, which a new
    chunk must continue. 0 turns it off."""


class LossSettings(Group):
    """The diffusion loss."""

    loss: Literal["squared", "absolute"] = "squared"
    """The error to minimise. Squared errors spend a small network on what no image can tell it, such as the
    operator's pace."""
    noise_draws: Annotated[int, Field(ge=1, le=16)] = 2
    """The number of noise draws for each sample. They share one pass through the encoder."""
    noise_bias: Annotated[float, Field(ge=1, le=16)] = 1
    """Above 1, training favours high noise levels, where the denoiser must rely on the observation."""


class OptimiserSettings(Group):
    """AdamW, with a linear warm-up and a cosine decay in each stage."""

    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds the initial weights, the validation split, the batches and the augmentations."""
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    """The peak learning rate of all but the image backbones."""
    backbone_learning_rate: Annotated[float, Field(gt=0, le=0.1)] = 1e-3
    """The peak learning rate of the image backbones."""
    ema_decay: Annotated[float, Field(ge=0, lt=1)] = 0.995
    """The decay of the weights' exponential moving average, which is what gets exported."""
    mixed_precision: bool = True
    """Compute in bfloat16 or float16, where the hardware supports it."""


class StageSettings(Group):
    """Every method is a series of stages of one training loop, and begins with the same warm start."""

    method: MethodName = "ami-soft"
    """`dp` is a plain diffusion policy: warm start, then the normal stage. `invariant` has the invariant stage, with
    its information bottleneck, in place of the normal one. `ami-soft` and `ami-hard` have both, then the mixing stage.
    `--method` sets it too."""
    batch_size: Annotated[int, Field(ge=2, le=4096)] = 64
    """The number of samples in a batch. Under torchrun, each process takes this many."""
    warm_steps: Steps = 6000
    """The length of the warm start, in optimiser steps."""
    branch_steps: Steps = 3000
    """The length of the normal stage, and of the invariant stage."""
    branch_rate_share: Annotated[float, Field(gt=0, le=1)] = 1
    """A factor on both learning rates in the normal, invariant and mixing stages."""


class AmiSettings(Group):
    """AMI is Adaptive Mixing of non-Invariant information. It trains a Normal Net and an Invariant Net, and takes the
    difference of their weights as a Non-Invariant Net. The mixing stage then trains a denoiser on the invariant
    embedding and on the non-invariant one, which is mixed between samples. Nothing is mixed at inference."""

    beta: Annotated[float, Field(ge=0, le=100)] = 1e-3
    """The weight β in the Invariant Net's loss, which is the diffusion loss plus β·Î(X; Z). Î is the mutual
    information of observation and latent in nats, as MINE (Mutual Information Neural Estimation) estimates it."""
    mixing_steps: Steps = 8000
    """The length of the mixing stage, in optimiser steps."""
    alpha: Annotated[float, Field(gt=0, le=100)] = 0.3
    """The mixing weight is drawn from Beta(α, α). `ami-hard` mixes the values of two embeddings, and `ami-soft` only
    their mean and standard deviation."""
    mix_probability: Share = 0.7
    """The share of the samples whose non-invariant embedding is mixed."""
    inherit_denoiser: bool = False
    """Begin the mixing stage with the Invariant Net's denoiser, and not with a new one."""
    cached_views: Annotated[int, Field(ge=1, le=64)] = 4
    """The mixing stage and distillation train on cached latents, this many for each sample. The first is of the
    recorded images, and the others of augmented ones."""
    cached_batch_size: Annotated[int, Field(ge=2, le=4096)] = 2
    """The smallest batch of a stage that trains on cached latents. A larger `batch_size` takes its place."""


class AugmentationSettings(Group):
    """Random changes to the training samples. All frames of one sample get the same change. The dropouts and
    `three_axis` are forms of DRIP (Data Reduction with Invariance-Preserving), which removes information from the
    input without removing what decides the action."""

    shift: Annotated[float, Field(ge=0, le=0.25)] = 0.02
    """The largest offset of a random crop of every sample, as a share of the image's height."""
    jitter: Share = 0.1
    """Each channel of every sample is multiplied by a gain between 1 − jitter and 1 + jitter."""
    colour_jitter: Share = 0
    """The share of the samples whose brightness, contrast, saturation and hue change. Set it to 0 if colour decides
    the task."""
    overlay: Share = 0
    """The share of the samples that are blended with a random pattern."""
    relight: Share = 0
    """The share of the samples that get a light of 0.2 to 3 times the strength, in any colour, with shadows and
    clipped highlights."""
    repaint: Share = 0
    """The share of the samples in which some surfaces get a new colour or pattern, and keep their shading. The
    surfaces are the dataset's eight commonest colours. Set it to 0 if colour decides the task."""
    remount: Share = 0
    """The share of the samples that are reprojected as if the camera had turned and slid. The action stays the same,
    so the policy learns to steer the fingers that it sees."""
    remount_turn: Annotated[float, Field(ge=0, le=30)] = 11
    """The largest rotation of `remount` about each axis, in degrees."""
    remount_travel: Annotated[float, Field(ge=0, le=0.25)] = 0.07
    """The largest translation of `remount` along each axis, as a share of the distance to the work. More costs
    precision. A fixed camera can be knocked further than a wrist camera, so give it 0.15."""
    surface_loss: Annotated[float, Field(ge=0, le=100)] = 0
    """The weight of an auxiliary segmentation loss in the warm start: the backbone must tell which of `repaint`'s
    surfaces each part of an augmented image was recorded as."""
    colour_dropout: DropoutRate = 0
    """For a camera with depth: the share of the samples that keep only their depth. A policy that always has colour
    learns to ignore depth."""
    channel_dropout: DropoutRate = 0
    """DRIP: the probability that a whole channel of colour or depth is zeroed. The DRIP paper uses 0.2."""
    patch_dropout: DropoutRate = 0
    """DRIP: the probability that a square is zeroed. Squares have 4 to 32 pixels, up to a quarter of the side."""
    pixel_dropout: DropoutRate = 0
    """DRIP: the probability that a single value of an image is zeroed."""
    state_dropout: DropoutRate = 0
    """DRIP: the probability that an entry of the normalised state is zeroed."""
    three_axis: Literal["none", "projection", "norm", "vae"] = "none"
    """DRIP for the `wrench` and `imu` states. `projection` projects each vector on a random plane, in training only.
    `norm` keeps only its length, and `vae` only what a small frozen autoencoder rebuilds, on the robot too."""

    @property
    def changes_appearance(self) -> bool:
        return any((self.colour_jitter, self.overlay, self.relight, self.repaint))


class FineTuningSettings(Group):
    """For runs that start from a checkpoint. Fine-tuning (`ami train --from`) trains every weight, by default at a
    learning rate of at most 3e-4 and with no episode held out."""

    tune_steps: Steps = 800
    """The length of fine-tuning, in optimiser steps."""
    tune_snapshots: Annotated[int, Field(ge=1, le=50)] = 4
    """The number of snapshots that fine-tuning keeps beside step 0: at its last step, at half of that, and so on."""
    distill_steps: Steps = 4000
    """The length of `ami distill`, in optimiser steps."""


class ExperimentSettings(Group):
    """Variants of AMI, for ablations. No preset or recipe changes them."""

    subtraction: Literal["weights", "warm_start", "outputs"] = "weights"
    """How the Non-Invariant Net is made. `weights` is the Normal Net's weights minus the Invariant Net's, and
    `warm_start` adds that difference to the warm start's. `outputs` subtracts the two nets' embeddings."""
    mix_across: Literal["samples", "scenes"] = "samples"
    """Mix with another of the batch's `samples` or, with `scenes`, with another cached view of the same sample."""
    fade: bool = False
    """Weaken the non-invariant embedding when it is far out of its training distribution."""
    freeze_encoders: bool = True
    """Freeze the encoders in the mixing stage. Otherwise it trains them too, on images and not on cached latents."""
