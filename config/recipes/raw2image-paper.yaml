# `raw2image` with the second paper's settings, at the original U-Net's widths. It needs a GPU.
architecture: raw2image
widths: [64, 128, 256, 512]
epochs: 20
batch_size: 4
optimiser: adam
learning_rate: 2.85e-4
crop: null
augment: false
validation_share: 0.125
