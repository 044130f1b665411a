"""zea's HDF5, with tracks or from before them."""

from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.formats.fields import number, numbers, part, per_wave, positions, text
from us_dnn_node.recordings.formats.scan import (
    Channels,
    Scan,
    check_wave_count,
    from_pairs,
)
from us_dnn_node.recordings.formats.transmits import Transmit
from us_dnn_node.recordings.options import ReadOptions
from us_dnn_node.recordings.recording import chosen

_WAVEFORM_RATE_HZ = 250e6  # zea keeps pulses at the rate of a Verasonics transmit clock.
_HARMONIC = 1.5  # Times the transmit frequency: beyond it, the echoes wanted are harmonics.


def read(file: h5py.File, options: ReadOptions) -> Scan:
    """Describe a track. Time 0 is when the first element starts to fire."""
    tracks = list(file["tracks"].values()) if "tracks" in file else [file]
    tracks = [track for track in tracks if "data/raw_data" in track]
    if not tracks:
        raise InputError("data/raw_data: missing; beamformed data cannot be used")
    track = tracks[chosen("scan", options.scan, len(tracks))]
    data, scan, probe = track["data/raw_data"], part(track, "scan"), file.get("probe", {})
    if data.ndim != 5 or data.shape[-1] not in (1, 2):
        raise InputError(
            f"raw_data: expected frames x waves x samples x elements x 1 or 2, not {data.shape}"
        )
    count = check_wave_count(data.shape[1])

    def channels(wave: int) -> Channels:
        sent_hz = per_wave(scan, "center_frequency", count)[wave]
        demod_hz = per_wave(scan, "demodulation_frequency", count)[wave]
        if data.shape[-1] == 2 and "demodulation_frequency" not in scan:
            demod_hz = sent_hz  # Early releases store none, and their own reader assumes this.
        frequencies = {
            "sampling_freq_hz": number(scan, "sampling_frequency"),
            "center_freq_hz": (demod_hz if 0 < _HARMONIC * sent_hz < demod_hz else sent_hz) or None,
            "demod_freq_hz": demod_hz,
        }
        wiring = numbers(scan, "rx_aperture_indices")
        return Channels(
            len(data),
            data.shape[2:4],
            lambda frame: from_pairs(data[frame, wave]),
            frequencies,
            None if wiring is None else wiring[wave].astype(np.int64),
        )

    interval_s = _frame_interval_s(scan, count)
    return Scan(
        "zea",
        _transmits(scan, count, _lens_delay_s(scan, probe)),
        channels,
        positions(numbers(probe if "probe_geometry" in probe else scan, "probe_geometry")),
        settings={"sound_speed_m_s": number(scan, "sound_speed")},
        frame_rate_hz=1 / interval_s if interval_s > 0 else None,
        scan_count=len(tracks),
        is_curved=text(probe, "type").lower() == "curved",
        delays_field="t0_delays",
    )


def _transmits(scan: h5py.Group, count: int, lens_s: float) -> list[Transmit]:
    starts_s, angles, azimuths, foci_m = (
        per_wave(scan, name, count)
        for name in ("initial_times", "polar_angles", "azimuth_angles", "focus_distances")
    )
    delays_s, weights = numbers(scan, "t0_delays"), numbers(scan, "tx_apodizations")
    origins_m = numbers(scan, "transmit_origins")
    transmits = []
    for index, peak_s in enumerate(_peaks_s(scan, count)):
        angle_rad, focus_m, source_m = angles[index], foci_m[index], None
        if -np.inf < focus_m < 0:
            source_m = focus_m * np.array([np.sin(angle_rad), 0, np.cos(angle_rad)])
            source_m += 0 if origins_m is None else origins_m[index]
        fired_s = None if delays_s is None else delays_s[index]
        if fired_s is not None and not fired_s.any() and (angle_rad or source_m is not None):
            fired_s = None  # A writer's placeholder.
        beam = "azimuth_angles" if abs(np.sin(azimuths[index])) > 1e-3 else ""
        transmits.append(
            Transmit(
                starts_s[index] - lens_s - peak_s,
                angle_rad,
                source_m=None if source_m is None else source_m.tolist(),
                delays_s=fired_s,
                weights=None if weights is None else weights[index],
                beam="focus_distances" if 0 < focus_m < np.inf else beam,
            )
        )
    return transmits


def _peaks_s(scan: h5py.Group, count: int) -> list[float]:
    """Return the time of each two-way pulse's peak, or 0 where the file has no pulses."""
    name = "waveforms_two_way"
    if isinstance(group := scan.get(name), h5py.Group):  # Older files number them.
        pulses: Any = [numbers(group, key) for key in sorted(group)]
        pulses = [pulses[int(index)] for index in per_wave(scan, "tx_waveform_indices", count)]
    elif (pulses := numbers(scan, name)) is None:
        return [0.0] * count
    return np.resize([_peak_s(np.ravel(pulse)) for pulse in pulses], count).tolist()


def _peak_s(pulse: NDArray[np.float64]) -> float:
    envelope = abs(np.fft.ifft(np.fft.rfft(pulse, 2 * len(pulse)), 2 * len(pulse)))
    return int(envelope.argmax()) / _WAVEFORM_RATE_HZ


def _lens_delay_s(scan: h5py.Group, probe: Any) -> float:
    """Return the time to cross the lens twice."""
    thickness_m, speed_m_s = number(probe, "lens_thickness"), number(probe, "lens_sound_speed")
    if thickness_m and speed_m_s:
        return 2 * thickness_m / speed_m_s
    cycles, fc = number(scan, "lens_correction"), number(scan, "center_frequency")
    return 2 * cycles / fc if cycles and fc else 0.0


def _frame_interval_s(scan: h5py.Group, count: int) -> float:
    gaps_s = scan.get("time_to_next_transmit")
    if gaps_s is None or gaps_s.size < count or not gaps_s.ndim:
        return 0.0
    return float(np.sum(gaps_s[0, :count] if gaps_s.ndim == 2 else gaps_s[:count]))
