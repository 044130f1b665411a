"""The kinds of network. Other code asks a kind's `Traits`, and never compares its name."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, model_validator

from us_dnn_node.settings import Settings

Width = Annotated[int, Field(ge=2, le=2048)]
BlockCount = Annotated[int, Field(ge=0, le=8)]


@dataclass(frozen=True)
class Traits:
    """What does not depend on a network's width."""

    family: Literal["fast", "papers"]
    """The folder of `imaging/`, and of `training/`, that holds its code."""
    outputs: tuple[str, ...]
    options: tuple[str, ...] = ("decoder_widths",)
    """Those of the `OPTIONS` that it takes."""
    levels: int = 5
    takes_lines: bool = False
    """Whether its input looks the same after focused transmits as after a plane wave."""
    takes_any_probe: bool = False
    """If not, it is trained for one probe, one level wave and fixed depths."""

    @property
    def gives_mask(self) -> bool:
        """Whether it marks targets."""
        return "logits" in self.outputs


OPTIONS = ("decoder_widths", "head_width", "blocks", "guided")
"""The fields of an `Architecture` that only some kinds take."""
TRAITS = {
    "fast": Traits(
        "fast", ("image", "logits", "cells"), ("head_width", "blocks"), takes_any_probe=True
    ),
    "unfocused": Traits("papers", ("image", "logits")),
    "subaperture": Traits("papers", ("image", "logits"), takes_lines=True),
    "das-unet": Traits("papers", ("logits",), takes_lines=True),
    "raw2image": Traits("papers", ("image",), ("decoder_widths", "guided"), levels=4),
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
    blocks: tuple[BlockCount, ...] | None = Field(
        default=None, description="fast: further residual layers at each level; unset, none"
    )
    guided: bool = Field(
        default=False,
        description="raw2image: scale its features by depth, and also learn the focused echoes",
    )

    @model_validator(mode="after")
    def _suits_its_kind(self) -> "Architecture":
        for option in OPTIONS:
            if getattr(self, option) and option not in self.traits.options:
                raise ValueError(f"{option}: {self.architecture} does not take it; leave it out")
        levels = self.traits.levels
        for name, count in [("widths", levels), ("blocks", levels), ("decoder_widths", levels - 1)]:
            values = getattr(self, name)
            if values is not None and len(values) != count:
                raise ValueError(f"{name}: {self.architecture} has {count} levels")
        return self

    @property
    def traits(self) -> Traits:
        """What this kind of network takes and gives."""
        return TRAITS[self.architecture]
