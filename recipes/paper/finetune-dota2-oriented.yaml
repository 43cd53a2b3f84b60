# Oriented boxes on DOTA-v2.0 (Table 6): train and val together, packed with --tile 1024 --overlap 200.
# The paper puts the backbone into a new Oriented R-CNN; here the pretrained pyramid and heads are kept too.
# It gives no schedule for this, so this is the one of section 4.1. Its figure is the test server's, for the file from
#   slip eval detection --model OUTPUT --data data/dota2-test --rule dota --submission task1.zip
extends: finetune-dota2.yaml
start_from: runs/paper/slip-rs-l
sources:
  - data: data/dota2-train
  - data: data/dota2-val
validation: {data: null}
model: {oriented: true}
