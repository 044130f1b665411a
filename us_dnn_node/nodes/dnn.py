"""The `dnn` node: each raw frame to an image and a mask."""

import statistics
import time
from typing import Any

import cv2
import numpy as np
from pydantic import Field
from rcl_interfaces.msg import SetParametersResult
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from us_dnn_msgs.msg import ChannelFrame, ImageInfo

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.imager import Imager
from us_dnn_node.imaging.settings import ImagerSettings
from us_dnn_node.nodes.common.base import LATCHED, BaseNode
from us_dnn_node.nodes.common.conversions import deserialised_frame, image_message, info_message
from us_dnn_node.recordings.continuity import DropCounter, RepeatDetector
from us_dnn_node.recordings.messages import SOURCES, frame_from_fields, seconds
from us_dnn_node.recordings.node_notes import model_note

_CHANGEABLE = ("model", "max_depth_m")


class DnnSettings(ImagerSettings):
    """The `dnn` node's parameters."""

    reliable: bool = Field(
        default=True, description="subscribe reliably; false also hears a best-effort publisher"
    )
    require_mask: bool = Field(
        default=False, description="refuse a model that gives no mask; the pipelines set it"
    )


class DnnNode(BaseNode[DnnSettings]):
    """Keeps only the newest waiting frame, so that it never falls behind."""

    def __init__(self) -> None:
        super().__init__("dnn", DnnSettings, changeable=_CHANGEABLE)
        self._images = {
            name: self.offer(Image, f"us/{name}") for name in ("image", "mask", "bmode")
        }
        self._info = self.offer(ImageInfo, "us/image_info")
        self._repeats = self.offer(Header, "us/repeats")
        self._refusals = self.offer(Header, "us/refusals")
        # Endpoints are discovered in order, so whoever hears this last one knows the others.
        self._model = self.create_publisher(String, "us/model", LATCHED)
        self._geometry: Geometry | None = None
        self._loaded: tuple[Imager, String] | None = self._load(self.settings)
        self.settings_changed()
        self.add_on_set_parameters_callback(self._try_model)  # Runs before the base's.
        self.give_way()
        self._drops = DropCounter()
        self._notes: tuple[str, ...] = ()
        self._history = RepeatDetector()
        self._timings_s: list[tuple[float, float]] = []
        frames = self.listen(
            ChannelFrame, "us/channel_frames", self._on_frame, reliable=self.settings.reliable
        )
        frames.raw = True

    def _load(self, settings: DnnSettings) -> tuple[Imager, String]:
        imager = Imager(**settings.model_dump(include=set(ImagerSettings.model_fields)))
        if settings.require_mask and not imager.method.gives_mask:
            raise InputError(
                f"model: {settings.model} gives an image but no mask, which the servo needs; "
                "choose another model, or run the dnn node alone"
            )
        if self._geometry:
            imager.prepared(self._geometry)  # Refuses a model that does not suit the frames.
        imager.warm_up()
        return imager, String(data=model_note(settings.model, imager.method))

    def _try_model(self, parameters: list[Any]) -> SetParametersResult:
        self._loaded = None
        if changes := {each.name: each.value for each in parameters if each.name in _CHANGEABLE}:
            try:
                self._loaded = self._load(DnnSettings(**dict(self.settings) | changes))
            except (InputError, OSError) as error:
                sentence = str(error) if str(error).endswith((".", "?")) else f"{error}."
                reason = f"{sentence} Still using {self.settings.model}."
                return SetParametersResult(successful=False, reason=reason)
        return SetParametersResult(successful=True)

    def settings_changed(self) -> None:
        """Take up the model that has just been loaded, and say which it is."""
        if self._loaded:
            (self._imager, note), self._loaded = self._loaded, None
            self._model.publish(note)

    def _on_frame(self, data: bytes) -> None:
        message = deserialised_frame(data)
        try:
            self._image(message)
        except InputError as error:
            if error.advice:
                self.get_logger().info(f"{error}\n{error.advice}", once=True)
            self._refusals.publish(message.header)  # A lossless replay waits for some answer.
            raise

    def _image(self, message: ChannelFrame) -> None:
        began_s = time.perf_counter()
        self._drops.note(message.counter)
        if message.source not in SOURCES:
            raise InputError(f"source: {message.source} is not one of {SOURCES}")
        frozen = self._history.is_frozen(message)
        if frozen:
            self._repeats.publish(message.header)
        frame = frame_from_fields(message)
        self._geometry = frame.geometry
        result = self._imager(frame)
        self._notes = result.notes or self._notes
        info = info_message(result, message)
        info.model, info.frozen = self.settings.model, frozen
        info.unfit_to_steer = not self._imager.method.fit_to_steer
        self._info.publish(info)
        if result.mask is not None:
            self._images["mask"].publish(image_message(result.mask * np.uint8(255), message.header))
        for name, image in [("image", result.image), ("bmode", result.bmode)]:
            if self._images[name].get_subscription_count():
                grey = cv2.convertScaleAbs(image, alpha=255)
                self._images[name].publish(image_message(grey, message.header))
        self.counts["images" if result.mask is None else "masks"] += 1
        age_s = self.now_s() - seconds(message.header.stamp)
        self._timings_s.append((time.perf_counter() - began_s, age_s))

    def warning(self) -> str:
        """Return what was wrong with the last second's latest flawed frame."""
        notes, self._notes = self._notes, ()
        return "; ".join(notes)

    def measurements(self) -> dict[str, float]:
        """Return the frame counts, and the last second's median timings."""
        values: dict[str, float] = {
            "received": self._drops.received,
            "dropped": self._drops.dropped,
        }
        timings, self._timings_s = zip(*self._timings_s, strict=True), []
        for name, samples_s in zip(("processing_ms", "latency_ms"), timings, strict=False):
            values[name] = 1e3 * statistics.median(samples_s)
        return values
