# RemoteCLIP-FG (Appendix B.1). The seed crops are packed with `slip data pack SEED_FOLDER -o data/seed`.
sources:
  - data: data/seed
model:
  name: ViT-B-32-quickgelu
  weights: hf:chendelong/RemoteCLIP/RemoteCLIP-ViT-B-32.pt
lora: {rank: 2, alpha: 1}
# The authors' code leaves most of CLIP trainable beside the adapters, and the paper's rate is made for that.
train_all: true
crop: {size: 224, context: 0}
prompts: {negatives: 15, atomic: false}
schedule:
  epochs: 100
  batch_size: 128 # not given in the paper
  learning_rate: 1e-5
  final_learning_rate: 1e-6
  weight_decay: 1e-2
