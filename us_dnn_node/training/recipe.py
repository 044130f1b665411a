"""How a network is trained."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from us_dnn_node import resources
from us_dnn_node.errors import naming
from us_dnn_node.imaging.architectures import Architecture

CropSide = Annotated[int, Field(ge=32, le=4096, multiple_of=16)]


class Recipe(Architecture):
    """A network's shape and its training."""

    steps: int | None = Field(default=None, ge=1, description="optimiser steps; or give epochs")
    epochs: float | None = Field(default=None, gt=0, description="passes over the training frames")
    batch_size: int = Field(ge=2, le=1024, description="frames a step, over all processes")
    optimiser: Literal["muon", "soap", "adam"] = Field(
        default="muon",
        description="muon or soap, with a warm-up and a linear decay; or adam, at a constant rate",
    )
    learning_rate: float = Field(gt=0, le=1, description="the peak rate")
    weight_decay: float = Field(
        default=0.0, ge=0, le=1, description="decoupled weight decay of the kernels"
    )
    mask_loss: Literal["dice", "dice+cross-entropy"] = Field(
        default="dice+cross-entropy",
        description="dice is the first paper's; dice+cross-entropy also teaches to mark nothing",
    )
    ms_ssim_weight: float = Field(
        default=0.75, ge=0, le=1, description="share of MS-SSIM, against PSNR, in raw2image's loss"
    )
    target: Literal["single", "compounded"] = Field(
        default="single",
        description="raw2image's target: single, or compounded for the files' target_image",
    )
    crop: tuple[CropSide, CropSide] | None = Field(
        default=(256, 96), description="rows and columns of each example; null for whole frames"
    )
    whole_share: float = Field(
        default=0.0,
        ge=0,
        le=1,
        description="last share of the steps, taken on a few whole frames; not for fast",
    )
    augment: bool = Field(
        default=True,
        description="turn the phase of the papers' inputs at random; flipping is always on",
    )
    scenes: Literal["all", "attenuated", "unattenuated"] = Field(
        default="all", description="train on all, attenuated or unattenuated scenes"
    )
    simulated_scenes: int | None = Field(
        default=None,
        ge=2,
        le=10**6,
        description="fast: simulate this many varied scenes while training, in place of a folder",
    )
    views: int = Field(
        default=1,
        ge=1,
        le=12,
        description="fast: examples kept of each frame, each with its own waves and window",
    )
    validation_share: float = Field(
        default=0.05, gt=0, le=0.5, description="share of the training files held out"
    )
    seed: int = Field(default=1, ge=0, lt=2**31, description="seed of the weights and the batches")

    @model_validator(mode="after")
    def _is_consistent(self) -> "Recipe":
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("steps, epochs: give exactly one")
        traits = self.traits
        if self.target != "single" and traits.gives_mask:
            raise ValueError("target: only raw2image takes a compounded one")
        if not traits.takes_any_probe and (self.simulated_scenes or self.views > 1):
            raise ValueError("simulated_scenes, views: only fast takes them")
        is_cropped = self.crop and not self.whole_share and not any(n % 32 for n in self.crop)
        if traits.takes_any_probe and not is_cropped:
            raise ValueError("crop, whole_share: fast trains on crops, in multiples of 32")
        return self

    def step_count(self, frames: int) -> int:
        """Return the length of the training, on this many frames."""
        return self.steps or math.ceil((self.epochs or 0) * frames / self.batch_size)


def load_recipe(name_or_path: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """Load a shipped recipe by name, or a user's YAML file, and override some of its fields."""
    path = resources.find(name_or_path, kind="recipe", folder="config/recipes", suffix=".yaml")
    values, changes = Recipe.from_yaml(path).model_dump(), changes or {}
    if {"steps", "epochs"} & set(changes):
        values |= {"steps": None, "epochs": None}
    with naming("set"):
        return Recipe(**{**values, **changes})
