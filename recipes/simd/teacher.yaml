# OpenAI's CLIP ViT-B/32, tuned on SIMD's train split with LoRA alone. Paths are those that run.sh writes.
sources:
  - data: runs/simd/data/train
model: {name: ViT-B-32-quickgelu, weights: openai}
lora: {rank: 16, alpha: 4}
crop: {size: 160, context: 0, margin: 32, poses: 2}
augment: {any_angle: true, jitter: 0.1, colour: 0.4}
prompts: {long_views: 1}
balance: 0.8
schedule:
  steps: 700
  batch_size: 24
  learning_rate: 1e-3
  warmup_steps: 20
  weight_decay: 0.01
  max_gradient_norm: 1
