"""A model's card."""

import math
from collections.abc import Mapping, Sequence

import yaml

from us_dnn_node.analysis.measures.scores import MEASURES, SERVO_MEASURES
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.recordings.labels import FrameId


def card(name: str, info: ModelInfo, scores: Mapping[str, float], worst: Sequence[FrameId]) -> str:
    """Return Markdown that says how a model was made, what it takes and how it scores."""
    made, limits = info.training, info.operating_range
    frames = "simulated scenes" if made["simulated"] else "frames from the user's files"
    origin = f", starting from `{made['init']}`" if made["init"] else " and on nothing else"
    top_m, bottom_m = limits.window_m or (0, limits.max_depth_m)
    spans = [
        ("Elements", limits.element_count, 1),
        ("Pitch (mm)", limits.pitch_m, 1e3),
        ("`fc` (MHz)", limits.center_freq_hz, 1e-6),
        ("Speed of sound (m/s)", limits.sound_speed_m_s, 1),
        (
            "Steering of the straightest wave, on a linear array (°)",
            limits.angle_rad,
            180 / math.pi,
        ),
        (
            "Depth (mm), all of which a frame must cover" if limits.window_m else "Depth (mm)",
            (top_m, bottom_m),
            1e3,
        ),
    ]
    recipe = {
        key: value for key, value in made["recipe"].items() if value is not None or key == "crop"
    }
    scored_on = f"Means over {made['held_out_scenes']:,} held-out {frames}, none excluded."
    if not made["held_out_scenes"]:
        scored_on = (
            "**No recording was held out, as there was no other one to spare.** These are means "
            f"over the last {made['validation_scenes']:,} of the frames. The model was trained on "
            "their neighbours, so it will do worse on a new scan. Add a second recording, or "
            "score the model on one with `us-dnn evaluate`."
        )
    lines = [
        f"# Model card: {name}",
        f"The `{info.architecture}` network with {made['parameters']:,} parameters, trained on "
        f"{made['training_scenes']:,} {frames}{origin}.",
        "## Frames that it takes",
        _table(
            ("Setting", "Range"),
            {"Arrays": ", ".join(limits.arrays), "Waves": "any" if limits.several_waves else "1"}
            | {
                label: " to ".join(dict.fromkeys(f"{end * scale:.4g}" for end in ends))
                for label, ends, scale in spans
            },
        ),
        "## Training",
        "\n".join(["```sh", *made["commands"], "```"]),
        f"```yaml\n{yaml.safe_dump(recipe, sort_keys=False, default_flow_style=None)}```",
        f"![Validation curves](<{name}.png>)",
        "## Scores",
        scored_on,
        _table(
            ("Measure", "Value"),
            {(MEASURES | SERVO_MEASURES)[key]: f"{value:.3f}" for key, value in scores.items()},
        ),
    ]
    if worst:
        names = ", ".join(f"`{path.name}` (frame {index})" for path, index in worst)
        lines += [
            "## The worst masks",
            f"![The worst masks](<{name}.worst.png>)",
            "Plain B-mode in mm, with the mask in blue and the label in dashed green. "
            f"From the left: {names}.",
        ]
    return "\n\n".join(lines) + "\n"


def _table(heads: tuple[str, str], rows: Mapping[str, str]) -> str:
    return "\n".join(
        ["| {} | {} |".format(*heads), "|---|---|", *(f"| {a} | {b} |" for a, b in rows.items())]
    )
