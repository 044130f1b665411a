"""Other libraries' delay-and-sum, each set up for its best speed.

Each function takes an IQ frame and a scan, does all that can be done beforehand, and returns the
function that makes the envelope. All use our apertures, no window and linear interpolation.
"""

import math
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pymust

from us_dnn_node import Frame
from us_dnn_node.acoustics.beamforming.apertures import f_number
from us_dnn_node.acoustics.scan import Scan

Beamformer = Callable[[], np.ndarray]


def with_pymust(frame: Frame, scan: Scan) -> Beamformer:
    """Multiply each wave by its matrix from `dasmtx`, converted to complex64 CSR."""
    settings, array = frame.acquisition, frame.geometry.array
    param = pymust.utils.Param()
    param.Nelements, param.pitch = array.element_count, array.pitch_m
    param.radius, param.fnumber = array.radius_m or np.inf, _f_number(frame, scan)
    param.fs, param.fc = settings.sampling_freq_hz, settings.center_freq_hz
    param.c, param.t0 = settings.sound_speed_m_s, np.array([settings.start_time_s])
    z_m = scan.z_m - array.z_m[0]  # MUST's depth starts at the chord of a curved array.
    products = []
    for samples, delays_s in zip(frame.transmits, _delays_s(frame), strict=True):
        matrix = pymust.dasmtx(samples, scan.x_m, z_m, delays_s[None], param)
        products.append((matrix.tocsr().astype(np.complex64), samples.ravel(order="F")))
    return lambda: np.abs(sum(a @ b for a, b in products)).reshape(scan.shape, order="F")


def with_vbeam(frame: Frame, scan: Scan) -> Beamformer:
    """Run vbeam's own beamformer under `jax.jit`, with all but the samples as constants."""
    import jax
    from jax import numpy as jnp
    from spekk import Spec
    from vbeam import beamformers, core, interpolation, wavefront
    from vbeam.data_importers import SignalForPointSetup
    from vbeam.scan import LinearScan

    class Pixels(LinearScan):
        shape = scan.shape

        def get_points(self) -> jax.Array:
            return jnp.asarray(_in_space(scan.x_m, scan.z_m))

    settings, array, waves = frame.acquisition, frame.geometry.array, frame.geometry.waves
    slope = 1 / (2 * _f_number(frame, scan) or math.nan)

    def in_cone(_: object, point: jax.Array, receiver: Any, _wave: object) -> jax.Array | bool:
        x, _, z = point - receiver.position
        sin, cos = jnp.sin(receiver.theta), jnp.cos(receiver.theta)
        return math.isnan(slope) or jnp.abs(x * cos - z * sin) <= slope * (x * sin + z * cos)

    def ramp_on_arc(_: object, point: jax.Array, wave: Any) -> jax.Array:
        """Stand in for a wavefront that vbeam does not have."""
        x, z, across = point[0], point[2] + array.radius_m, array.radius_m * jnp.sin(wave.azimuth)
        ray = jnp.sqrt(x**2 + z**2 - across**2) - array.radius_m * jnp.cos(wave.azimuth)
        turn = wave.azimuth - jnp.arcsin(across / jnp.hypot(x, z))
        return ray + across * (jnp.arctan2(x, z) - turn)

    front = ramp_on_arc if array.radius_m else wavefront.PlaneWavefront()
    if waves[0].source_distance_m:
        front = wavefront.FocusedSphericalWavefront()
    setup = SignalForPointSetup(
        sender=core.ElementGeometry(jnp.zeros(3), 0.0, 0.0),
        point_position=None,
        scan=Pixels(),
        receiver=core.ElementGeometry(
            *map(jnp.asarray, (_in_space(array.x_m, array.z_m), array.normal_rad, 0 * array.x_m))
        ),
        signal=jnp.asarray(frame.transmits.swapaxes(1, 2)),
        transmitted_wavefront=front,
        reflected_wavefront=wavefront.ReflectedWavefront(),
        speed_of_sound=settings.sound_speed_m_s,
        wave_data=core.WaveData(
            source=jnp.asarray(_in_space(*np.transpose([wave.source_m for wave in waves]))),
            azimuth=jnp.array([wave.angle_rad for wave in waves]),
            elevation=jnp.zeros(len(waves)),
            t0=jnp.array([-wave.delay_s for wave in waves]),
        ),
        interpolate=interpolation.FastInterpLinspace(
            settings.start_time_s, 1 / settings.sampling_freq_hz, frame.geometry.sample_count
        ),
        modulation_frequency=settings.demod_freq_hz,
        apodization=in_cone,
        spec=Spec(
            {
                "signal": ["transmits", "receivers", "time"],
                "wave_data": ["transmits"],
                "receiver": ["receivers"],
                "point_position": ["points"],
            }
        ),
    )
    beamform = beamformers.get_das_beamformer(
        setup, compensate_for_apodization_overlap=False, log_compress=False, scan_convert=False
    )
    constants = setup.data
    run = jax.jit(lambda signal: jnp.abs(beamform(**constants | {"signal": signal})))
    return lambda: np.asarray(run(setup.signal))


def with_ultraspy(frame: Frame, scan: Scan) -> Beamformer:
    """Run ultraspy's numba kernel, on all cores."""
    from ultraspy.beamformers.das import DelayAndSum
    from ultraspy.probes.factory import build_probe

    settings, array, delays_s = frame.acquisition, frame.geometry.array, _delays_s(frame)
    elements = np.tile(np.arange(array.element_count), (len(delays_s), 1))
    kind = "convex" if array.radius_m else "linear"
    beamformer = DelayAndSum(is_iq=True, on_gpu=False)
    beamformer.automatic_setup(
        dict.fromkeys(["signal_duration", "prf"])
        | {
            "sampling_freq": settings.sampling_freq_hz,
            "sound_speed": settings.sound_speed_m_s,
            "t0": settings.start_time_s,
            "delays": delays_s,
            "sequence_elements": {"emitted": elements, "received": elements},
        },
        build_probe(
            kind, array.element_count, array.pitch_m, settings.demod_freq_hz, radius=array.radius_m
        ),
    )
    beamformer.update_setup("f_number", _f_number(frame, scan))
    beamformer.update_option("fix_t0", False)
    points = tuple(_in_space(scan.x_m, scan.z_m - array.z_m[0]).T.copy())
    pixels = SimpleNamespace(ravel_pixels=lambda: points, shape=scan.shape, on_gpu=False)
    samples = frame.transmits.swapaxes(1, 2).copy()
    return lambda: np.abs(beamformer.beamform(samples, pixels))


def _f_number(frame: Frame, scan: Scan) -> float:
    """Return ours, or 0 for all of a phased array, which we use beyond 24 mm on the P4-2v."""
    return 0.0 if scan.is_sector and not frame.acquisition.radius_m else f_number(frame.acquisition)


def _delays_s(frame: Frame) -> np.ndarray:
    array, c = frame.geometry.array, frame.acquisition.sound_speed_m_s
    return np.array([wave.element_delays_s(array, c) for wave in frame.geometry.waves])


def _in_space(x_m: np.ndarray, z_m: np.ndarray) -> np.ndarray:
    return np.column_stack([x_m.ravel(), np.zeros(x_m.size), z_m.ravel()])


PEERS = {"PyMUST": with_pymust, "vbeam": with_vbeam, "ultraspy": with_ultraspy}
