# A small detector for two CPU cores. Paths are those that run.sh writes.
teacher: runs/simd/teacher
sources:
  - data: runs/simd/data/train
  - {data: runs/simd/data/nwpu-labelled, weight: 0.1, scale: 2, optional: true}
model:
  backbone: convnext_atto.d2_in1k
  backbone_rate: 0.5
  pyramid_width: 64
  head_width: 512
  anchor_scale: 6
  proposals: 1000
images: {size: 256, scale: 0.625, focus: 0.9}
augment: {jitter: 0.4, colour: 0.2}
prompts: {long_views: 1}
sampling: {anchors: 128, regions: 64, proposals: 200}
loss: {sacl: 0.5, box: 2}
balance: 0.5
schedule:
  steps: 6000
  batch_size: 8
  learning_rate: 6e-4
  warmup_steps: 100
  max_gradient_norm: 5
