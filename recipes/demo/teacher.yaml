# A CLIP small enough to learn in a minute: an ImageNet ConvNeXt as its image tower and a new text tower.
sources:
  - data: runs/demo/data/seed
model:
  weights: timm
  custom:
    embed_dim: 64
    vision_cfg: {timm_model_name: convnext_atto.d2_in1k}
    text_cfg: {width: 64, heads: 2, layers: 2}
lora: null
train_all: true
crop: {size: 64, context: 0.1}
augment: {jitter: 0.05}
schedule:
  steps: 400
  max_minutes: 2
  batch_size: 32
  learning_rate: 6e-4
  warmup_steps: 30
  max_gradient_norm: 1
