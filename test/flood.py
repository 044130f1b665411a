"""A scanner's process: `flood.py COUNT RATE_HZ [FILE]` publishes that frame, or 1 MB of noise.

At a rate of 0, each frame is sent as soon as the last one has been imaged.
"""

import sys
import time

import numpy as np
from harness import Observer, wait_for
from rclpy.duration import Duration
from us_dnn_msgs.msg import ChannelFrame, ImageInfo

from us_dnn_node import Acquisition, Frame, open_recording
from us_dnn_node.recordings.messages import frame_to_fields


def noise_message(samples=4096):
    data = np.random.default_rng(0).integers(-999, 999, (samples, 128), np.int16)
    return message_of(Frame(data, Acquisition(fs=62.5e6, fc=5e6, pitch=3e-4)))


def message_of(frame):
    return ChannelFrame(source=ChannelFrame.SOURCE_LIVE, **frame_to_fields(frame))


def main(count, rate_hz, path=None):
    message = message_of(open_recording(path)[0]) if path else noise_message()
    with Observer() as observer:
        imaged = [] if rate_hz else observer.watch(ImageInfo, "us/image_info")
        publisher = observer.publisher(ChannelFrame, "us/channel_frames")
        began_s = time.monotonic()
        for counter in range(count):
            if rate_hz:
                time.sleep(max(began_s + counter / rate_hz - time.monotonic(), 0))
            else:
                wait_for(lambda sent=counter: len(imaged) == sent, "the last frame's image")
            # Without a change, it would count as a frozen scanner's frame.
            message.data[-4], message.data[-2] = divmod(counter % 65536, 256)
            message.counter, message.header.stamp = counter, observer.now()
            publisher.publish(message)
        publisher.wait_for_all_acked(Duration(seconds=10))


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), *sys.argv[3:])
