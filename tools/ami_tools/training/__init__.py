"""Training and export. Each part imports only those above it, and all but `settings` and `commands` import torch.

settings       what a run can be told, with the presets and recipes
loop           the one training loop, for any objective
models         the policy's networks
augmentations  random changes to the training images and states
batches        batches of samples, or of their cached latents
checkpoint     a run's folder
methods        AMI, its baselines, fine-tuning and distillation
export         from a checkpoint to a bundle of ONNX graphs
depth          exporting and fitting depth models
train          one run, from datasets to a checkpoint
criterion      whether an augmentation is safe
commands       `train`, `distill` and `export`, for the command line and the Python API
"""
