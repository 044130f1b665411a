"""Having the `dnn` node image a replay as the recorded run did."""

import math
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from std_msgs.msg import String

from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.recordings.node_notes import RecordedModel, read_model_note
from us_dnn_node.recordings.replay.frame_note import LiveModel
from us_dnn_node.recordings.replay.live_run import LiveRun, find_stand_in
from us_dnn_node.resources import shipped_files

# An answer is lost if dnn has not yet discovered the client. Loading a model takes less than this.
_ASK_AGAIN_S = 10.0


class ReplayModel:
    """Follows dnn's model, and changes it to the one that was live, until a person changes it."""

    def __init__(
        self, node: BaseNode[Any], run: LiveRun | None, path: Path, on_change: Callable[[], None]
    ) -> None:
        """`on_change` is called when dnn has taken up another model."""
        self._node, self._run, self._on_change = node, run, on_change
        self._find = cache(partial(find_stand_in, shipped=shipped_files(), bag_path=path))
        self._client = node.create_client(SetParameters, "dnn/set_parameters")
        self._depth_m = run.max_depth_m if run and node.settings.recorded_depth else None
        self.in_use: RecordedModel | None = None
        """The model that dnn has. None until dnn is heard."""
        self._at_launch = ""
        self._is_chosen = False
        self._asked = ""
        self._asked_s = -math.inf
        self._refused: set[str] = set()
        self._index = 0
        self._announced: LiveModel | None = None
        node.listen(String, "us/model", self._on_model, latched=True)

    def live(self, index: int) -> LiveModel | None:
        """Return the model that was live at a frame, and what stands in for it here."""
        recorded = self._run.model(index) if self._run else None
        if recorded is None:
            return None
        found = self._find(recorded)
        if not found.is_same_file and self.in_use and self.in_use.sha256 == recorded.sha256 != "":
            return LiveModel(name=recorded.name, stand_in=self.in_use.name, is_same_file=True)
        return LiveModel(name=recorded.name) if found.stand_in in self._refused else found

    def is_ready_for(self, index: int) -> bool:
        """Return whether dnn is set up for a frame. If it is not, ask it to be."""
        self._index = index
        if time.monotonic() - self._asked_s < _ASK_AGAIN_S:
            return False
        live = self.live(index) if self._node.settings.recorded_model else None
        if live is None and self._depth_m is None:
            return True
        if self.in_use is None or not self._client.service_is_ready():
            return False
        if self._depth_m is not None:
            self._ask("max_depth_m", self._depth_m)
            return False
        if live is None or self._is_chosen:
            return True
        wanted = live.stand_in or self._at_launch
        if wanted != self.in_use.name and wanted not in self._refused:
            self._asked = wanted
            self._ask("model", wanted)
            return False
        self._announce(live, self.in_use.name)
        return True

    def _ask(self, name: str, value: Any) -> None:
        def on_answer(call: Any) -> None:
            (result,) = call.result().results
            if name == "max_depth_m":
                self._depth_m = None
            elif result.successful:
                return  # The new model's announcement on us/model ends the wait.
            else:
                self._refused.add(value)
            self._asked_s = -math.inf
            if not result.successful:
                self._node.get_logger().warning(f"The recorded {name} is unusable: {result.reason}")

        self._asked_s = time.monotonic()
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        self._client.call_async(request).add_done_callback(on_answer)

    def _on_model(self, message: String) -> None:
        before, self.in_use = self.in_use, read_model_note(message.data)
        if before is None:
            self._at_launch = self.in_use.name
        elif self.in_use.name == self._asked:
            self._asked, self._asked_s = "", -math.inf
        elif self.in_use != before:
            # Choosing the model that was live hands the choice back to the recording.
            live = self.live(self._index)
            self._is_chosen = not (live and live.stand_in == self.in_use.name)
        if before not in (None, self.in_use):
            self._on_change()

    def _announce(self, live: LiveModel, in_use: str) -> None:
        if live == self._announced:
            return
        self._announced = live
        log = self._node.get_logger()
        if live.stand_in:
            log.info(live.explained(in_use))
        else:
            log.warning(live.explained(in_use))
