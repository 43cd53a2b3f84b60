# The large detector with 11 of its 18 blocks, which learn to do the work of all.
extends: simd/detector
start_from: runs/simd/large
mentor: runs/simd/large
model: {depths: [2, 2, 6, 1], backbone_rate: 0.5, drop_path: 0, frozen: [stem]}
schedule: {steps: 1400, learning_rate: 5e-4, warmup_steps: 20}
detection: {min_objectness: 0.03}
seed: 1
