# Verasonics C5-2v, a curved array. The array's figures are those of PyMUST's getparam.
element_count: 128
pitch_m: 0.508e-3
radius_m: 49.57e-3
element_width_m: 0.46e-3
elevation_height_m: 13.5e-3
elevation_focus_m: 60.0e-3
center_freq_hz: 3.57e+6
fractional_bandwidth: 0.79
transmit_freq_hz: 3.57e+6
transmit_cycles: 2
sampling_freq_hz: 14.28e+6
