# SLIP-RS with ConvNeXt-T, trained on categories alone.
extends: slip-rs-t.yaml
prompts: {attributes: false}
