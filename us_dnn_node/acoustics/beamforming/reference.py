"""Delay-and-sum for one pixel, written to be read. The fast beamformers are tested against it."""

import numpy as np
from numpy.typing import NDArray

from us_dnn_node.acoustics.beamforming.apertures import SUBAPERTURES, WINDOWS
from us_dnn_node.acoustics.beamforming.delays import DelayTable
from us_dnn_node.acoustics.demodulation import demodulate, demodulation_filter
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.wavefronts import path_m

Complexes = NDArray[np.complex128]


def focused_echoes(frame: Frame, table: DelayTable, row: int, column: int) -> Complexes:
    """Return waves x subapertures for one pixel. Their sum is plain delay-and-sum.

    The table only says which elements listen and how much each wave counts. No delay comes from it.
    The tissue is taken to be still.
    """
    geometry, array, settings = frame.geometry, frame.geometry.array, frame.acquisition
    x_m, z_m = table.scan.x_m[row, column], table.scan.z_m[row, column]
    borders = table.apertures.first[row, column] + table.apertures.bounds[row]
    elements = np.arange(array.element_count)
    subaperture = np.searchsorted(borders, elements, side="right") - 1
    echoes = []
    for number, wave in enumerate(geometry.waves):
        way_m = path_m(wave, array, x_m, z_m) + np.hypot(array.x_m - x_m, array.z_m - z_m)
        times_s = wave.delay_s + way_m / settings.sound_speed_m_s
        baseband = demodulate(frame, demodulation_filter(geometry, times_s))
        own_echo = baseband.reshape(-1, len(times_s), len(elements))[number].diagonal()
        analytic = own_echo * np.exp(2j * np.pi * settings.center_freq_hz * times_s)
        heard = analytic * np.isin(elements, wave.receiving or elements)
        share = wave.polarity * abs(table.weights[number, row, column])
        echoes.append([share * heard[subaperture == s].sum() for s in range(SUBAPERTURES)])
    return np.array(echoes)


def powers(echoes: Complexes) -> NDArray[np.float64]:
    """Return a pixel's value in each `Power` map, from its `focused_echoes`."""
    s = echoes.sum(axis=0)
    coherent = np.abs(WINDOWS @ s) ** 2
    neighbours = np.vdot(s[1:], s[:-1]).real
    return np.array([*coherent, np.vdot(s, s).real, neighbours, sum(abs(echoes.sum(axis=1)) ** 2)])
