# The channel data of one frame, with all that is needed to image it.

uint8 SOURCE_LIVE=1
uint8 SOURCE_SIMULATED=2
uint8 SOURCE_REPLAYED=3

uint8 ENCODING_RF_INT16=1
uint8 ENCODING_RF_FLOAT32=2
uint8 ENCODING_IQ_INT16=3
uint8 ENCODING_IQ_FLOAT32=4

std_msgs/Header header   # Stamped at acquisition, in the probe frame.
uint64 counter           # Rises by one with each frame, so that a gap is a loss.
uint8 source

float64 sampling_freq_hz
float64 center_freq_hz   # Nominal centre frequency of the echoes.
float64 pitch_m
float64 sound_speed_m_s 1540.0
float64 start_time_s     # Of the first sample; 0 is when the wave leaves the array centre.
float64 angle_rad        # Of the only wave, if `waves` is empty. Positive tilts it towards +x.
float64 demod_freq_hz    # Required for IQ, ignored for RF.

uint8 encoding
uint32 sample_count
uint32 element_count
uint8[] data             # Little-endian, waves x samples x elements, row by row; I before Q.

float64 radius_m         # The radius of a curved array's face. 0 for a flat array.
Wave[] waves             # Empty for one wave from the whole array, at angle_rad.
