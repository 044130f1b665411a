"""Frames of 1 MB from a scanner's sender, through the driver, to a subscriber."""

import tempfile
import time
from collections.abc import Iterator

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from harness import Observer, Program, us_dnn, wait_for
from scanners import HAS_OCTAVE, FrameSender, free_port, octave
from us_dnn_msgs.msg import ChannelFrame

from us_dnn_node.recordings.messages import seconds

_MATLAB = """
sender = UsFrameSender('127.0.0.1', {port});
rf = zeros(4096, 128, 'int16'); settings = struct('fs', 62.5e6, 'fc', 5e6, 'pitch', 3e-4);
began_s = sender.clock_s();
for k = 1:{count}
  pause(max(began_s + k / {rate_hz} - sender.clock_s(), 0));
  now_s = sender.clock_s();
  sender.send(rf, now_s, settings);
  printf('%f ', sender.clock_s() - now_s);
end
"""


def _python(port: int, count: int, rate_hz: float) -> list[float]:
    rf, calls_s, began_s = np.zeros((4096, 128), np.int16), [], time.perf_counter()
    with FrameSender(port=port) as sender:
        for number in range(count):
            time.sleep(max(began_s + number / rate_hz - time.perf_counter(), 0))
            sender.send(rf, now_s := time.perf_counter(), fs=62.5e6, fc=5e6, pitch=3e-4)
            calls_s.append(time.perf_counter() - now_s)
    return calls_s


def _octave(port: int, count: int, rate_hz: float) -> list[float]:
    script = _MATLAB.format(port=port, count=count, rate_hz=rate_hz)
    return [float(word) for word in octave(script, tempfile.gettempdir()).stdout.split()]


def measure() -> Iterator[tuple[str, str]]:
    """Yield losses, the frames' age, and how long a call holds up the scanner."""
    runs = [("Python", _python, 600, 30), ("Python", _python, 5000, 1000)]
    for name, send, count, rate_hz in runs + HAS_OCTAVE * [("Octave", _octave, 600, 30)]:
        port = free_port()
        arguments = ["-p", "source:=scanner", "-p", f"scanner_port:={port}"]
        with Observer() as observer, Program(us_dnn("node", "driver", "--ros-args", *arguments)):
            topic = "us/channel_frames"
            stamps_s = observer.watch(ChannelFrame, topic, lambda m: seconds(m.header.stamp))
            observer.watch(DiagnosticArray, "/diagnostics")
            wait_for(lambda: observer.diagnostics("driver"))
            calls_ms = 1e3 * np.array(send(port, count, rate_hz))
            time.sleep(1.5)
            reports = observer.diagnostics("driver")
        ages_ms = 1e3 * np.subtract(observer.arrivals_s[topic], stamps_s)
        error_ms = np.median([r["clock_error_ms"] for r in reports if "age_ms" in r])
        yield (
            f"{name} sender, {count:,} frames of 1 MB at {rate_hz} a second",
            f"{reports[-1]['published']:.0f} published, "
            f"{reports[-1]['dropped']:.0f} counted as dropped; "
            + "age at a subscriber {:.1f} ms ({:.1f}); ".format(*np.percentile(ages_ms, [50, 99]))
            + "a call takes {:.1f} ms ({:.1f}); ".format(*np.percentile(calls_ms, [50, 99]))
            + f"stamps early by at most {error_ms:.1f} ms",
        )
