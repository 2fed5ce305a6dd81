"""`Compose.stack` gives what single calls give."""

import cv2
import numpy as np
import pytest

import crossdock as cd
from crossdock_loader import Loader
from crossdock_loader import transforms as T

IMAGES = list(np.random.default_rng(0).integers(0, 256, (9, 12, 12, 3), "u1"))
FILES = [cv2.imencode(".png", image)[1].tobytes() for image in IMAGES]


def test_the_images_keep_their_order_and_a_broken_one_is_named():
    pixels, threads = T.Compose([T.Decode(), T.Resize(5), T.ToFloat(), T.ToChw()]), cv2.getNumThreads()
    assert np.array_equal(pixels.stack(iter(FILES)), list(map(pixels, FILES)))
    with pytest.raises(cd.ConversionError, match="image 4 of the batch: it is no JPEG"):
        pixels.stack([*FILES[:4], b"notes", *FILES[4:]])
    assert cv2.getNumThreads() == threads


def test_in_a_loader_each_image_gets_its_own_crop_by_the_seed():
    crops = T.Compose([T.RandomResizedCrop(4)]).stack
    one, other = (next(iter(Loader(IMAGES[:1] * 9, 9, collate_fn=crops, seed=0))) for _ in range(2))
    assert np.array_equal(one, other)
    assert len(np.unique(one, axis=0)) > 1
