# SLIP-RS* with ConvNeXt-L.
extends: slip-rs-t.yaml
model:
  backbone: convnext_large.dinov3_lvd1689m
