# The recipe of the shipped `raw2image` model: the second paper's network, narrowed for a CPU.
architecture: raw2image
widths: [16, 32, 48, 64]
decoder_widths: [8, 24, 48]
steps: 1000
batch_size: 4
learning_rate: 8.0e-3
weight_decay: 0.05
crop: [64, 128]
whole_share: 0.2
validation_share: 0.04
