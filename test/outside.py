"""References from outside the project: PyMUST, and the frames in `US_DNN_DATA`."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pymust
from phantoms import disc
from scipy.io import loadmat

from us_dnn_node import open_recording
from us_dnn_node.acoustics.waves import Wave
from us_dnn_node.analysis.measures.metrics import dice, gcnr
from us_dnn_node.recordings.labels import labelled_frames

FRAMES = Path(os.environ["US_DNN_DATA"], "frames") if os.environ.get("US_DNN_DATA") else None


def pymust_param(probe, acquisition=None):
    param = pymust.utils.Param()
    param.Nelements, param.pitch, param.width = (
        probe.element_count,
        probe.pitch_m,
        probe.element_width_m,
    )
    param.height, param.focus, param.radius = (
        probe.elevation_height_m,
        probe.elevation_focus_m,
        probe.radius_m or np.inf,
    )
    param.fc, param.bandwidth = probe.center_freq_hz, 100 * probe.fractional_bandwidth
    param.fs, param.TXnow, param.c = probe.sampling_freq_hz, probe.transmit_cycles, 1540.0
    if acquisition is not None:
        param.fc, param.t0 = acquisition.center_freq_hz, np.array([acquisition.start_time_s])
    return param


def pymust_simulation(probe, shot, points):
    """Run `simus`. Return the function from a sample count to its RF on our time axis."""
    param = pymust_param(probe)
    param.attenuation, param.c = shot.attenuation_db_cm_mhz, shot.sound_speed_m_s
    (wave,) = shot.waves or [Wave(angle_rad=shot.angle_rad)]
    delays_s = wave.element_delays_s(probe.array, param.c)[None]
    if wave.weights:
        param.TXapodization = np.array([wave.weights])
    # MUST's depths start at the chord of a curved array, and its clock at the first firing.
    z_m = points.z_m - probe.array.z_m.min()
    columns = (column.astype(float) for column in (points.x_m, points.y_m, z_m, points.amplitude))
    _, spectrum = pymust.simus(*columns, delays_s - delays_s.min(), param)
    freq_hz = np.linspace(0, 2 * param.fc, len(spectrum))
    start_s = shot.min_depth_m * (1 + np.cos(shot.angle_rad)) / param.c - delays_s.min()

    def echoes(sample_count):
        times_s = start_s + np.arange(sample_count) / param.fs
        return (np.exp(2j * np.pi * np.outer(times_s, freq_hz)) @ spectrum.conj()).real

    return echoes


def dice_by_radius(imager, pattern):
    """Return the mean Dice for each cyst radius in mm. Radius 0 scores 1 only if unmarked."""
    scores = defaultdict(list)
    for path in sorted(FRAMES.glob(pattern)):
        (labelled,) = labelled_frames(path)
        result = imager(labelled.frame)
        radius_m = labelled.cysts_m()[:, 2].max(initial=0)
        scores[round(radius_m * 1e3)].append(dice(result.mask, labelled.mask(result.grid)))
    return {radius: float(np.mean(values)) for radius, values in sorted(scores.items())}


def picmus_errors_m(centres_m):
    """Return the distance of each (x, z) from its published cyst; there must be exactly two."""
    assert len(centres_m) == 2, centres_m
    published_m = np.load(FRAMES / "picmus_cirs_cysts.npz")["cysts"][:, :2]
    return np.linalg.norm(sorted(centres_m, key=lambda centre: centre[1]) - published_m, axis=1)


def probe_scores(imager, name):
    """Return the Dice of a probe's three cysts, and how many pixels of its lesion are marked."""
    path = FRAMES.parent / f"probes/{name}_s1.mat"
    result, stored = imager(open_recording(path)[0]), loadmat(path)
    cysts = sum(disc(result.grid, *cyst) for cyst in stored["cysts"]) > 0
    return dice(result.mask, cysts), int(result.mask[disc(result.grid, *stored["lesion"][0])].sum())


def fullwave_scores(imager, wave_count):
    """Return the Dice of each full-wave scene with a target, and whether each other is marked."""
    scores, marked = [], []
    for path in sorted((FRAMES.parent / "fullwave").glob("*.npz")):
        (labelled,) = labelled_frames(path)
        result = imager(labelled.frame.only_waves(range(wave_count)))
        if (true := labelled.mask(result.grid)).any():
            scores.append(dice(result.mask, true))
        else:
            marked.append(bool(result.mask.any()))
    return scores, marked


def picmus_gcnr(result, image):
    """Return the mean gCNR of the real scan's cysts, within 1.5 mm against a ring of 3 to 4 mm."""
    scores = []
    for x_m, z_m, _ in np.load(FRAMES / "picmus_cirs_cysts.npz")["cysts"]:
        inner, hole, outer = (disc(result.grid, x_m, z_m, r) for r in (1.5e-3, 3e-3, 4e-3))
        scores.append(gcnr(image[inner], image[outer & ~hole]))
    return float(np.mean(scores))
