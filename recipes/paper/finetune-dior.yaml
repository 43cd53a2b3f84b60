# Fine-tuning on DIOR's train and val splits, scored on its test split (Table 2).
extends: finetune-dota2.yaml
sources:
  - data: data/dior-train
  - data: data/dior-val
validation:
  data: data/dior-test
images: {size: 800}
prompts: {negatives: 19}
