import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from phantoms import disc
from scipy.ndimage import gaussian_filter
from scipy.spatial import distance
from scipy.stats import variation
from skimage.metrics import peak_signal_noise_ratio
from torchmetrics.functional import mean_absolute_error
from torchmetrics.functional.image import multiscale_structural_similarity_index_measure

from us_dnn_node.acoustics.grid import Grid
from us_dnn_node.analysis.measures import metrics
from us_dnn_node.analysis.measures.regions import regions_of
from us_dnn_node.training.data.batches import Batch
from us_dnn_node.training.papers.loss import paper_loss, psnr_and_ms_ssim_loss
from us_dnn_node.training.recipe import load_recipe

GRID = Grid(256, 128, -19.05e-3, 30.1e-3, 0.3e-3, 50e-3 / 256)


def speckle(level_db, seed):
    envelope = np.random.default_rng(seed).rayleigh(10 ** (level_db / 20), 200_000)
    return (1 + 20 * np.log10(envelope) / 60).clip(0, 1)


def image_pair(shape):
    rng = np.random.default_rng(0)
    clean = (0.5 + gaussian_filter(rng.normal(size=shape), 2)).clip(0, 1)
    return (0.8 * clean + rng.normal(0, 0.1, shape)).clip(0, 1), clean


def test_dice_of_known_overlaps_and_against_scipy():
    a, b = np.array([1, 1, 1, 0]), np.array([0, 0, 1, 0])
    assert (metrics.dice(a, b), metrics.dice(a, 1 - a), metrics.dice(0 * a, 0 * a)) == (0.5, 0, 1)
    a, b = np.random.default_rng(0).random((2, 999)) < 0.3
    assert metrics.dice(a, b) == pytest.approx(1 - distance.dice(a, b))


@pytest.mark.parametrize("darker_db", [3, 10, 20])
def test_rayleigh_speckle_gives_the_closed_forms(darker_db):
    inside, outside = speckle(-15 - darker_db, 1), speckle(-15, 2)
    ratio = 10 ** (-darker_db / 10)
    assert metrics.contrast_db(inside, outside) == pytest.approx(-darker_db, abs=0.05)
    assert metrics.snr(outside) == pytest.approx(math.sqrt(math.pi / (4 - math.pi)), abs=0.01)
    separation = ratio ** (ratio / (1 - ratio)) - ratio ** (1 / (1 - ratio))
    assert metrics.gcnr(inside, outside) == pytest.approx(separation, abs=0.01)
    spread_db = 10 / math.log(10) * math.pi / math.sqrt(6)
    assert metrics.cnr_db(inside, outside) == pytest.approx(
        20 * math.log10(darker_db / spread_db), abs=0.3
    )


def test_errors_agree_with_closed_forms_and_outside_libraries():
    image, clean = image_pair((200, 190))
    assert metrics.psnr_db(clean + 0.1, clean) == pytest.approx(20)
    assert metrics.psnr_db(image, clean) == pytest.approx(
        peak_signal_noise_ratio(clean, image, data_range=1)
    )
    tensors = [torch.tensor(picture)[None, None] for picture in (image, clean)]
    assert metrics.mae(image, clean) == pytest.approx(mean_absolute_error(*tensors).item())
    theirs = multiscale_structural_similarity_index_measure(*tensors, data_range=1.0).item()
    assert 0.5 < theirs < 0.95
    assert metrics.ms_ssim(image, clean) == pytest.approx(theirs, abs=1e-3)
    assert metrics.ms_ssim(clean[:50], clean[:50]) == pytest.approx(1, abs=1e-4)
    assert metrics.cv_percent([9, 11]) == pytest.approx(10)
    assert metrics.cv_percent(-image[0]) == pytest.approx(100 * variation(image[0]))


@given(st.floats(-16e-3, 16e-3), st.floats(0.04, 0.07), st.floats(2e-3, 8e-3))
def test_outside_regions_are_tissue_of_the_same_size_and_depth(x_m, z_m, radius_m):
    true = disc(GRID, x_m, z_m, radius_m)
    (regions,) = regions_of(true, GRID)
    assert (regions.cyst == true).all()
    assert regions.disc.sum() * GRID.pixel_area_m2 == pytest.approx(math.pi * 4e-6, rel=0.1)
    for inside, outside in [(regions.disc, regions.beside_disc), (true, regions.beside_cyst)]:
        assert (inside.sum(axis=1) == outside.sum(axis=1)).all()
        assert not (outside & true).any()


def test_a_vessel_that_fills_its_rows_has_no_regions():
    assert not list(regions_of(np.abs(GRID.z_m[:, None] + 0 * GRID.x_m - 0.05) < 3e-3, GRID))


def test_the_first_papers_loss_is_l1_to_the_enhanced_image_plus_dice():
    mask, bmode = torch.zeros(2, 1, 8, 8), torch.full((2, 1, 8, 8), 0.8)
    mask[:, :, :2] = 1
    outputs = bmode, torch.zeros_like(mask)
    loss = paper_loss(load_recipe("unfocused-paper"), outputs, Batch((), bmode, mask))
    assert loss.item() == pytest.approx(0.8 / 4 + 1 - 2 * 8 / (32 + 16))


@pytest.mark.parametrize("shape", [(32, 32), (64, 128), (256, 128)])
def test_the_second_papers_loss_falls_with_each_of_its_terms(shape):
    image, clean = (torch.tensor(picture)[None, None] for picture in image_pair(shape))
    assert psnr_and_ms_ssim_loss(clean + 0.1, clean, 0).item() == pytest.approx(1 - 20 / 50)
    assert psnr_and_ms_ssim_loss(clean, clean, 1).item() == pytest.approx(0, abs=1e-6)
    assert psnr_and_ms_ssim_loss(image, clean, 1) > psnr_and_ms_ssim_loss(
        (image + clean) / 2, clean, 1
    )


def test_even_tissue_has_no_correlation_with_any_image():
    rng, everywhere = np.random.default_rng(0), np.ones(GRID.shape, bool)
    truth_db = -500 * GRID.z_m[:, None] + rng.normal(0, 1e-3, GRID.shape)
    assert math.isnan(metrics.detrended_correlation(rng.random(GRID.shape), truth_db, everywhere))
