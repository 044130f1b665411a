"""Every method on the test split of the first paper's protocol, through `us-dnn evaluate`."""

import csv
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from harness import us_dnn

MODELS = [
    "unfocused",  # First, as its misses are the ones that the paper excludes.
    "subaperture",
    "das-unet",
    "das-threshold",
    "das-nlm-threshold",
    "fast",
    "raw2image",
]
FIGURES = {
    "included_dice": "Dice",
    "dice": "Dice, nothing excluded",
    "included_contrast_db": "contrast",
    "included_snr": "SNR",
    "included_gcnr": "gCNR",
    "included_painted_contrast_db": "painted contrast",
    "included_painted_snr": "painted SNR",
    "included_painted_gcnr": "painted gCNR",
    "included_psnr_db": "PSNR",
    "ms_ssim": "MS-SSIM",
    "mae": "MAE",
    "marks_that_are_false": "false marks",
    "centroid_error_mm": "centroid error",
}


def measure() -> Iterator[tuple[str, str]]:
    """Yield each model's means, and the detection rates of `unfocused`."""
    with tempfile.TemporaryDirectory() as folder:
        scenes, out = Path(folder, "scenes"), Path(folder, "report")
        for command in [
            us_dnn("simulate", "--protocol", "paper", "--out", scenes, "--shard", "5/5"),
            us_dnn("evaluate", scenes, "--out", out, "--flip", *(f"--model={m}" for m in MODELS)),
        ]:
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        summary, frames = (
            list(csv.DictReader((out / name).read_text("utf-8-sig").splitlines()))
            for name in ("summary.csv", "frames.csv")
        )
    for line in summary:
        figures = [f"{name} {float(line[key]):.3f}" for key, name in FIGURES.items() if line[key]]
        yield f"`{line['model']}`", "; ".join(figures)
    own = [row for row in frames if row["model"] == MODELS[0]]
    for radius in sorted({row["radius_mm"] for row in own}):
        found = [float(row["dice"]) >= 0.05 for row in own if row["radius_mm"] == radius]
        yield f"`{MODELS[0]}`: {radius} mm cysts detected", f"{sum(found)} of {len(found)}"
