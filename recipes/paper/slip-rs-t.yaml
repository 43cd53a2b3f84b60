# SLIP-RS* with ConvNeXt-T, trained with attribute supervision (section 4.1).
# List each public set as a source of its own: a category is a negative only where it is annotated.
teacher: runs/paper/teacher
sources:
  - data: data/rs-attribute-o
  - data: data/rs-attribute-c
model:
  backbone: convnext_tiny.dinov3_lvd1689m
  weights: timm
  oriented: false
images: {size: 1024}
augment: {flips: true, turns: false}
prompts: {negatives: 10, long_views: 64, scoring: joined}
sampling: {assigner: rfla, hard_anchors: 0}
loss: {presence: 1, focal: 0, quality: false, smoothing: 0}
detection: {min_objectness: 0.0003, box_voting: false}
schedule:
  epochs: 12
  batch_size: 8
  learning_rate: 1e-5
  weight_decay: 5e-2
  decay: step # after the 8th and the 11th epoch
  warmup_steps: 500 # not given in the paper
