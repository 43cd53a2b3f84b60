# The large detector with 10 of its 18 blocks, which learn to do the work of all.
extends: simd/detector
start_from: runs/simd/large
mentor: runs/simd/large
model: {depths: [1, 2, 6, 1], backbone_rate: 0.5, drop_path: 0.05, frozen: [stem]}
sampling: {regions: 96, proposals: 200}
loss: {mentor: 1, mentor_share: 0.25}
schedule: {steps: 3200, learning_rate: 5e-4, warmup_steps: 20}
detection: {min_objectness: 0.03}
seed: 1
