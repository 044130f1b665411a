"""Finding one rigid transform in the text that another tool has printed or saved."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.errors import InputError
from us_dnn_node.geometry.pose import Pose

Matrix = NDArray[np.float64]

_SEPARATORS = re.compile(r"[\s,;:=|\[\](){}\"']+")
_TRANSLATION = re.compile(r"translation|position")
_ROTATION = re.compile(r"rotation|orientation|quat")
_COMPONENT = re.compile(r"(?:-*|.*[._])(q?)_?([xyzw])")  # As in x, qw, --qx and rotation.w.
_MATRIX_SIZES = (16, 12)  # The last row, 0 0 0 1, may be left out.
_QUATERNION_ROUNDING = 0.01  # A quaternion that was printed with two decimals is off by this much.
_SAME = 2e-3  # tf2_echo prints three decimals.


@dataclass
class _Run:
    """Numbers in a row, and the words before them."""

    words: list[str] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)


def transform_in(text: str) -> Matrix:
    """Return the 4 x 4 form of a matrix, or of a translation with a rotation, in the text."""
    if "FixedParameters" in text:
        raise InputError("an ITK transform has other axes and direction; give the 4 x 4 as text")
    if bracketed := re.search(r"\([\d.]+\)", text):
        raise InputError(f"{bracketed[0]} may be a negative number; write its sign instead")
    # PLUS keeps the numbers in an XML attribute.
    text = " matrix ".join(re.findall(r'\bMatrix="([^"]*)"', text)) or text
    text = re.sub(r"\b(rows|cols)\"?: *\d+", "", text).lower()  # OpenCV and ROS give the shape.
    if found := _transforms(text):
        if not np.isfinite(found).all():
            raise InputError("a number is not finite, or far too large")
        if np.ptp(found, axis=0).max() > _SAME:
            raise InputError("it holds several different transforms; keep only the mount's")
        return found[-1]
    count = sum(len(run.numbers) for run in _runs(text))
    if count == 7:
        raise InputError(
            "seven numbers do not say in which order they come; write them as "
            "`translation: [x, y, z]` and `quaternion_xyzw: [x, y, z, w]`"
        )
    raise InputError(
        "expected one 4 x 4 or 3 x 4 matrix, or a translation with a quaternion or a 3 x 3 "
        f"rotation, and found {count} numbers in no such form. Commas separate numbers, "
        "so write a decimal point, as in 0.5, and no decimal comma"
    )


def _transforms(text: str) -> list[Matrix]:
    runs = _runs(text)
    if whole := [_matrix(run.numbers) for run in runs if len(run.numbers) == 16]:
        return whole
    if poses := _poses(runs):
        return poses
    # The rows may have labels between them, or a title with a number above them.
    lines = (_runs(line) for line in text.splitlines())
    bare_lines = [line[0] for line in lines if len(line) == 1 and not line[0].words]
    for choice in (runs, bare_lines):
        numbers = [number for run in choice for number in run.numbers]
        if len(numbers) in _MATRIX_SIZES:
            return [_matrix(numbers)]
    return [_matrix(run.numbers) for run in runs if len(run.numbers) in _MATRIX_SIZES]


def _runs(text: str) -> list[_Run]:
    runs = [_Run()]
    for word in _SEPARATORS.split(text):
        try:
            runs[-1].numbers.append(float(word))
        except ValueError:
            if not word.strip("-"):  # A dash alone is YAML's mark of a list.
                continue
            if runs[-1].numbers:
                runs.append(_Run())
            runs[-1].words.append(word)
    return runs


def _matrix(numbers: list[float]) -> Matrix:
    if len(numbers) == 12 and numbers[-4:] == [0, 0, 0, 1]:
        raise InputError("a row of the matrix is missing, or holds something that is not a number")
    matrix = np.eye(4)
    matrix.flat[: len(numbers)] = numbers
    return matrix


def _poses(runs: list[_Run]) -> list[Matrix]:
    """Return a matrix for each translation that comes with a rotation."""
    translations: list[list[float]] = []
    rotations: list[Matrix] = []
    named: dict[str, float] = {}
    is_rotation = False
    for run in runs:
        label, count = " ".join(run.words), len(run.numbers)
        if _TRANSLATION.search(label) or _ROTATION.search(label):
            is_rotation = not _TRANSLATION.search(label)
        component = _COMPONENT.fullmatch(run.words[-1]) if run.words else None
        if component and count == 1:
            prefix = "q" if component[1] or is_rotation else ""
            named[prefix + component[2]] = run.numbers[0]
            if named.keys() >= set("xyz"):
                translations.append([named.pop(axis) for axis in "xyz"])
            if named.keys() >= {f"q{axis}" for axis in "xyzw"}:
                rotations.append(_rotation([named.pop(f"q{axis}") for axis in "xyzw"]))
        elif count == 3 and _TRANSLATION.search(label):
            translations.append(run.numbers)
        elif count == 9 and _ROTATION.search(label):
            rotations.append(np.reshape(run.numbers, (3, 3)))
        elif count == 4 and _ROTATION.search(label):
            rotations.append(_rotation(_in_xyzw_order(label, run.numbers)))
    pairs = zip(rotations, translations, strict=False)  # The last print-out may be cut short.
    return [
        _matrix(np.c_[rotation, translation].ravel().tolist()) for rotation, translation in pairs
    ]


def _in_xyzw_order(label: str, numbers: list[float]) -> list[float]:
    letters = label.replace(" ", "")
    if "wxyz" in letters:
        return [*numbers[1:], numbers[0]]
    if "xyzw" in letters or "rotation in quaternion" in label:  # The second is tf2_echo's.
        return numbers
    raise InputError(
        "tools differ on whether a quaternion's w comes first or last; "
        "name it quaternion_xyzw or quaternion_wxyz"
    )


def _rotation(quaternion_xyzw: list[float]) -> Matrix:
    length = float(np.linalg.norm(quaternion_xyzw))
    if not abs(length - 1) < _QUATERNION_ROUNDING:
        raise InputError(f"the quaternion's length is {length:.3g}, and should be 1")
    return Pose(quaternion_xyzw=quaternion_xyzw).rotation
