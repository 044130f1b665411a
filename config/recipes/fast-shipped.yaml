# The shipped `fast` model. It simulates its own scenes, and starts from the model of version 0.2.0.
widths: [16, 24, 32, 48, 64]
blocks: [0, 0, 2, 1, 2]
head_width: 16
simulated_scenes: 9000
views: 3
steps: 27000
batch_size: 16
crop: [224, 96]
optimiser: soap
learning_rate: 2.5e-3
weight_decay: 0.03
validation_share: 0.03
seed: 1
