"""The fields of `ReadOptions` in words. `us-dnn --help` and launch files load no pydantic."""

READ_OPTIONS: dict[str, tuple[type, str]] = {
    "scan": (int, "which of a file's scans to take, counted from 0"),
    "wave": (int, "take only this one of a frame's waves, counted from 0"),
    "angle_rad": (float, "take only the wave nearest this steering angle in radians"),
    "probe_file": (str, "a shipped probe or a probe file, for what the recording lacks"),
    "sampling_freq_hz": (float, "sampling frequency in Hz"),
    "center_freq_hz": (float, "centre frequency of the echoes in Hz"),
    "pitch_m": (float, "element spacing in metres"),
    "radius_m": (float, "radius of a curved array's face in metres, or 0 for a flat array"),
    "element_count": (int, "tells the elements' axis from the samples'"),
    "sound_speed_m_s": (float, "speed of sound in m/s"),
    "start_time_s": (float, "first sample's time in seconds"),
    "steering_rad": (float, "corrects the angle that the file gives, in radians"),
    "demod_freq_hz": (float, "frequency in Hz that IQ samples were mixed down by"),
}
"""Each option's type and meaning."""
