# The shipped `fast` model. It simulates its own scenes, and needs a GPU with 60 GB of memory.
widths: [16, 32, 32, 64, 80]
blocks: [0, 0, 2, 1, 2]
head_width: 16
simulated_scenes: 36000
views: 3
steps: 36000
batch_size: 192
crop: [224, 96]
optimiser: soap
learning_rate: 4.0e-3
weight_decay: 0.03
validation_share: 0.015
seed: 1
