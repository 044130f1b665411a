# The recipe of the shipped `raw2image` model: the second paper's network, narrowed for a CPU.
architecture: raw2image
widths: [16, 32, 64, 96]
decoder_widths: [16, 32, 64]
guided: true
steps: 10000
batch_size: 4
optimiser: soap
learning_rate: 6.0e-3
weight_decay: 0.02
crop: [64, 128]
whole_share: 0.1
validation_share: 0.02
