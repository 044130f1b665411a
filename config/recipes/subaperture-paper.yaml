# `subaperture` at full width, with the settings of Nair et al. (2020), section II-D. It needs a GPU.
architecture: subaperture
widths: [64, 128, 256, 512, 512]
epochs: 25
batch_size: 16
optimiser: adam
learning_rate: 1.0e-5
mask_loss: dice
crop: null
augment: false
validation_share: 0.01
