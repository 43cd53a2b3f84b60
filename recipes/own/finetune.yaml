# Fine-tuning any slip detector on your own data. Add `sources`, and the model to `start_from`.
model: {backbone_rate: 0.25}
images: {size: auto, scale: auto, focus: 0.9}
augment: {jitter: 0.5, colour: 0.3, blur: 0.25}
prompts: {long_views: 1, cached: 0}
sampling: {anchors: 128, regions: 96, proposals: 200}
loss: {sacl: 0.5, box: 2}
balance: 0.6
schedule:
  steps: 500
  batch_size: 4
  learning_rate: 4e-4
  warmup_steps: 30
  max_gradient_norm: 5
