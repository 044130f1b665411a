"""The shipped models on frames from outside the project."""

from collections.abc import Iterator
from statistics import mean

import numpy as np
from outside import (
    FRAMES,
    dice_by_radius,
    fullwave_scores,
    picmus_errors_m,
    picmus_gcnr,
    probe_scores,
)
from phantoms import disc, wire_widths_m, wires_and_lesions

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
    yield (
        "PICMUS scan: gCNR of its cysts",
        f"**{picmus_gcnr(result, result.image):.3f}** "
        f"(delay-and-sum {picmus_gcnr(result, result.bmode):.3f})",
    )
    scores = dice_by_radius(imager, "wide_angle_*").values()
    yield "Centred cysts under grating lobes: Dice", " and ".join(f"{one:.3f}" for one in scores)
    for name in ("L11-4v", "L11-5v", "C5-2v", "P4-2v"):
        score, marked = probe_scores(imager, name)
        yield f"PyMUST's {name}, all waves", f"Dice **{score:.3f}**; {marked} lesion pixels marked"
    for name, wave_count in [("one wave", 1), ("three waves", 3)]:
        scores, marked = fullwave_scores(imager, wave_count)
        yield (
            f"Full-wave tissue, {name}",
            f"Dice **{mean(scores):.3f}** on {len(scores)} scenes; "
            f"**{sum(marked)} of {len(marked)}** empty scenes marked",
        )
    yield from _lesions_and_wires(imager)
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


def _lesions_and_wires(imager: Imager) -> Iterator[tuple[str, str]]:
    """Yield how the image shows a phantom of our own, from one wave and over ten speckle draws."""
    places_m = [(-0.012, 0.014), (0.008, 0.014), (-0.008, 0.029), (0.012, 0.029)]
    lesions = [(*at_m, 3.5e-3, db) for at_m, db in zip(places_m, (-3, -6, -9, -12), strict=True)]
    wires_m = [(-2e-3, 0.01), (0.0, 0.021), (2e-3, 0.033)]
    contrasts_db, widths_m = [], []
    for seed in range(10):
        result = imager(wires_and_lesions(wires_m, lesions, seed))
        widths_m.append([wire_widths_m(result, p, wires_m) for p in (result.image, result.bmode)])
        for at_m in places_m:
            inner, hole, outer = (disc(result.grid, *at_m, r) for r in (2.5e-3, 4.5e-3, 6e-3))
            means = result.image[inner].mean(), result.image[outer & ~hole].mean()
            contrasts_db.append(60 * (means[0] - means[1]))
    shown_db = np.reshape(contrasts_db, (-1, len(lesions))).mean(axis=0)
    yield "Lesions of -3, -6, -9 and -12 dB are shown at", ", ".join(f"{d:.1f}" for d in shown_db)
    ours, plain = 1e3 * np.mean(widths_m, axis=(0, 2))
    sizes = "**{:.2f} × {:.2f} mm** (delay-and-sum {:.2f} × {:.2f} mm)"
    yield "A wire's width and height at -6 dB", sizes.format(*ours, *plain)
