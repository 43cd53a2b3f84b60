# Fine-tuning on xView's 60 classes (Table 5): 700 scenes to train and 146 to test,
# packed with no map and with --tile 800 --overlap 200.
extends: finetune-dota2.yaml
sources:
  - data: data/xview/train
validation:
  data: data/xview/test
images: {size: 800}
prompts: {negatives: 59}
