# Zero-shot transfer (Table 2): train on pseudo-labelled imagery alone, and score DOTA-v2.0's validation tiles.
extends: slip-rs-t-no-attributes.yaml
sources:
  - data: data/rs-c
validation:
  data: data/dota2-val
