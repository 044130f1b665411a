# The `fast` network, sized for a folder of frames and a few CPU cores.
widths: [16, 24, 32, 48, 64]
blocks: [0, 0, 2, 1, 2]
head_width: 16
steps: 40000
batch_size: 12
crop: [224, 96]
optimiser: soap
learning_rate: 3.0e-3
weight_decay: 0.03
validation_share: 0.05
seed: 1
