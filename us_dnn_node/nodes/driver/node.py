"""The `driver` node: raw frames from a scanner, the simulator or a file."""

from pydantic import Field, field_validator, model_validator

from us_dnn_node.errors import suggestion
from us_dnn_node.nodes.common.base import BaseNode
from us_dnn_node.nodes.driver.frame_outlet import FrameOutlet
from us_dnn_node.nodes.driver.scanner_source import ScannerSettings, ScannerSource
from us_dnn_node.nodes.driver.simulated_source import SimulatedSource, SimulationSettings
from us_dnn_node.recordings.option_table import READ_OPTIONS
from us_dnn_node.recordings.replay.settings import PlaybackSettings

_SOURCES = ("simulator", "file", "scanner")


class DriverSettings(ScannerSettings, SimulationSettings, PlaybackSettings):
    """The `driver` node's parameters."""

    source: str = Field(
        default="simulator", description="simulator, file, scanner, or a plug-in as module:function"
    )

    @field_validator("source")
    @classmethod
    def _is_known(cls, source: str) -> str:
        if source not in _SOURCES and ":" not in source:
            hint = suggestion(source, [*_SOURCES, "module:function"])
            raise ValueError(f"{source} is unknown; {hint}")
        return source

    @model_validator(mode="after")
    def _a_file_has_a_path(self) -> "DriverSettings":
        if (self.source == "file") != (self.path is not None):
            raise ValueError("path: needed when source is file, and only then")
        return self

    @model_validator(mode="after")
    def _only_a_file_is_read_with_options(self) -> "DriverSettings":
        given = [name for name in READ_OPTIONS if getattr(self, name) is not None]
        if given and self.source != "file":
            raise ValueError(f"{', '.join(given)}: applies only when source is file; leave it out")
        return self


class DriverNode(BaseNode[DriverSettings]):
    """Publishes `us/channel_frames`."""

    def __init__(self) -> None:
        super().__init__("driver", DriverSettings)
        self._outlet = FrameOutlet(self)
        self._scanner: ScannerSource | None = None
        # Each source hands its callbacks to this node, which keeps it alive.
        if self.settings.source == "simulator":
            SimulatedSource(self, self._outlet)
        elif self.settings.source == "file":
            from us_dnn_node.nodes.driver.playback import Playback  # Loads rosbags and mcap.

            Playback(self, self._outlet)
        else:
            self._scanner = ScannerSource(self, self._outlet)
        self.give_way()

    def measurements(self) -> dict[str, float]:
        """Return the number of frames sent, and a scanner's counts and timings."""
        live = self._scanner.measurements() if self._scanner else {}
        return {"published": self._outlet.published} | live

    def close(self) -> None:
        """Let go of a scanner."""
        if self._scanner:
            self._scanner.close()
