"""The page's Record button: a `recorder` node on a thread of the viewer's process.

A new process would take seconds to load its libraries and to find the other nodes. This one has
done both, so a recording begins with the click, and costs nothing until then.
"""

import math
import threading
import time
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from typing import Any

from us_dnn_node.errors import InputError, explain
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.common.executor import LightExecutor
from us_dnn_node.nodes.recorder import RecorderNode, arguments_beside
from us_dnn_node.storage import user_path
from us_dnn_node.viewer.view import View


class Recording:
    """Each bag is named after the time at which it began. A page never names a path."""

    def __init__(self, node: BaseNode[Any], view: View) -> None:
        self._node, self._view = node, view
        self._thread: threading.Thread | None = None
        self._is_over = threading.Event()

    def start(self) -> "Future[None]":
        """Begin a new bag. The future is done once the recorder listens, or has failed to."""
        if self._thread and self._thread.is_alive():
            raise InputError("the last recording is not yet saved; click again in a moment")
        started = Future[None]()
        started.set_running_or_notify_cancel()
        self._is_over.clear()
        self._thread = threading.Thread(target=self._record, args=[started])
        self._thread.start()
        return started

    def finish(self) -> None:
        """Ask the recorder to write its index and end."""
        self._is_over.set()

    def close(self) -> None:
        """Finish, and wait until the bag is whole."""
        self.finish()
        if self._thread:
            self._thread.join()

    def _new_path(self) -> Path:
        folder = user_path(self._node.settings.recordings).absolute()
        first = folder / time.strftime("%Y-%m-%d_%H-%M-%S")
        paths = (first if n == 1 else first.with_name(f"{first.name}_{n}") for n in count(1))
        return next(path for path in paths if not path.exists())

    def _record(self, started: "Future[None]") -> None:
        try:
            path = self._new_path()
            recorder = RecorderNode(arguments_beside(self._node, path))
        except (InputError, OSError) as error:
            advice = "Launch with a params_file that sets the viewer's recordings to another folder"
            started.set_exception(InputError(f"{explain(error)}. {advice}"))
            return

        def show(state: str, problem: str = "") -> None:
            frames = recorder.measurements()["received"]
            facts = {"state": state, "path": str(path), "frames": frames, "problem": problem}
            self._view.show("recording", facts, math.inf)

        show("running")
        started.set_result(None)
        executor = LightExecutor(recorder)
        outcome = "failed", "the recorder broke down; the terminal shows where"
        try:
            try:
                while not self._is_over.is_set():
                    executor.run_ready()
                    show("running")
                show("saving")
            finally:
                recorder.close()
            outcome = "saved", ""
        except InputError as error:
            recorder.get_logger().error(str(error))
            outcome = "failed", str(error)
        finally:
            show(*outcome)
            executor.shutdown()
            recorder.destroy_node()
