"""Settings files as people type them, and starting in an awkward environment."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import us_dnn_node
from us_dnn_node import InputError, caches
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.calibration.mount_file import load_mount
from us_dnn_node.errors import needing_torch
from us_dnn_node.training.recipe import load_recipe

ROOT = Path(__file__).parents[1]
PROBE = ROOT / "config/probes/L11-4v.yaml"
RECIPE = ROOT / "config/recipes/unfocused-paper.yaml"
MOUNT = ROOT / "test/fixtures/calibration-1.yaml"


def changed(path, old, new, folder):
    assert old in path.read_text()
    (copy := folder / path.name).write_text(path.read_text().replace(old, new), "utf-8")
    return copy


@pytest.mark.parametrize(
    ("load", "path", "old", "new"),
    [
        (load_recipe, RECIPE, "optimiser: adam", "optimiser: Adam"),
        (load_recipe, RECIPE, "adam", "\u201cadam\u201d"),
        (load_probe, PROBE, ": ", ":\u00a0"),
        (load_probe, PROBE, ": ", ":\t"),
        (load_probe, PROBE, "transmit_cycles: ", "transmit_cycles: 00"),
        (load_mount, MOUNT, "version: 1", 'version: "1"'),
        (load_mount, MOUNT, " ", "\u00a0"),
    ],
    ids=range(7),
)
def test_a_typed_variant_reads_the_same(tmp_path, load, path, old, new):
    assert load(changed(path, old, new, tmp_path)) == load(path)


def test_a_leading_zero_is_not_octal(tmp_path):
    assert load_probe(changed(PROBE, ": 128", ": 064", tmp_path)).element_count == 64


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("pitch_m:", "pitch_m: 1e-3\npitch_m:", "pitch_m is given twice"),
        (": ", ":", "a space after each colon"),
        ("pitch_m:", "  pitch_m:", r"line \d+: not valid YAML"),
    ],
)
def test_a_doubtful_file_is_refused_by_its_cause(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        load_probe(changed(PROBE, old, new, tmp_path))


def test_a_library_that_fails_to_load_is_not_a_missing_name(tmp_path):
    (tmp_path / "numba.py").write_text("raise AttributeError('coverage.types has no Tracer')")
    command = [sys.executable, "-c", "from us_dnn_node import Imager"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "coverage.types has no Tracer" in done.stderr.splitlines()[-1]


def test_only_a_missing_library_of_the_torch_extra_gets_its_hint():
    with pytest.raises(InputError, match="`pip install torch onnx "), needing_torch("training"):
        raise ModuleNotFoundError(name="onnxscript")
    with pytest.raises(ModuleNotFoundError), needing_torch("training"):
        raise ModuleNotFoundError(name="us_dnn_node.gone")


@pytest.mark.parametrize("planted", [False, True])
def test_a_read_only_install_and_home_get_private_caches(tmp_path, monkeypatch, planted):
    monkeypatch.setattr(os, "environ", {"HOME": "/dev/null"})
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(caches, "__file__", "/dev/null/us_dnn_node/caches.py")
    monkeypatch.delitem(sys.modules, "numba")
    usual = tmp_path / f"{us_dnn_node.__name__}-{os.getuid()}"
    if planted:
        usual.mkdir()
        usual.chmod(0o777)
    caches.redirect_caches()
    (folder,) = {Path(os.environ[name]).parent for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")}
    assert folder.stat().st_mode & 0o777 == 0o700
    assert (folder == usual) != planted
