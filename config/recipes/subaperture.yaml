# The recipe of the shipped `subaperture` model: the first paper's network, narrowed for a CPU.
architecture: subaperture
widths: [16, 16, 24, 32, 32]
decoder_widths: [8, 8, 16, 16]
steps: 2000
batch_size: 6
learning_rate: 8.0e-3
weight_decay: 0.05
crop: [96, 128]
whole_share: 0.25
validation_share: 0.02
