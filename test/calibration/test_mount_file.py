"""The calibration file, and matrices from other tools."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from us_dnn_node.calibration.mount_file import import_matrix, load_mount, save_mount
from us_dnn_node.cli.calibrate import calibrate
from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose

FIXTURE = Path(__file__).parents[1] / "fixtures/calibration-1.yaml"
VALUES = yaml.safe_load(FIXTURE.read_text())
MATRIX = np.array(VALUES["probe_to_flange"])
IN_MM = MATRIX * np.where(np.arange(16).reshape(4, 4) % 4 == 3, [[1e3], [1e3], [1e3], [1]], 1)
POSITION = MATRIX[:3, 3].tolist()
QUATERNION = Rotation.from_matrix(MATRIX[:3, :3]).as_quat().tolist()
XYZ = dict(zip("xyz", POSITION, strict=True))
XYZW = dict(zip("xyzw", QUATERNION, strict=True))
TF2_WAITING = "[INFO] [1775723423.939] [tf2_echo]: Waiting for transform tool0 ->  probe\n"
TF2_ECHO = f"""At time 0.0
- Translation: {POSITION}
- Rotation: in Quaternion {QUATERNION}
- Rotation: in RPY (radian) [0.1, -0.000, 1.5]
"""


def rows(matrix=MATRIX, between=" ", end="\n", style="g"):
    return end.join(between.join(format(value, style) for value in row) for row in matrix)


def assert_is_the_fixture(mount):
    np.testing.assert_allclose(mount.probe_in_flange.rotation, MATRIX[:3, :3], atol=1e-4)
    np.testing.assert_allclose(mount.probe_in_flange.position, MATRIX[:3, 3], atol=1e-6)


def test_format_1_is_read_and_written_but_never_overwritten(tmp_path):
    save_mount(path := tmp_path / "new/mount.yaml", load_mount(FIXTURE), ["a\nnote: 1"])
    assert_is_the_fixture(mount := load_mount(path))
    assert mount.image_delay_s == 0.042
    with pytest.raises(InputError, match="exists already"):
        save_mount(path, mount)


@given(st.tuples(*[st.floats(-np.pi, np.pi)] * 3))
def test_every_rotation_becomes_its_quaternion(angles):
    matrix = Rotation.from_euler("zyx", angles).as_matrix()
    np.testing.assert_allclose(Pose.nearest(matrix, np.zeros(3)).rotation, matrix, atol=1e-9)


@pytest.mark.parametrize(
    "data",
    [
        f"# From 2 sweeps\n{rows(style='.18e')}".encode(),
        ("c1,c2,c3,c4\r\n" + rows(between=",", end="\r\n")).encode("utf-8-sig"),
        rows(between=";").encode(),
        ("# Turned by 90°\r\n" + rows(between="\t")).encode("cp1252"),
        f"T1 = [{rows(end='; ')}];".replace("-", "\N{MINUS SIGN}").encode(),
        repr(MATRIX).encode(),
        yaml.safe_dump({"T_flange_probe": MATRIX.tolist()}).encode(),
        json.dumps({"rows": 4, "cols": 4, "data": MATRIX.ravel().tolist()}).encode(),
        b"%YAML:1.0\n---\nT: !!opencv-matrix\n  rows: 4\n  cols: 4\n  dt: d\n  data: "
        + str(MATRIX.ravel().tolist()).encode(),
        f'<Transform From="Probe" To="Flange" Matrix="{rows()}" Error="0.4" />'.encode(),
        f"Mount 2\n{rows(MATRIX[:3])}".encode(),
        json.dumps({"name": "mount 2", "rms_mm": 0.4, "matrix": MATRIX.tolist()}).encode(),
        (TF2_WAITING + 2 * TF2_ECHO).encode(),
        (2 * f"{TF2_ECHO}- Matrix:\n{rows()}\n").encode(),
        yaml.safe_dump({"position": XYZ, "orientation": XYZW}).encode(),
        yaml.safe_dump(XYZ | {f"q{axis}": value for axis, value in XYZW.items()}).encode(),
        f"translation: {POSITION}\nquaternion_wxyz: {np.roll(QUATERNION, 1)}".encode(),
        f"rotation:\n{rows(MATRIX[:3, :3])}\ntranslation: {POSITION}".encode(),
    ],
    ids=range(18),
)
def test_a_bare_matrix_is_read_as_tools_write_it(tmp_path, data):
    (path := tmp_path / "matrix").write_bytes(data)
    assert_is_the_fixture(load_mount(path))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"format_version": 2}, "format_version"),
        ({"image_delay_s": 42}, "image_delay_s"),
        ({"image_delay_s": -0.2}, "image_delay_s"),
        ({"image_delay": 0.1}, "did you mean image_delay_s"),
        ({"probe_to_flange": IN_MM}, "millimetres"),
        ({"probe_to_flange": MATRIX.T}, "transposed"),
        ({"probe_to_flange": np.linalg.inv(MATRIX)}, "inverse"),
        ({"probe_to_flange": MATRIX * [-1, 1, 1, 1]}, "left-handed"),
        ({"probe_to_flange": MATRIX * [0.2, 0.2, 0.2, 1]}, "not a rotation"),
        ({"probe_to_flange": MATRIX[:2]}, "found 8 numbers"),
        ({"probe_to_flange": MATRIX * np.nan}, "finite"),
    ],
)
def test_a_wrong_calibration_is_refused_by_its_cause(tmp_path, change, words):
    plain = {key: np.asarray(value).tolist() for key, value in change.items()}
    (path := tmp_path / "mount.yaml").write_text(yaml.safe_dump(VALUES | plain))
    with pytest.raises(InputError, match=words):
        load_mount(path)


@pytest.mark.parametrize(
    ("text", "unit", "words"),
    [
        (f"{rows()}\n{rows()}", "m", "found 32"),
        (rows(), "mm", "is the unit m"),
        (rows().replace("0.162", "1e999"), "m", "too large"),
        (f"Parameters: {rows(MATRIX[:3])}\nFixedParameters: 0 0 0", "mm", "ITK"),
        ("0 " * 2**20, "m", "1 MiB"),
        (f"translation: {POSITION}\nrotation: {QUATERNION}", "m", "w comes first or last"),
        (" ".join(map(str, POSITION + QUATERNION)), "m", "which order"),
        (f"translation: {POSITION}\nquaternion_xyzw: [0, 0, 0, 0]", "m", "length is 0"),
        (TF2_ECHO + TF2_ECHO.replace("0.162", "0.2"), "m", "several different"),
        (rows().replace("0.162", "N/A"), "m", "not a number"),
        (rows(between=";").replace(".", ","), "m", "decimal comma"),
        (rows(MATRIX[:3], between="\t").replace(".", ","), "m", "decimal comma"),
        (rows(between=",").replace("-0.031", "(0.031)"), "m", "may be a negative number"),
        (rows().encode("utf-16-le").decode(), "m", "UTF-16"),
    ],
    ids=range(14),
)
def test_a_doubtful_matrix_is_refused(tmp_path, text, unit, words):
    (path := tmp_path / "matrix.txt").write_text(text)
    with pytest.raises(InputError, match=words):
        import_matrix(path, unit=unit)


@pytest.mark.parametrize("form", [MATRIX[:3].tolist(), {"translation": XYZ, "rotation": XYZW}])
def test_a_calibration_file_takes_the_other_forms_too(tmp_path, form):
    (path := tmp_path / "mount.yaml").write_text(yaml.safe_dump(VALUES | {"probe_to_flange": form}))
    assert_is_the_fixture(load_mount(path))


def test_the_command_converts_millimetres_and_image_axes(tmp_path):
    x, y, z, origin = IN_MM.T
    (path := tmp_path / "plus.txt").write_text(rows(np.c_[x, z, -y, origin]))
    out = tmp_path / "mount.yaml"
    with pytest.raises(InputError, match="--unit"):
        calibrate(out, matrix=path)
    with pytest.raises(InputError, match="image_delay_s"):
        calibrate(out, matrix=path, unit="mm", depth_axis="y", image_delay_s=30)
    calibrate(out, matrix=path, unit="mm", depth_axis="y", image_delay_s=0.03)
    with pytest.raises(InputError, match="exists already"):
        calibrate(out, matrix=FIXTURE, unit="m")
    assert_is_the_fixture(mount := load_mount(out))
    assert mount.image_delay_s == 0.03


def test_reading_a_calibration_loads_no_heavy_library():
    code = "import sys, us_dnn_node.calibration.mount_file; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "cv2", "numba", "torch"} & set(loaded)
