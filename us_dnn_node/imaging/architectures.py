"""The kinds of network, and what each takes and gives."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, model_validator

from us_dnn_node.acoustics.apertures import Power
from us_dnn_node.acoustics.fixed_apertures import FIXED_SUBAPERTURES
from us_dnn_node.settings import Settings

Width = Annotated[int, Field(ge=2, le=2048)]


@dataclass(frozen=True)
class Traits:
    """What does not depend on a network's width."""

    channels: int
    outputs: tuple[str, ...]
    levels: int = 5
    samples_per_row: int = 1
    takes_lines: bool = False
    """Whether its input looks the same after focused transmits as after a plane wave."""


TRAITS = {
    "fast": Traits(int(Power.WAVES), ("image", "logits", "bmode")),
    "unfocused": Traits(2, ("image", "logits")),
    "subaperture": Traits(2 * FIXED_SUBAPERTURES, ("image", "logits"), takes_lines=True),
    "das-unet": Traits(1, ("logits",), takes_lines=True),
    "raw2image": Traits(2, ("image",), levels=4, samples_per_row=6),
}


class Architecture(Settings):
    """A network's shape."""

    architecture: Literal["fast", "unfocused", "subaperture", "das-unet", "raw2image"] = Field(
        default="fast", description="fast, unfocused, subaperture, das-unet or raw2image"
    )
    widths: tuple[Width, ...] = Field(description="channels of each encoder level, finest first")
    decoder_widths: tuple[Width, ...] | None = Field(
        default=None,
        description="the same for the papers' decoders; unset, they mirror the encoder",
    )
    head_width: Width | None = Field(
        default=None, description="fast: channels of its last layer; unset, half of the first's"
    )
    guided: bool = Field(
        default=False,
        description="raw2image: scale its features by depth, and also learn the focused echoes",
    )

    @model_validator(mode="after")
    def _has_a_width_per_level(self) -> "Architecture":
        levels = self.traits.levels
        if len(self.widths) != levels:
            raise ValueError(f"widths: {self.architecture} has {levels} levels")
        if self.decoder_widths is not None and self.architecture == "fast":
            raise ValueError("decoder_widths: fast has none")
        if self.decoder_widths is not None and len(self.decoder_widths) != levels - 1:
            raise ValueError(f"decoder_widths: {self.architecture} has {levels - 1} levels")
        if self.head_width is not None and self.architecture != "fast":
            raise ValueError("head_width: only fast has one")
        if self.guided and self.architecture != "raw2image":
            raise ValueError("guided: only raw2image can be")
        return self

    @property
    def traits(self) -> Traits:
        """What this kind of network takes and gives."""
        return TRAITS[self.architecture]
