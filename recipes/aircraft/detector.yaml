# Real aircraft on top of the rendered ones, which stay in the mix so that kinds cannot stand in for parts.
extends: aircraft/parts
start_from: runs/aircraft/parts
sources:
  - data: runs/aircraft/data/real
  - {data: runs/aircraft/data/rendered, weight: 0.25}
schedule: {steps: 150, learning_rate: 2e-4, warmup_steps: 10}
seed: 1
