# SLIP-RS with ConvNeXt-L, trained on categories alone.
extends: slip-rs-l.yaml
prompts: {attributes: false}
