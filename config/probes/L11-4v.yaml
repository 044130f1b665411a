# Verasonics L11-4v, driven at the low end of its band as in the PICMUS challenge.
element_count: 128
pitch_m: 0.30e-3
element_width_m: 0.27e-3
elevation_height_m: 5.0e-3
elevation_focus_m: 20.0e-3
center_freq_hz: 5.208e+6
fractional_bandwidth: 0.67
transmit_freq_hz: 5.208e+6
transmit_cycles: 2.5
sampling_freq_hz: 20.832e+6
