"""What the tests and the benchmark of the scanner's socket share."""

import os
import runpy
import shutil
import socket
import subprocess
from pathlib import Path

from us_dnn_node.recordings.scanner.live_frames import Inbox
from us_dnn_node.recordings.scanner.server import ScannerServer

EXAMPLES = Path(__file__).parents[1] / "examples"
FrameSender = runpy.run_path(EXAMPLES / "scanner_sender.py")["FrameSender"]
HAS_OCTAVE = bool(shutil.which("octave-cli") and shutil.which("java"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def octave(script, folder):
    """Run MATLAB code beside the shipped senders, and return what it printed."""
    java_home = Path(shutil.which("java")).resolve().parents[1]
    done = subprocess.run(
        ["octave-cli", "--norc", "--no-history", "--path", EXAMPLES / "matlab", "--eval", script],
        cwd=folder,
        env={"JAVA_HOME": str(java_home)} | os.environ,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


class Receiver:
    """The driver's server without ROS. It keeps every frame and problem."""

    def __init__(self, port=0):
        self.frames, self.problems = [], []
        self.inbox = Inbox(self._keep)
        self.server = ScannerServer("127.0.0.1", port, self.inbox)
        self.port = self.server.port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.close()

    def _keep(self):
        live, problems = self.inbox.take()
        self.frames += [live] if live else []
        self.problems += problems
