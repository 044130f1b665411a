"""What a result shows, in one line."""

from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.imaging.blobs import CYST, VESSEL_ACROSS, VESSEL_LENGTHWISE, Blob, find_blobs
from us_dnn_node.imaging.result import Result

_KINDS = {
    CYST: "cyst",
    VESSEL_ACROSS: "vessel in cross-section",
    VESSEL_LENGTHWISE: "lengthwise vessel",
}


def findings(result: Result, frame: Frame) -> str:
    """Say what was marked, what is wrong with the frame, and how many of its waves were used."""
    parts = [*_regions(result), *result.notes]
    if frame.focus_depth_m is None:
        count = len(frame.geometry.waves)
        used = f"{result.wave_count} of {count}" if result.wave_count < count else count
        parts.append(f"used {used} {'wave' if count == 1 else 'waves'}")
    return "; ".join(parts)


def _regions(result: Result) -> list[str]:
    if result.mask is None:
        return ["an image", "this model gives no mask"]
    if result.regions:
        marked = [_described(region) for region in result.regions if region.marked]
    else:
        marked = [f"cyst at {_place(blob)}" for blob in find_blobs(result.mask, result.grid)]
    doubtful = [
        f"an unmarked, doubtful region near {_place(region)} (confidence {region.confidence:.2f})"
        for region in result.regions
        if not region.marked
    ]
    z_mm = 1e3 * result.grid.z_m.clip(min=0)  # The ends of a curved array lie above z = 0.
    nothing = (
        "nothing marked" if result.notes else f"no cyst between {z_mm[0]:.0f} and {z_mm[-1]:.0f} mm"
    )
    return (marked or [nothing]) + doubtful


def _described(region: Blob) -> str:
    return (
        f"{_KINDS.get(region.kind, 'cyst')} at {_place(region)} "
        f"({1e3 * region.diameter_m:.1f} mm across, confidence {region.confidence:.2f})"
    )


def _place(blob: Blob) -> str:
    x_mm = round(1e3 * blob.x_m, 1) + 0  # Adding zero turns -0.0 into 0.0.
    return f"x {x_mm} z {1e3 * blob.z_m:.1f} mm"
