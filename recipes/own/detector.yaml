# A detector for your own data, on a CPU or a GPU. Scale and crop size follow from the objects' sizes.
# Add `sources`. With a `teacher`, its text tower takes the place of this CLIP's.
clip: {name: ViT-B-32-quickgelu, weights: openai}
model:
  backbone: convnext_tiny.fb_in22k_ft_in1k
  normalised: true
  backbone_rate: 0.25
  drop_path: 0.15
  frozen: [stem, stages.0]
  pyramid_width: 96
  head_width: 512
  anchor_scale: 6
  proposals: 1000
images: {size: auto, scale: auto, focus: 0.9}
augment: {jitter: 0.5, colour: 0.3, blur: 0.25}
prompts: {long_views: 1, cached: 0}
sampling: {anchors: 128, regions: 96, proposals: 200}
loss: {sacl: 0.5, box: 2}
balance: 0.6
schedule:
  steps: 1500
  batch_size: 4
  muon: [neck, proposer, head]
  learning_rate: 5e-4
  warmup_steps: 100
  max_gradient_norm: 5
