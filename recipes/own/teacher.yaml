# A teacher for your own data, on a CPU or a GPU: OpenAI's CLIP ViT-B/32 under LoRA. Add `sources`.
model: {name: ViT-B-32-quickgelu, weights: openai}
lora: {rank: 16, alpha: 4}
crop: {size: 160, context: 0, margin: 32, poses: 4}
augment: {any_angle: true, jitter: 0.1, colour: 0.4}
prompts: {long_views: 1}
balance: 0.8
schedule:
  steps: 400
  batch_size: 24
  learning_rate: 1e-3
  warmup_steps: 20
  weight_decay: 0.01
  max_gradient_norm: 1
