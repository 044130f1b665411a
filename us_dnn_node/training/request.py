"""What the command line asks to be trained."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from us_dnn_node.errors import InputError
from us_dnn_node.imaging.architectures import Architecture
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.training.data.generation import read_scene_set
from us_dnn_node.training.recipe import Recipe, load_recipe

_TUNING_ON_SCENES = {"steps": 2000}
_TUNING_ON_FRAMES = {"steps": 300, "learning_rate": 5e-4}  # More would only memorise a few frames.


@dataclass(frozen=True)
class Request:
    """`changes` override the recipe; `mixed` computes in bfloat16."""

    data: Path | None
    """None if the recipe simulates its own scenes."""
    recipe: str | None = None
    changes: Mapping[str, Any] = field(default_factory=dict)
    init: str | None = None
    mixed: bool = False
    loaders: int = 0

    def resolve(self) -> tuple[Recipe, Model | None]:
        """Return the recipe, and the model to start from. That model fixes the network's shape."""
        recipe, start = self._recipe_and_start()
        if (self.data is None) != bool(recipe.simulated_scenes):
            raise InputError(
                "DIR: give either a folder of frames, or a recipe that sets simulated_scenes, "
                "such as fast-shipped"
            )
        return recipe, start

    @property
    def _is_simulated(self) -> bool:
        return self.data is None or read_scene_set(self.data) is not None

    def _recipe_and_start(self) -> tuple[Recipe, Model | None]:
        if self.init is None:
            return load_recipe(self.recipe or "fast", self.changes), None
        start = Model.load(self.init)
        kind = start.info.architecture
        own = load_recipe(self.recipe or kind)
        if own.architecture != kind:
            raise InputError(
                f"init: {self.init} is a {kind} network, and the recipe's is {own.architecture}"
            )
        if start.info.is_painting_fast:  # It has no residual layers, and new ones change nothing.
            start = replace(start, info=start.info.model_copy(update={"blocks": own.blocks}))
        if fixed := set(self.changes) & set(Architecture.model_fields):
            raise InputError(f"set: {min(fixed)} comes from the model given as --init")
        shape = start.info.model_dump(include=set(Architecture.model_fields))
        changes = {**self.changes, **shape}
        if self.recipe is None:
            tuning = _TUNING_ON_SCENES if self._is_simulated else _TUNING_ON_FRAMES
            changes = {**tuning, **({"steps": None} if "epochs" in changes else {}), **changes}
        return load_recipe(self.recipe or kind, changes), start

    def command(self, out: Path) -> str:
        """Return the command line, without this machine's folders."""
        data = [] if self.data is None else ["scenes" if self._is_simulated else "frames"]
        words = ["us-dnn", "train", *data, "--out", out.name]
        for option, value in [("--recipe", self.recipe), ("--init", self.init)]:
            words += [option, Path(value).name] if value else []
        for name, value in self.changes.items():
            words += ["--set", f"{name}={'null' if value is None else value}"]
        return shlex.join(words)
