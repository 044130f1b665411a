# The recipe of the shipped `unfocused` model: the first paper's network, narrowed for a CPU.
architecture: unfocused
widths: [8, 24, 48, 48, 48]
decoder_widths: [4, 8, 16, 24]
steps: 8000
batch_size: 12
learning_rate: 8.0e-3
weight_decay: 0.05
crop: [64, 128]
whole_share: 0.25
validation_share: 0.02
