"""One scene, saved as other tools save theirs. Each writer keeps its format's own clock."""

from dataclasses import dataclass

import h5py
import hdf5plugin
import numpy as np
import scipy.io

DEPTH_M = 0.03
START_S, LENS_S, PEAK_S = 30e-6, 0.6e-6, 0.5e-6


@dataclass
class Scene:
    """A point at 30 mm that moves along x from frame to frame."""

    frames: int = 3
    angles: tuple = (-0.2, 0.1, 0.25)
    fs: float = 20e6
    fc: float = 5e6
    demod: float = 0.0
    pitch: float = 0.3e-3
    c: float = 1480.0
    elements: int = 64
    duration_s: float = 20e-6
    radius: float = 0.0
    source: float = 0.0
    """How far behind the array a diverging wave starts."""
    follows_face: bool = False
    """A curved array is steered by a ramp of delays, and does not send plane waves."""
    signs: tuple = ()
    """Each pulse's polarity. With these, the point echoes the second harmonic."""

    @property
    def xs_m(self):
        return 3e-3 + 1e-3 * np.arange(self.frames)

    @property
    def along_m(self):
        return (np.arange(self.elements) - (self.elements - 1) / 2) * self.pitch

    @property
    def positions(self):
        return self.face(self.along_m)

    @property
    def directions(self):
        return np.array([(np.sin(angle), 0, np.cos(angle)) for angle in self.angles])

    @property
    def weights(self):
        return np.outer(self.signs or np.ones(len(self.angles)), np.ones(self.elements))

    def face(self, along_m):
        if not self.radius:
            return np.outer(along_m, [1, 0, 0])
        turn = along_m / self.radius
        return self.radius * np.c_[np.sin(turn), 0 * turn, np.cos(turn) - 1]

    def firing_s(self, along_m):
        """Waves x places on the face; each wave passes the middle at 0."""
        if self.source:
            offsets_m = self.face(along_m) + self.source * self.directions[:, None]
            return (np.linalg.norm(offsets_m, axis=-1) - self.source) / self.c
        if self.follows_face:
            return np.outer(np.sin(self.angles), along_m) / self.c
        return self.directions @ self.face(along_m).T / self.c

    @property
    def centre_s(self):
        return -self.firing_s(self.along_m).min(axis=1)

    @property
    def delays_s(self):
        """Waves x elements; the first to fire does so at 0."""
        return self.firing_s(self.along_m) + self.centre_s[:, None]

    def paths_s(self, along_m):
        """Frames x places on the face, to the point."""
        x_m, _, z_m = self.face(along_m).T
        return np.hypot(self.xs_m[:, None] - x_m, DEPTH_M - z_m) / self.c

    def record(self, first_s):
        """Return frames x waves x elements x samples, from `first_s` after the first firing.

        IQ is mixed down from its first sample on.
        """
        clock_s = np.arange(2 * round(self.duration_s * self.fs / 2)) / self.fs
        times = np.resize(first_s, (len(self.angles), 1, 1)) + clock_s
        wide_m = np.linspace(-0.03, 0.03, 601)  # The wave arrives by the quickest way.
        reach_s = (self.firing_s(wide_m) + self.paths_s(wide_m)[:, None]).min(axis=-1)
        echo_s = (reach_s + self.centre_s)[..., None] + self.paths_s(self.along_m)[:, None]
        lag = times - echo_s[..., None]
        echo = 9000 * np.exp(-((lag * self.fc / 2) ** 2) + 2j * np.pi * self.fc * lag)
        if self.signs:  # An echo of the sent frequency, 2 µs later, must cancel.
            late = np.roll(echo, round(2e-6 * self.fs), axis=-1)
            echo = 2 * echo**2 / 9000 + self.weights[..., None] * late
        if self.demod:
            return (echo * np.exp(-2j * np.pi * self.demod * clock_s)).astype(np.complex64)
        return echo.real.round().astype(np.int16)


def merged(tree, changes):
    """Apply changes by path; None removes."""
    for path, value in changes.items():
        *parents, name = path.split("/")
        node = tree
        for parent in parents:
            node = node[int(parent)] if isinstance(node, list) else node[parent]
        node[name] = value
        if value is None:
            del node[name]
    return tree


def save_hdf5(path, tree, changes):
    def put(group, members):
        for name, value in members.items():
            if name.startswith("@"):
                group.attrs[name[1:]] = value
            elif isinstance(value, list):
                put(group.create_group(name), {f"{i:08}": v for i, v in enumerate(value)})
            elif isinstance(value, dict):
                put(group.create_group(name), value)
            elif callable(value):
                value(group, name)
            else:
                group[name] = value

    with h5py.File(path, "w") as file:
        put(file, merged(tree, changes))
    return path


def save_mat(path, tree, changes, hdf5):
    """A list of dicts is an array of structs, and a tuple is a cell array."""

    def old(value):
        if isinstance(value, list):
            rows = [tuple(map(old, each.values())) for each in value]
            return np.array([rows], [(name, object) for name in value[0]])
        if isinstance(value, tuple):
            cells = np.empty(len(value), object)
            for index, each in enumerate(value):
                cells[index] = each
            return cells
        return {k: old(v) for k, v in value.items()} if isinstance(value, dict) else value

    def references(group, name, values):
        store = group.file.require_group("#refs#")
        links = [[put(store, str(len(store)), each).ref] for each in values]
        return group.create_dataset(name, data=links, dtype=h5py.ref_dtype)

    def put(group, name, value):
        if isinstance(value, list) and len(value) == 1:
            value = value[0]
        if isinstance(value, dict | list):
            node, kind = group.create_group(name), "struct"
            for key in value[0] if isinstance(value, list) else value:
                if isinstance(value, list):
                    references(node, key, [each[key] for each in value])
                else:
                    put(node, key, value[key])
        elif isinstance(value, tuple):
            node, kind = references(group, name, value), "cell"
        else:
            kind = "char" if isinstance(value, str) else "double"
            array = np.atleast_2d(np.uint16(list(value.encode())) if kind == "char" else value).T
            if np.iscomplexobj(array):
                array = np.ascontiguousarray(array).view([("real", "f4"), ("imag", "f4")])
            node = group.create_dataset(name, data=array if array.size else np.uint64([0, 0]))
            if not array.size:
                node.attrs["MATLAB_empty"] = 1
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    tree = merged(tree, changes)
    if not hdf5:
        scipy.io.savemat(path, old(tree), do_compression=True)
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in tree.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def pairs(data):
    return np.stack([data.real, data.imag], -1) if np.iscomplexobj(data) else data[..., None]


def without_leading_ones(data):
    while data.ndim > 2 and len(data) == 1:
        data = data[0]
    return data


def plain(stem, scene, **changes):
    data = scene.record(START_S).swapaxes(2, 3)
    values = {"data": data, "fs": scene.fs, "fc": scene.fc, "pitch": scene.pitch, "c": scene.c}
    values |= {"t0": START_S, "element_delays": scene.delays_s, "weights": scene.weights}
    values |= {"demod_frequency": scene.demod, "radius": scene.radius}
    np.savez(path := stem.with_suffix(".npz"), **merged(values, changes))
    return path


def uff(stem, scene, **changes):
    data = without_leading_ones(scene.record(START_S - LENS_S - PEAK_S))
    waves = [
        {
            "source": {
                "azimuth": angle + np.pi * bool(scene.source),
                "distance": scene.source or np.inf,
            },
            "delay": -centre_s - LENS_S - PEAK_S,
            "apodization": {"apodization_vector": weights},
        }
        for angle, centre_s, weights in zip(
            scene.angles, scene.centre_s, scene.weights, strict=True
        )
    ]
    several = {f"sequence_{index + 1:04}": wave for index, wave in enumerate(waves)}
    tree = {
        "@class": np.bytes_("uff.channel_data"),
        "data": {"real": data.real, "imag": data.imag} if scene.demod else data,
        "sequence": waves[0] if len(waves) == 1 else several,
        "probe": {
            "@class": "uff.curvilinear_array" if scene.radius else "uff.linear_array",
            "geometry": np.pad(scene.positions.T, ((0, 4), (0, 0))),
        },
        "pulse": {"center_frequency": scene.fc},
        "sampling_frequency": np.full((1, 1), scene.fs),
        "modulation_frequency": scene.demod,
        "initial_time": START_S,
        "sound_speed": scene.c,
        "PRF": 60.0,
    }
    return save_hdf5(stem.with_suffix(".uff"), {"my_scan": merged(tree, changes)}, {})


def zea(stem, scene, tracks=True, **changes):
    data, count = pairs(scene.record(START_S - LENS_S - PEAK_S).swapaxes(2, 3)), len(scene.angles)
    lag = np.arange(400) / 250e6 - PEAK_S
    pulse = np.exp(-((lag * scene.fc) ** 2)) * np.sin(2 * np.pi * scene.fc * lag)
    scan = {
        "sampling_frequency": scene.fs,
        "center_frequency": scene.fc,
        "demodulation_frequency": scene.demod or scene.fc,
        "sound_speed": scene.c,
        "initial_times": np.full(count, START_S),
        "t0_delays": scene.delays_s.astype(np.float32),
        "tx_apodizations": scene.weights,
        "polar_angles": np.array(scene.angles),
        "focus_distances": np.full(count, -scene.source or (np.inf if tracks else 0)),
        "time_to_next_transmit": np.full((scene.frames, count), 1 / 60),
    }
    probe = {"probe_geometry": scene.positions}

    def compressed(group, name):
        group.create_dataset(name, data=data, **hdf5plugin.Blosc())

    track = {"data": {"raw_data": compressed}, "scan": scan}
    if tracks:
        scan["waveforms_two_way"] = np.tile(pulse, (count, 1))
        probe |= {"lens_thickness": LENS_S / 2 * 1000, "lens_sound_speed": 1000, "type": "linear"}
        track = {"tracks": {"track_0": track}, "probe": probe}
    else:
        scan |= probe | {"lens_correction": LENS_S / 2 * scene.fc}
        scan["waveforms_two_way"] = {"waveform_000": pulse}
    return save_hdf5(stem.with_suffix(".hdf5"), track, changes)


def urx(stem, scene, by_delays=False, **changes):
    """Its origin is not ours, but lies beside and behind the array."""
    wiring, fire_s = np.roll(np.arange(scene.elements), 5), 2e-6
    middle_m = np.array([0.004, 0, 0.007])
    places = [dict(zip("xyz", place, strict=True)) for place in scene.positions + middle_m]
    data = pairs(scene.record(START_S - fire_s)[:, :, wiring])
    events = [
        {
            "receive_setup": {
                "active_elements": list(wiring[:, None]),
                "number_samples": data.shape[3],
                "probe": 0,
                "sampling_frequency": scene.fs,
                "modulation_frequency": scene.demod or np.nan,
                "time_offset": START_S,
            },
            "transmit_setup": {
                "active_elements": list(wiring[:, None]) if by_delays else [],
                "delays": delays_s[wiring] + PEAK_S,
                "excitations": [int(weights[0] < 0)],
                "time_offset": fire_s - PEAK_S,
                "wave": {
                    "type": "DIVERGING_WAVE" if scene.source else "PLANE_WAVE",
                    "parameters": middle_m - scene.source * ahead if scene.source else ahead,
                    "time_zero": np.nan if by_delays else delays_s[0] + PEAK_S,
                    "time_zero_reference_point": places[0],
                },
            },
        }
        for ahead, delays_s, weights in zip(
            scene.directions, scene.delays_s, scene.weights, strict=True
        )
    ]
    elements = [{"transform": {"translation": place}} for place in places]
    runs = [
        {
            "group": 0,
            "raw_data": part.reshape(-1, data.shape[-1]),
            "sequence_timestamps": np.arange(len(part)) / 20,
        }
        for part in (data[:2], data[2:])
        if len(part)
    ]
    tree = {
        "excitations": [
            {"transmit_frequency": scene.fc, "waveform": np.array([sign, -sign])}
            for sign in (1, -1)
        ],
        "groups": [{"sequence": events, "sound_speed": scene.c}],
        "groups_data": runs,
        "probes": [{"type": "CURVILINEAR" if scene.radius else "LINEAR", "elements": elements}],
    }
    tree = {"dataset": {"acquisition": merged(tree, changes)}}
    return save_hdf5(stem.with_suffix(".urx"), tree, {})


def picmus(stem, scene, **changes):
    data = scene.record(START_S + scene.centre_s)[0]
    tree = {
        "data": {"real": data.real, "imag": data.imag},
        "angles": np.array(scene.angles),
        "probe_geometry": scene.positions.T,
        "sampling_frequency": np.array([scene.fs]),
        "modulation_frequency": np.array([scene.demod]),
        "sound_speed": np.array([scene.c]),
        "initial_time": np.array([START_S]),
    }
    tree = {"US": {"US_DATASET0000": merged(tree, changes)}}
    return save_hdf5(stem.with_suffix(".hdf5"), tree, {})


def cubdl(stem, scene, site="JHU", **changes):
    angles, starts_s = np.array(scene.angles), np.full((1, len(scene.angles)), START_S)
    directions, rate = np.stack([angles, 0 * angles]), {"sampling_frequency": scene.fs}
    placed = rate | {"element_positions": (scene.positions + np.array([0.01, 0, 0])).T}
    first_s, tree = {
        "MYO": (0, rate | {"angles": angles}),
        "TSH": (0, rate | {"angles": angles}),
        "EUT": (-10 / scene.fc, placed | {"transmit_direction": directions.T}),
        "INS": (START_S, placed | {"start_time": starts_s}),
        "OSL": (None, placed | {"transmit_direction": directions, "start_time": starts_s}),
        "JHU": (None, rate | {"angles": angles, "time_zero": starts_s[0]}),
        "UFL": (None, {"angles": np.degrees(angles), "channel_data_t0": START_S}),
    }[site]
    tree |= {
        "JHU": {"element_positions": scene.positions[:, 0]},
        "UFL": {"channel_data_sampling_frequency": scene.fs},
        "EUT": {"start_time": starts_s},
    }.get(site, {})
    data = scene.record(START_S + scene.centre_s if first_s is None else first_s)[0]
    tree["channel_data"] = np.hstack(list(data)) if site == "TSH" else data
    tree |= {"modulation_frequency": scene.fc, "sound_speed": scene.c}
    return save_hdf5(stem.with_name(f"{site}024.hdf5"), tree, changes)


def must(stem, scene, hdf5=False, **changes):
    param = {"fs": scene.fs, "fc": scene.demod or scene.fc, "pitch": scene.pitch, "c": scene.c}
    param |= {"t0": START_S, "TXdelay": scene.delays_s, "radius": scene.radius or np.inf}
    param |= {"TXapodization": scene.weights, "PRF": 60}
    data = scene.record(START_S)
    data = without_leading_ones(data[:, 0] if len(scene.angles) == 1 else data).T
    tree = {"IQ" if scene.demod else "RF": data, "param": param}
    return save_mat(stem.with_suffix(".mat"), tree, changes, hdf5)


def old_must(stem, scene, **changes):
    data = (scene.record(START_S)[0] / 80 + 128).round().astype(np.uint8).T
    param = {"fs": scene.fs, "pitch": scene.pitch, "c": scene.c, "t0": START_S}
    param["TXangle"] = np.array(scene.angles)
    tree = {"RF1": data, "param1": param, "RF2": data[:, ::-1], "param2": param}
    return save_mat(stem.with_suffix(".mat"), tree, changes, hdf5=False)


def verasonics(
    stem, scene, hdf5=False, units="mm", mode="NS200BW", mux=False, by_delays=True, **changes
):
    """With `mux`, each wave is sent twice and heard by half of the elements each time."""
    data = scene.record(START_S - LENS_S - PEAK_S)
    spacing = {"BS100BW": 2, "BS50BW": 4}.get(mode, 1)
    data = data[..., np.arange(data.shape[-1]) % (2 * spacing) < 2]
    frames, waves, count, length = data.shape
    connector = np.random.default_rng(1).permutation(count // (1 + mux))
    shots = data.reshape(frames, waves * (1 + mux), len(connector), length)
    buffer = (
        shots[:, :, connector.argsort()].transpose(1, 3, 2, 0).reshape(-1, len(connector), frames)
    )
    buffer = np.roll(np.pad(buffer, ((0, 50), (0, 0), (0, 0))), 1, axis=2)
    scale = 1e3 if units == "mm" else scene.fc / scene.c
    trans = {
        "name": "L11-4v",
        "type": int(bool(scene.radius)),
        "units": units,
        "frequency": scene.fc / 1e6,
        "numelements": count,
        "ElementPos": np.pad(scene.positions * scale, ((0, 0), (0, 2))),
        "lensCorrection": LENS_S / 2 * scene.c * scale,
        "ConnectorES": np.resize(connector + 1, (count, 1)),
    }
    if mux:
        trans["HVMux"] = {"ApertureES": np.kron(np.eye(2), connector[:, None] + 1)}
    receives = [
        {
            "Apod": np.ones(len(connector)),
            "aperture": 1 + shot % 2 if mux else np.empty(0),
            "startDepth": START_S * scene.fc / 2,
            "bufnum": 1,
            "framenum": frame + 1,
            "mode": 0,
            "sampleMode": mode,
            "decimSampleRate": scene.fs / 1e6,
            "quadDecim": spacing,
            "startSample": shot * length + 1,
            "endSample": (shot + 1) * length,
        }
        for frame, shot in np.ndindex(shots.shape[:2])
    ]
    events = [{"tx": waves - n // (1 + mux) % waves, "rcv": n + 1} for n in range(len(receives))]
    pulses = [
        {"peak": PEAK_S * scene.fc, "Parameters": np.array([scene.fc / 1e6, 0.67, 2, sign])}
        for sign in (1, -1)
    ]
    tree = {
        "RcvData": (without_leading_ones(buffer.T).T,),
        "Trans": trans,
        "Resource": {"Parameters": {"speedOfSound": scene.c}, "RcvBuffer": {"lastFrame": 1}},
        "TW": [{"peak": 9.0, "Parameters": np.empty(0)}, *pulses],
        "TX": [
            {
                "waveform": 2 + int(weights[0] < 0),
                "focus": -scene.source * scene.fc / scene.c,
                "Steer": np.array([angle, 0]),
                "Apod": np.ones(count),
                "Delay": delays_s * scene.fc if by_delays else np.empty(0),
            }
            for angle, delays_s, weights in zip(
                scene.angles, scene.delays_s, scene.weights, strict=True
            )
        ][::-1],
        "Receive": receives,
        "Event": [{"tx": 0, "rcv": 0}, *events],
    }
    return save_mat(stem.with_suffix(".mat"), tree, changes, hdf5)
