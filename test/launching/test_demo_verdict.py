"""A demo of fixed length says so if its loop did not run."""

import math
import sys

import pytest
from harness import Program

from us_dnn_node.launching.demo_verdict import LoopRecord

LATE = "the mask is 400 ms late"


def judged(first_image_s, causes):
    """Judge a demo whose guard gives one cause each second."""
    record = LoopRecord(first_image_s)
    for second, cause in enumerate(causes):
        record.note_status(second, cause, LATE, "Close other programs.")
    return record.verdict(len(causes))


@pytest.mark.parametrize(
    ("first_image_s", "causes", "status", "words"),
    [
        (2, ["late_input"] * 8, 1, f"never ran: {LATE}. Close other programs."),
        (1, ["approaching"] * 4 + ["late_input"] * 4, 1, "never ran"),
        (1, ["late_input", "approaching"] * 4, 1, LATE),
        (1, ["late_input", "late_input", "following"] * 4, 0, f"ran for 3.0 s of 12 s: {LATE}"),
        (math.inf, ["late_input"] * 20, 1, "no image was made in 20 s"),
        (math.inf, ["second_publisher", "late_input"], 1, f"error: {LATE}"),
        (math.inf, ["late_input"], 0, "while it was starting"),
        (2, ["late_input"] * 3, 0, "while it was starting"),
        (1, ["following"] * 5 + ["late_input"], 0, f"ran for 4.0 s of 6 s: {LATE}"),
    ],
)
def test_a_stalled_loop_is_reported(first_image_s, causes, status, words):
    verdict = judged(first_image_s, causes)
    assert verdict.status == status
    assert words in verdict.words


@pytest.mark.parametrize("last", ["following", "no_target", "stopped", "artefact"])
def test_a_loop_that_the_scene_or_a_person_halts_is_no_failure(last):
    assert judged(2, ["late_input"] * 3 + [last] * 5) == ("", 0)


@pytest.mark.live
def test_a_demo_whose_masks_are_always_late_fails_and_says_why(tmp_path):
    path = tmp_path / "impatient.yaml"
    path.write_text("/**/guard: {ros__parameters: {mask_timeout_s: 0.001}}")
    script = (  # With no allowance for starting, a slow start cannot pass as a success.
        "from us_dnn_node.launching import demo_verdict; demo_verdict._START_UP_S = 0;"
        "from us_dnn_node.cli.app import main; main()"
    )
    arguments = ["up", "sim", f"params_file:={path}", "namespace:=late", "--duration", "5"]
    with Program([sys.executable, "-c", script, *arguments]) as demo:
        assert demo.process.wait(60) == 1
        assert "error: the loop never ran" in demo.output
