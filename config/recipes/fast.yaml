# The recipe of the shipped `fast` model.
widths: [16, 24, 32, 48, 64]
steps: 13000
batch_size: 12
learning_rate: 4.0e-3
weight_decay: 0.05
validation_share: 0.05
seed: 1
