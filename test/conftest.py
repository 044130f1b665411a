import subprocess

import harness
import outside
import pytest
from hypothesis import settings
from phantoms import cyst_frame

from us_dnn_node import Imager
from us_dnn_node.recordings.formats.npz import save_frame

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
harness.isolate()


def pytest_collection_modifyitems(items):
    for item in items:
        if "observer" in item.fixturenames:
            item.add_marker("live")


@pytest.fixture(autouse=True)
def ros_domain():
    with harness.own_ros_domain() as domain:
        yield domain


@pytest.fixture(scope="session")
def imager():
    return Imager()


@pytest.fixture(scope="session")
def frame():
    return cyst_frame()


@pytest.fixture
def frame_file(frame, tmp_path):
    save_frame(path := tmp_path / "scan.npz", frame)
    return path


@pytest.fixture
def outside_frames():
    if outside.FRAMES is None:
        pytest.skip("US_DNN_DATA is not set")
    return outside.FRAMES


@pytest.fixture
def observer():
    with harness.Observer() as observer:
        yield observer


@pytest.fixture(scope="session")
def paper_scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    command = harness.us_dnn(
        "simulate", "--protocol", "paper", "--out", folder, "--scenes", 40, "--seed", 9
    )
    subprocess.run(command, check=True)
    return folder


@pytest.fixture(scope="session")
def varied_scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("varied")
    command = harness.us_dnn("simulate", "--out", folder, "--scenes", 11, "--seed", 5)
    subprocess.run(command, check=True)
    return folder
