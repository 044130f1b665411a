# A second stage for a model of the recipe `fast`: give that model as --init, and new scenes.
widths: [16, 24, 32, 48, 64]
blocks: [0, 0, 2, 1, 2]
head_width: 16
steps: 32000
batch_size: 24
crop: [224, 96]
optimiser: soap
learning_rate: 2.0e-3
weight_decay: 0.03
validation_share: 0.05
seed: 1
