# ATL L7-4. Nominal values: published element widths range from 0.25 to 0.283 mm.
element_count: 128
pitch_m: 0.298e-3
element_width_m: 0.25e-3
elevation_height_m: 7.0e-3
elevation_focus_m: 25.0e-3
center_freq_hz: 5.208e+6
fractional_bandwidth: 0.60
transmit_freq_hz: 5.208e+6
transmit_cycles: 2
sampling_freq_hz: 20.832e+6
