# The backbone that learned the parts, as the image tower of a small CLIP. ViT-B/32's patches are larger than an engine.
sources:
  - data: runs/aircraft/data/real
  - {data: runs/aircraft/data/rendered, weight: 0.75}
model:
  weights: none
  custom:
    embed_dim: 128
    vision_cfg: {timm_model_name: convnext_tiny}
    text_cfg: {width: 64, heads: 2, layers: 2}
image_weights: runs/aircraft/backbone.safetensors
lora: null
train_all: true
crop: {size: 128, context: 0.1, poses: 4}
augment: {any_angle: true, jitter: 0.1, colour: 0.3, blur: 0.15}
prompts: {long_views: 1}
schedule: {steps: 350, batch_size: 16, learning_rate: 2e-4, warmup_steps: 20, max_gradient_norm: 1}
