# Learns the parts of aircraft from rendered ones alone, which come in every combination. Paths are those of run.sh.
clip: {name: ViT-B-32-quickgelu, weights: openai}
sources:
  - data: runs/aircraft/data/rendered
model:
  backbone: convnext_tiny.fb_in22k_ft_in1k
  normalised: true
  backbone_rate: 0.25
  frozen: [stem, stages.0]
  pyramid_width: 96
  head_width: 256
  part_heads: 6
  anchor_scale: 6
  proposals: 300
images: {size: 128, scale: 0.66, focus: 1}
augment: {jitter: 0.15, colour: 0.3, blur: 0.15}
prompts: {long_views: 1, cached: 0}
sampling: {anchors: 64, regions: 16, proposals: 32}
loss: {sacl: 1}
schedule:
  steps: 1200
  batch_size: 16
  muon: [backbone, neck, proposer, head]
  learning_rate: 6e-4
  warmup_steps: 30
  max_gradient_norm: 5
