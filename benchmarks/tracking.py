"""A probe that slides over layered, cluttered tissue: targets that are held, and false ones.

Echoes are simulated once for each place of the probe, and the places are one element apart. Every
frame then gets its own receiver noise, and goes through `Imager` and the servo's tracker.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.ndimage import distance_transform_edt

from us_dnn_node import Imager
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.probe import Probe, load_probe
from us_dnn_node.geometry.pose import Pose
from us_dnn_node.imaging.blobs import Blob, find_blobs
from us_dnn_node.servo.control import Servo
from us_dnn_node.servo.task import ServoSettings
from us_dnn_node.simulation.echoes import EchoSimulator, Shot
from us_dnn_node.simulation.receiver import digitise, rms_by_time, white_noise
from us_dnn_node.simulation.scatterers import Scatterers
from us_dnn_node.simulation.scenes import clutter
from us_dnn_node.simulation.tissue import echogenicity
from us_dnn_node.simulation.tissue.anatomy import TARGETS, Anatomy, Kind
from us_dnn_node.simulation.tissue.bodies import draw_body
from us_dnn_node.simulation.tissue.view import View
from us_dnn_node.workers import CORES, reuse_large_blocks, worker_pool

SCENES = 110  # This gives 20 minutes of scanning, and about a hundred targets.
_PROBE = load_probe("L11-4v")
_DEPTH_M = 0.035
_FRAME_RATE_HZ = 30
_FINDING_S, _HOLDING_S = 1, 10
_REACH_ELEMENTS = 20  # The probe slides this far to each side, which is 6 mm.
_PERIOD_S = 4.0  # It then reaches 9 mm/s, as a careful hand does.
_BORDER_M = 3e-3  # Tissue this far outside the picture still sends echoes into it.
_SNR_DB = 30.0
_TISSUE_RMS_COUNTS = 1500.0
_ON_TARGET_M = 1.5e-3  # The centre of a bent or touching region may lie just outside its lumen.
_imager = cache(partial(Imager, threads=1))

Frames = list[tuple[float, Pose, list[Blob]]]


class Body:
    """One seed's tissue, as wide as all that the probe passes over."""

    def __init__(self, seed: int) -> None:
        rng = self._rng = np.random.default_rng([seed, 1])
        shot = Shot(max_depth_m=_DEPTH_M, attenuation_db_cm_mhz=rng.uniform(0.3, 0.7))
        count = _PROBE.element_count + 2 * _REACH_ELEMENTS
        wide = Probe(**_PROBE.model_dump() | {"element_count": count})
        view = View.of(wide, 0.0, _DEPTH_M, shot.sound_speed_m_s)
        anatomy = self.anatomy = Anatomy(view, _BORDER_M, _BORDER_M, _BORDER_M)
        draw_body(anatomy, rng, crowded=False)
        tissue = echogenicity.speckle(anatomy, 2.5, rng.normal(0, 0.35, 2), rng)
        reflectors, _ = echogenicity.reflections(anatomy, rng)
        ghosts = clutter.body_clutter(anatomy, tissue, reflectors, rng)
        self._points = Scatterers.joined([tissue, reflectors, *ghosts]).interleaved()
        self._aberration_m = clutter.aberration_m(view, rng)
        self._simulator = EchoSimulator(_PROBE, shot, exact_points=0)
        self._echoes = cache(self._echoes_at)
        level = rms_by_time(self._echoes(0))
        self._gain = _TISSUE_RMS_COUNTS / level
        rms = float(np.median(level)) * 10 ** (-_SNR_DB / 20)
        self._noise = white_noise((4 * self._echoes(0).size,), rms, rng)

        is_target = np.isin(np.array(anatomy.kinds)[anatomy.parts], TARGETS)
        cells, nearest = distance_transform_edt(~is_target, return_indices=True)
        is_near = is_target.any() & (cells * anatomy.cell_m <= _ON_TARGET_M)
        self._nearby_parts = np.where(is_near, anatomy.parts[tuple(nearest)], 0)

    def frame(self, elements: int) -> Frame:
        """Return a frame from this many elements to the right of the middle."""
        rf = self._echoes(elements)
        first = self._rng.integers(self._noise.size - rf.size)
        noise = self._noise[first : first + rf.size].reshape(rf.shape)
        return self._simulator.frame(digitise(rf + noise, self._gain))

    def target_at(self, x_m: float, z_m: float) -> int:
        """Return the number of the target at a place in the tissue, or 0."""
        return int(self._nearby_parts.take(self.anatomy.cells(np.array(x_m), np.array(z_m))))

    def targets_in_view(self) -> set[int]:
        """Return the targets whose middle never leaves the picture, however faint they are."""
        anatomy, found = self.anatomy, set()
        half_m = _PROBE.aperture_m / 2 - _REACH_ELEMENTS * _PROBE.pitch_m
        for part, kind in enumerate(anatomy.kinds):
            rows, columns = np.nonzero(anatomy.parts == part)
            if kind in TARGETS and len(rows):
                x_m, z_m = anatomy.x_m[columns], anatomy.z_m[rows]
                nearest_m = np.abs(x_m).min() if kind is Kind.VESSEL_LENGTHWISE else x_m.mean()
                if abs(nearest_m) < half_m and z_m.mean() < _DEPTH_M:
                    found.add(part)
        return found

    def _echoes_at(self, elements: int) -> np.ndarray:
        points = replace(self._points, x_m=self._points.x_m - elements * _PROBE.pitch_m)
        points = points[np.abs(points.x_m) < _PROBE.aperture_m / 2 + _BORDER_M]
        under_probe_m = self._aberration_m[_REACH_ELEMENTS + elements :][: _PROBE.element_count]
        return self._simulator.echoes(points, under_probe_m)


def measure(model: str = "fast", scenes: int = SCENES) -> Iterator[tuple[str, str]]:
    """Yield the figures, beside those of a tracker that is given only the masks."""
    with worker_pool(CORES) as pool:
        ours, plain = zip(*pool.map(partial(scan, model), range(scenes)), strict=True)
    minutes = scenes * (_FINDING_S + _HOLDING_S) / 60

    def both(words: str) -> str:
        counts = [sum(tallies, Counter()) for tallies in (ours, plain)]
        return "**{}**; from the masks alone, {}".format(*(words.format_map(c) for c in counts))

    yield f"Targets confirmed within {_FINDING_S} s", both("{found} of {targets}")
    yield f"Of those, held for {_HOLDING_S} s (goal: 99 %)", both("{held} of {found}")
    yield f"False targets in {minutes:.0f} min (goal: under 1 in 10 min)", both("{false}")


def scan(model: str, seed: int) -> tuple[Counter[str], Counter[str]]:
    """Return one scene's counts, with the method's regions and without them."""
    reuse_large_blocks()
    body, with_regions, masks_alone = Body(seed), [], []
    for index in range((_FINDING_S + _HOLDING_S) * _FRAME_RATE_HZ):
        time_s = index / _FRAME_RATE_HZ
        elements = round(_REACH_ELEMENTS * math.sin(2 * math.pi * time_s / _PERIOD_S))
        result = _imager(model)(body.frame(elements))
        pose = Pose((elements * _PROBE.pitch_m, 0.0, 0.0))
        for frames, regions in (with_regions, result.regions), (masks_alone, ()):
            frames.append((time_s, pose, find_blobs(result.mask, result.grid, (), regions)))
    return tally(body, with_regions), tally(body, masks_alone)


def tally(body: Body, frames: Frames) -> Counter[str]:
    """Count the targets, those that were found and held, and the confirmed tracks that are none.

    A target is held if one track stays on it, and is never out of sight for long enough to be lost.
    """
    servo, places, early, lost = Servo(ServoSettings()), defaultdict(list), set(), set()
    for time_s, pose, blobs in frames:
        servo.poses.add(time_s, pose)
        for track in servo.see(blobs, time_s):
            if track.confirmed:
                x_m = pose.position_m[0] + track.blob.x_m
                places[track].append(body.target_at(x_m, track.blob.z_m))
        if time_s <= _FINDING_S:
            early = set(places)
        else:
            lost |= {track for track in early if track.is_lost}
    usual = {track: Counter(own).most_common(1)[0][0] for track, own in places.items()}
    targets = body.targets_in_view()
    found = targets & {usual[track] for track in early}
    held = found & {usual[track] for track in early - lost if places[track][-1] == usual[track]}
    false = list(usual.values()).count(0)
    return Counter(targets=len(targets), found=len(found), held=len(held), false=false)
