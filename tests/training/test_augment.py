from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import drawing

from everspike.inputs import ImageFormat
from everspike.training import augment
from everspike.training.data import Samples
from everspike.training.kinds import KINDS


def mirrors(pictures, tmp_path, asked=None):
    form = ImageFormat.fit(pictures)
    items = [(picture, number % 2) for number, picture in enumerate(pictures)]
    with closing(Samples(form, items, tmp_path)) as samples:
        return KINDS[form.kind].augmentation(form, samples, asked, variants=True).mirror


def textures(count):
    return list(np.random.default_rng(0).integers(60, 256, (count, 16, 16, 3), np.uint8))


def test_only_photos_without_a_fixed_side_are_mirrored(tmp_path):
    writing = [drawing(take % 2, take) for take in range(120)]
    pairs = zip(writing, textures(120), strict=True)
    photographed = [np.minimum(ink[..., None], paper) for ink, paper in pairs]
    assert mirrors(textures(120), tmp_path)
    assert not mirrors(textures(120), tmp_path, asked=False)
    assert not mirrors(textures(20), tmp_path)
    assert not mirrors(writing, tmp_path)
    assert not mirrors(photographed, tmp_path)


@pytest.mark.parametrize(
    ("variants", "expected"),
    [
        ("turns", lambda frames, variant: frames.rot90(variant, (1, 2))),
        ("reversal", lambda frames, variant: frames.flip(2) if variant else frames),
    ],
)
def test_a_variant_is_the_exact_turn_or_reversal_of_every_frame(variants, expected):
    frames = torch.rand(20, 3, 6, 6, 2, generator=torch.Generator().manual_seed(0)) * 255
    change = augment.Augmentation(shift=(0, 0), variants=variants)
    changed, numbers = change(frames, np.random.default_rng(0))
    assert len(numbers.unique()) == change.variant_count
    for before, after, number in zip(frames, changed, numbers.tolist(), strict=True):
        torch.testing.assert_close(after, expected(before, number), atol=1e-3, rtol=0)


def test_a_mirrored_photo_is_turned_the_way_that_its_variant_says():
    frames = torch.rand(1200, 1, 6, 6, 3, generator=torch.Generator().manual_seed(0)) * 255
    usual = KINDS["image"].augmentation(ImageFormat(6, 6), None, True, variants=True)
    change = replace(usual, shift=(0, 0), gain=0, hole=0, contrast=0)
    changed, numbers = change(frames, np.random.default_rng(0))
    np.testing.assert_allclose(numbers.bincount() / 1200, [1 / 2, 1 / 6, 1 / 6, 1 / 6], atol=0.05)
    mirrored = []
    for before, after, number in zip(frames, changed, numbers.tolist(), strict=True):
        upright = after.rot90(-number, (1, 2))
        mirrored.append(torch.allclose(upright, before.flip(2), atol=0.01))
        assert mirrored[-1] or torch.allclose(upright, before, atol=0.01)
    assert np.mean(mirrored) == pytest.approx(0.5, abs=0.05)


def test_a_crop_is_any_window_of_three_quarters_of_each_side():
    frames = torch.arange(32 * 64.0).reshape(1, 1, 32, 64, 1).expand(600, -1, -1, -1, -1) / 10
    changes = augment.Augmentation((0, 0), hole=0.5).cropping((1, 32, 64, 1))
    crops, _ = changes(frames, np.random.default_rng(0))
    rows, columns = np.divmod(np.rint(10 * crops[:, 0, 0, 0, 0].numpy()).astype(int), 64)
    assert (set(rows), set(columns)) == (set(range(9)), set(range(17)))
    for crop, row, column in zip(crops[:20], rows, columns, strict=False):
        wanted = frames[0, :, row : row + 24, column : column + 48]
        torch.testing.assert_close(crop, wanted, atol=0.01, rtol=0)
