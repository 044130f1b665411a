"""Our speed beside the first paper's network and three other libraries, on the same work."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from outside import pymust_simulation
from peer_beamformers import PEERS
from phantoms import probe_like
from sequences import speckle_frame, usual_waves
from timing import SHOT, paper_frame, phantom, spread, timings_ms

from us_dnn_node import Frame, Imager
from us_dnn_node.acoustics.beamforming.apertures import Power
from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.beamforming.front_end import FrontEnd
from us_dnn_node.acoustics.demodulation import decimator
from us_dnn_node.acoustics.probe import load_probe
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.imaging.torch_runtime import new_network
from us_dnn_node.simulation.echoes import EchoSimulator, Scatterers
from us_dnn_node.training.recipe import load_recipe

THREADS = (2, 1)
COMPOUNDED = [("L11-4v", 11, 0.05), ("C5-2v", 3, 0.12), ("P4-2v", 3, 0.12)]
"""Each case's probe, number of waves and depth in metres."""
_COMPARED = 1000  # PyMUST's 3-D mode is too slow for more scatterers.


def measure() -> Iterator[tuple[str, str]]:
    """Yield the timings and their ratios."""
    yield from _imaging()
    for case in COMPOUNDED:
        yield from _compounding(*case)
    yield from _simulation()


def _imaging() -> Iterator[tuple[str, str]]:
    frame = paper_frame()
    iq, result = decimator(frame.geometry)(frame), Imager()(frame)
    assert (frame.samples.shape, result.image.shape) == ((2640, 128), (256, 128))
    table = DelayTable.of(iq.geometry, Scan.on(result.grid))
    theirs = {name: set_up(iq, table.scan) for name, set_up in PEERS.items()}
    ours = [partial(_envelope, FrontEnd(table, threads), iq) for threads in THREADS]
    agreement = {
        name: min(_correlation(work(), own) for own in (ours[0](), 1000**result.bmode))
        for name, work in theirs.items()
    }
    assert min(agreement.values()) > 0.95, f"the images differ: {agreement}"

    network = new_network(load_recipe("unfocused-paper")).eval().requires_grad_(False)
    torch.set_num_threads(THREADS[0])
    paper_ms, *times_ms = timings_ms(
        [
            partial(network, torch.randn(1, 2, 256, 128)),
            *theirs.values(),
            *ours,
            *(partial(Imager(threads=threads), frame) for threads in THREADS),
        ]
    )
    yield "The first paper's network alone, eager torch, 2 threads", spread(paper_ms)
    peers_ms = {name: times_ms.pop(0) for name in theirs}
    for name, each in peers_ms.items():
        yield f"{name}, delay-and-sum from IQ", f"{spread(each)}; r = {agreement[name]:.3f}"
    best = min(peers_ms, key=lambda name: np.median(peers_ms[name]))
    for work, baselines in [
        ("delay-and-sum from IQ", {best: peers_ms[best]}),
        ("image and mask from RF", {"the paper": paper_ms, best: peers_ms[best]}),
    ]:
        for threads in THREADS:
            each = times_ms.pop(0)
            ratios = (f"{_ratio(other, each)} {name}" for name, other in baselines.items())
            yield f"Ours, {work}, `threads={threads}`", f"{spread(each)}: {', '.join(ratios)}"


def _compounding(name: str, count: int, depth_m: float) -> Iterator[tuple[str, str]]:
    """Compare the images without our window, and where every wave counts, as the peers' do."""
    frame = speckle_frame(name, usual_waves(name, count), depth_m)
    iq = decimator(frame.geometry)(frame)
    table = DelayTable.of(iq.geometry, Scan.covering(iq.geometry, depth_m))
    theirs = {peer: set_up(iq, table.scan) for peer, set_up in PEERS.items()}
    plain = np.abs(FrontEnd(table).delay_and_sum(iq, Power.SUM))
    shared = (table.illumination == count) & (table.scan.range_m[:, None] > depth_m / 4)
    agreement = {peer: _correlation(work()[shared], plain[shared]) for peer, work in theirs.items()}
    assert min(agreement.values()) > 0.95, f"the images differ: {agreement}"

    ours = {
        f"envelope from IQ, `threads={threads}`": partial(_envelope, FrontEnd(table, threads), iq)
        for threads in THREADS
    }
    ours["`das` picture from RF"] = partial(Imager("das", max_depth_m=depth_m), frame)
    times_ms = timings_ms([*theirs.values(), *ours.values()])
    case = f"{name}, {count} waves to {1e3 * depth_m:.0f} mm"
    peers_ms = {peer: times_ms.pop(0) for peer in theirs}
    for peer, each in peers_ms.items():
        yield f"{case}: {peer}", f"{spread(each)}; r = {agreement[peer]:.3f}"
    best = min(peers_ms, key=lambda peer: np.median(peers_ms[peer]))
    for work, each in zip(ours, times_ms, strict=True):
        yield f"{case}: ours, {work}", f"{spread(each)}: {_ratio(peers_ms[best], each)} {best}"


def _simulation() -> Iterator[tuple[str, str]]:
    """Time PyMUST in its quicker 2-D mode, and compare with its 3-D one, which has our lens."""
    probe = probe_like("L3-8", transmit_freq_hz=load_probe("L3-8").center_freq_hz)
    some = Scatterers(*(values[:_COMPARED] for values in vars(phantom(0.3e-3)).values()))
    rf = EchoSimulator(probe, SHOT).echoes(some)
    agreement = _correlation(rf, pymust_simulation(probe, SHOT, some)(len(rf)))
    assert agreement > 0.95, f"the echoes differ: {agreement}"
    flat, points, began_s = phantom(0.0), phantom(), time.perf_counter()
    pymust_simulation(probe, SHOT, flat)
    theirs_ms = 1e3 * (time.perf_counter() - began_s)
    (ours_ms,) = timings_ms([lambda: EchoSimulator(probe, SHOT).echoes(points)])
    yield "PyMUST `simus`, 50,000 scatterers", f"{theirs_ms / 1e3:.1f} s; r = {agreement:.3f}"
    yield (
        "Ours, the same with its set-up",
        f"{spread(ours_ms)}: {_ratio(theirs_ms, ours_ms)} `simus`",
    )


def _envelope(front_end: FrontEnd, frame: Frame) -> np.ndarray:
    return np.abs(front_end.delay_and_sum(frame))


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def _ratio(theirs_ms: np.ndarray | float, ours_ms: np.ndarray) -> str:
    ratio = np.median(theirs_ms) / np.median(ours_ms)
    return f"**{ratio:,.{int(ratio < 100)}f} ×**"
