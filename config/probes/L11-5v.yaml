# Verasonics L11-5v, a linear array. The array's figures are those of PyMUST's getparam.
element_count: 128
pitch_m: 0.30e-3
element_width_m: 0.27e-3
elevation_height_m: 5.0e-3
elevation_focus_m: 18.0e-3
center_freq_hz: 7.6e+6
fractional_bandwidth: 0.77
transmit_freq_hz: 7.6e+6
transmit_cycles: 2
sampling_freq_hz: 30.4e+6
