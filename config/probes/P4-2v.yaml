# Verasonics P4-2v, a phased array. The array's figures are those of PyMUST's getparam.
element_count: 64
pitch_m: 0.30e-3
phased: true
element_width_m: 0.25e-3
elevation_height_m: 14.0e-3
elevation_focus_m: 60.0e-3
center_freq_hz: 2.72e+6
fractional_bandwidth: 0.74
transmit_freq_hz: 2.72e+6
transmit_cycles: 2
sampling_freq_hz: 10.88e+6
