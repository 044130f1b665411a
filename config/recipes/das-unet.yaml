# The recipe of the shipped `das-unet` model: the first paper's baseline, narrowed for a CPU.
architecture: das-unet
widths: [8, 16, 24, 32, 32]
decoder_widths: [8, 8, 16, 16]
steps: 1500
batch_size: 8
learning_rate: 8.0e-3
weight_decay: 0.05
crop: [96, 96]
whole_share: 0.25
validation_share: 0.02
