# A detector for two CPU cores: a strong backbone under a narrow head. Paths are those that run.sh writes.
teacher: runs/simd/teacher
sources:
  - data: runs/simd/data/train
  - data: runs/simd/data/calibration # held out from the teacher only: this detector is not calibrated
  - {data: runs/simd/data/nwpu-labelled, weight: 0.05, scale: 2, optional: true}
model:
  backbone: convnext_tiny.fb_in22k_ft_in1k
  normalised: true
  backbone_rate: 0.25
  drop_path: 0.1
  frozen: [stem, stages.0]
  pyramid_width: 96
  head_width: 512
  anchor_scale: 6
  proposals: 1000
images: {size: 256, scale: 0.625, focus: 0.9}
augment: {jitter: 0.5, colour: 0.3, blur: 0.25}
prompts: {long_views: 1, cached: 0}
sampling: {anchors: 128, regions: 64, proposals: 150}
loss: {sacl: 0.5, box: 2}
balance: 0.6
schedule:
  steps: 1600
  batch_size: 8
  muon: [neck, proposer, head]
  learning_rate: 6e-4
  warmup_steps: 60
  max_gradient_norm: 5
