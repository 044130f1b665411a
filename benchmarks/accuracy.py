"""The shipped models on frames from outside the project."""

from collections.abc import Iterator
from statistics import mean

from outside import FRAMES, dice_by_radius, picmus_errors_m

from us_dnn_node import Imager, open_recording
from us_dnn_node.imaging.blobs import find_blobs


def measure() -> Iterator[tuple[str, str]]:
    """Yield the scores."""
    if FRAMES is None:
        print("Skipped: set US_DNN_DATA.")
        return
    imager = Imager()
    for name, pattern in [("Field II", "fieldii_*"), ("PyMUST", "pymust_*_r[1-9]_*")]:
        scores = dice_by_radius(imager, pattern)
        each = ", ".join(f"{score:.3f} at {radius} mm" for radius, score in scores.items())
        yield f"{name}: Dice, averaged by radius", f"**{mean(scores.values()):.3f}** ({each})"
    result = imager(open_recording(FRAMES / "picmus_cirs_cysts.npz")[0])
    errors_m = picmus_errors_m([(b.x_m, b.z_m) for b in find_blobs(result.mask, result.grid)])
    yield "PICMUS scan: error of its only two marks", "{:.2f} and {:.2f} mm".format(*errors_m * 1e3)
    for name, pattern in [
        ("Calf muscle in vivo", "eth_*"),
        ("PyMUST without a cyst", "pymust_*_r0_*"),
    ]:
        marked = sum(int(imager(open_recording(p)[0]).mask.sum()) for p in FRAMES.glob(pattern))
        yield f"{name}: pixels marked", str(marked)
    for model in ("unfocused", "subaperture", "das-unet", "das-threshold", "das-nlm-threshold"):
        imager = Imager(model)
        large, small = (dice_by_radius(imager, f"pymust_*_r{radii}_*") for radii in ("[3-9]", "2"))
        marked = [imager(open_recording(p)[0]).mask.any() for p in FRAMES.glob("pymust_*_r0_*")]
        yield (
            f"`{model}` on PyMUST",
            f"Dice **{mean(large.values()):.3f}** from 3 mm, {small[2]:.3f} at 2 mm; "
            f"{sum(marked)} of {len(marked)} cyst-free frames marked",
        )
