# Fine-tuning on DOTA-v2.0 (Table 2), packed with --tile 1024 --overlap 200.
# The paper gives no separate schedule for fine-tuning, so this is the one of section 4.1.
start_from: runs/paper/slip-rs-t
sources:
  - data: data/dota2-train
validation:
  data: data/dota2-val
model: {oriented: false}
images: {size: 1024}
augment: {flips: true, turns: false}
prompts: {attributes: false, negatives: 17}
sampling: {assigner: rfla, hard_anchors: 0}
loss: {presence: 1, focal: 0, quality: false, smoothing: 0}
detection: {min_objectness: 0.0003, box_voting: false}
schedule:
  epochs: 12
  batch_size: 8
  learning_rate: 1e-5
  weight_decay: 5e-2
  decay: step
  warmup_steps: 500
