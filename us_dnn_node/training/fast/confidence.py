"""Fitting a model's confidence, so that of its regions at 0.8, eight in ten are targets."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from us_dnn_node.imaging.fast.inputs import UNLIT_LOGIT
from us_dnn_node.imaging.fast.method import picture, tuned_maps
from us_dnn_node.imaging.fast.regions import candidates
from us_dnn_node.imaging.model_file import Model
from us_dnn_node.imaging.runtimes import onnx_graph
from us_dnn_node.recordings.labels import Labelled

_PRIOR_STRENGTH = 2.0  # With only a few regions, the weights stay near those that they start from.


def with_fitted_confidence(model: Model, frames: Iterable[Labelled]) -> Model:
    """Fit by logistic regression, on whole frames and on their straightest waves alone.

    A region counts as a target if at least half of it lies in one.
    """
    graph, limits = onnx_graph(model, threads=1), model.info.operating_range
    evidence, truths = [], []
    for labelled in frames:
        whole = labelled.frame
        for frame in dict.fromkeys([whole, whole.only_straightest_wave()]):
            scan = limits.scan(frame.geometry)
            maps = tuned_maps(graph, 1, frame.geometry, scan)(frame)
            true = labelled.mask(scan.grid)
            for region in candidates(picture(maps.logits, scan, UNLIT_LOGIT), scan.grid):
                evidence.append(region.evidence)
                truths.append(true[region.box][region.pixels > 0].mean() >= 0.5)
    start = np.array(model.info.confidence_weights)
    signed = np.reshape(evidence, (-1, len(start))) * np.where(truths, 1, -1)[:, None]

    def surprise(weights: NDArray[np.float64]) -> float:
        misfit = np.logaddexp(0, -signed @ weights).sum()
        return float(misfit + _PRIOR_STRENGTH * np.square(weights - start).sum())

    fitted = tuple(minimize(surprise, start).x.round(3).tolist())
    return replace(model, info=model.info.model_copy(update={"confidence_weights": fitted}))
