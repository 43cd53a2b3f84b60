# Learns from the seed scenes' own labels and from the labels that the teacher gave the corpus.
teacher: runs/demo/teacher
sources:
  - data: runs/demo/data/seed
  - data: runs/demo/data/corpus-labelled
model:
  backbone: convnext_atto.d2_in1k
  normalised: true
  backbone_rate: 0.5
  pyramid_width: 48
  head_width: 256
  part_heads: 6
  proposals: 1000
images: {size: 256}
prompts: {long_views: 16}
sampling: {anchors: 128, regions: 96, proposals: 200}
loss: {box: 2}
schedule:
  steps: 900
  max_minutes: 6
  batch_size: 4
  muon: [neck, proposer, head]
  learning_rate: 1e-3
  warmup_steps: 50
  max_gradient_norm: 5
