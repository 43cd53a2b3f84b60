# An oriented ship detector for two CPU cores. The path is the one that run.sh writes.
extends: own/detector
sources:
  - data: runs/hrsc/data/train
images: {size: 256, scale: 0.5, poses: 4}
augment: {jitter: 0.35, blur: 0.1}
sampling: {regions: 64, proposals: 128}
balance: 0
schedule: {steps: 1000, batch_size: 8, learning_rate: 6e-4, warmup_steps: 60}
