"""The `servo` node alone, fed masks by another process."""

import numpy as np
import pytest
from harness import Program, us_dnn, wait_for
from phantoms import disc
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from us_dnn_msgs.msg import ChannelFrame, ImageInfo, TargetArray

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.imaging.blobs import CYST, Blob
from us_dnn_node.imaging.result import Result
from us_dnn_node.nodes.common.conversions import image_message, info_message

GRID = Grid(160, 201, -0.03, 0.0, 0.3e-3, 0.3e-3)
SECTOR_M = ((-0.01, 0.0), (0.01, 0.0), (0.03, 0.045), (-0.03, 0.045))


def test_targets_carry_what_the_frames_so_far_have_shown(observer):
    middle, at_edge = disc(GRID, 0, 0.02, 4e-3), disc(GRID, 0.02, 0.03, 4e-3)
    found = observer.watch(TargetArray, "us/targets")
    with Program(us_dnn("node", "servo")):
        masks = observer.publisher(Image, "us/mask")
        infos = observer.publisher(ImageInfo, "us/image_info")

        def show(mask, *regions):
            count, blank = len(found), np.zeros(GRID.shape, np.float32)
            header = Header()
            header.stamp.sec, header.stamp.nanosec = 1, count * 33_000_000
            result = Result(blank, mask, blank, GRID, regions=regions, outline_m=SECTOR_M)
            infos.publish(info_message(result, ChannelFrame(header=header, counter=count)))
            masks.publish(image_message(mask.astype(np.uint8), header))
            return wait_for(lambda: found[count:], "targets")[0].targets

        for _ in range(3):
            (target,) = show(middle, Blob(0, 0.02, 5e-5, kind=CYST, confidence=0.95))
        assert (target.selected, target.kind, target.cut) == (True, CYST, False)
        assert (target.confidence, target.diameter_m) == pytest.approx((0.95, 8e-3), rel=0.02)

        doubt = {"kind": CYST, "confidence": 0.3, "marked": False}
        (kept,) = show(0 * middle, Blob(0, 0.02, 3e-5, **doubt), Blob(0.01, 0.04, 3e-5, **doubt))
        assert (kept.id, kept.selected, kept.diameter_m) == (target.id, True, target.diameter_m)
        assert 0.5 < kept.confidence < target.confidence

        (plain,) = show(at_edge)
        assert (plain.kind, plain.confidence, plain.cut) == ("", 1, True)
