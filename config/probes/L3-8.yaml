# Alpinion L3-8, from Table II of Nair et al. (2020).
element_count: 128
pitch_m: 0.30e-3
element_width_m: 0.24e-3
elevation_height_m: 7.0e-3
elevation_focus_m: 35.0e-3
center_freq_hz: 5.5e+6
fractional_bandwidth: 0.65
transmit_freq_hz: 4.0e+6
transmit_cycles: 4
sampling_freq_hz: 40.0e+6
