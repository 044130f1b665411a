import re
import sys

import pytest
from harness import Program, us_dnn, wait_for


def test_cv_bridge_decodes_the_mask_topic(frame_file, request):
    example = [sys.executable, request.config.rootpath / "examples/mask_listener.py"]
    with Program(us_dnn("up", "replay", f"path:={frame_file}")), Program(example) as listener:
        found = wait_for(
            lambda: re.search(r"x (\S+) mm, z (\S+) mm", listener.output) or listener.process.poll()
        )
        assert listener.process.poll() is None, listener.output
    assert [float(mm) for mm in found.groups()] == pytest.approx([6, 20], abs=0.3)
