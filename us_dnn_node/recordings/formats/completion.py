"""From what a file says, and what its user adds, to the settings of its frames."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from us_dnn_node import resources
from us_dnn_node.acoustics.frame import ELEMENT_LIMITS, Acquisition, Frame
from us_dnn_node.acoustics.probe import Probe, load_probe
from us_dnn_node.acoustics.spectrum import measure_center_freq_hz
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.options import ReadOptions

KEYS = {name: str(field.validation_alias) for name, field in Acquisition.model_fields.items()}
"""The short name of each setting."""

_OTHER_UNITS = {  # The least and the most that make sense only in MHz or mm, and their scale.
    "sampling_freq_hz": (1, 250, 1e6),
    "center_freq_hz": (0.5, 50, 1e6),
    "demod_freq_hz": (0.5, 50, 1e6),
    "pitch_m": (0.1, 2, 1e-3),
    "radius_m": (2, 1000, 1e-3),
}
_STAND_INS = {"sampling_freq_hz": 20e6, "center_freq_hz": 5e6, "pitch_m": 3e-4}
"""Valid values, which let other settings be checked before these are known."""
_MOST_USUAL_ELEMENTS = 256  # An axis up to this long may be the elements' without further evidence.
_LONGEST_ARRAY_M = 0.16  # Automated breast scanners have 154 mm.
_SINGLE_PRECISION = 1e-6  # Two pitches that agree this well come from one data sheet.


@cache
def _curved_probes() -> dict[str, Probe]:
    paths = (resources.share_directory() / "config/probes").glob("*.yaml")
    probes = {path.stem: Probe.from_yaml(path) for path in paths}
    return {name: probe for name, probe in probes.items() if probe.radius_m}


class Completion:
    """Takes each setting from the options, else the file, else the probe, else the default."""

    def __init__(self, options: ReadOptions, element_count: int | None = None) -> None:
        """Give `element_count` if the file states it."""
        self.values: dict[str, Any] = {}
        self.origins = dict.fromkeys(KEYS, "default")
        self._options, self._element_count = options, options.element_count or element_count
        if options.probe_file is not None:
            probe = load_probe(options.probe_file)
            self._element_count = self._element_count or probe.element_count
            self.put("probe", probe.model_dump(include={"pitch_m", "sampling_freq_hz"}))
            self.put("probe", {"radius_m": probe.radius_m or None})
            self.put("probe", {"center_freq_hz": probe.transmit_freq_hz})
        self.add()

    def add(self, **stored: Any) -> None:
        """Note the file's values by the names of `Acquisition`, and skip those that are None."""
        if stored.get("radius_m") == math.inf:  # This is how MUST describes a flat array.
            stored["radius_m"] = 0.0
        self.put("file", stored)
        for name, (least, most, scale) in _OTHER_UNITS.items():
            if isinstance(value := stored.get(name), int | float) and least <= value <= most:
                unit = "MHz" if scale > 1 else "mm"
                self.put(f"file, in {unit}", {name: float(f"{value * scale:.12g}")})
        self.put("option", self._options.overrides)

    def put(self, origin: str, values: Mapping[str, Any]) -> None:
        """Note values, and where they come from."""
        for name, value in values.items():
            if value is not None:
                self.values[name], self.origins[name] = value, origin

    def needed(self, name: str) -> float:
        """Return one setting, checked."""
        if name not in self.values and name in _STAND_INS:
            raise InputError(
                f"{KEYS[name]}: missing; give {name} (--{name.replace('_', '-')}) "
                "or probe_file (--probe-file)"
            )
        given = {KEYS[name]: self.values[name]} if name in self.values else {}
        return getattr(Acquisition(**{KEYS[k]: v for k, v in _STAND_INS.items()} | given), name)

    def acquisition(self) -> Acquisition:
        """Return the checked settings, with a stand-in for an fc that is yet to be measured."""
        for name in ("sampling_freq_hz", "pitch_m"):
            self.needed(name)
        values = _STAND_INS | self.values | {"angle_rad": 0.0}  # The waves carry the angles.
        return Acquisition(**{KEYS[name]: value for name, value in values.items()})

    def check_radius(self, element_count: int, is_curved: bool = False) -> None:
        """Refuse to take an array for flat if the file calls it curved, or a known probe is."""
        if "radius_m" in self.values:
            return
        if is_curved:
            raise InputError(
                "radius: missing, though the file says that the array is curved; "
                "give radius_m (--radius-m) or probe_file (--probe-file)"
            )
        pitch_m = self.needed("pitch_m")
        for name, probe in _curved_probes().items():
            is_same_pitch = math.isclose(pitch_m, probe.pitch_m, rel_tol=_SINGLE_PRECISION)
            if is_same_pitch and element_count == probe.element_count:
                raise InputError(
                    f"radius: missing, but the pitch and the number of elements are those of the "
                    f"curved {name}; give --probe-file {name}, or --radius-m 0 for a flat array"
                )

    def measured(self, acquisition: Acquisition, first_frame: Callable[[], Frame]) -> Acquisition:
        """Return the settings, with fc from the first frame's spectrum if nothing gave it."""
        if "center_freq_hz" in self.values:
            return acquisition
        first_transmit = Frame(first_frame().transmits[0], acquisition)
        self.put("measured", {"center_freq_hz": measure_center_freq_hz(first_transmit)})
        return acquisition.changed(center_freq_hz=self.values["center_freq_hz"])

    def is_transposed(self, rows: int, columns: int, channel_count: int | None = None) -> bool:
        """Return whether what should be samples x elements is elements x samples."""
        if channel_count is not None and channel_count not in (rows, columns):
            raise InputError(f"data: {rows} x {columns} values do not fit {channel_count} channels")
        if (count := channel_count or self._element_count) in (rows, columns):
            return count != columns
        if columns > ELEMENT_LIMITS[1]:
            return ELEMENT_LIMITS[0] <= rows <= _MOST_USUAL_ELEMENTS
        length_m = columns * self.needed("pitch_m")
        if max(rows, _MOST_USUAL_ELEMENTS) < columns and length_m > _LONGEST_ARRAY_M:
            raise InputError(
                f"data: {rows} x {columns} should be samples x elements, but that makes the array "
                f"{1e3 * length_m:.0f} mm long; swap the axes, or give element_count"
            )
        return False
