"""Image operations, against Pillow and plain numpy."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import crossdock as cd
from crossdock_loader import Files, Loader
from crossdock_loader import transforms as T

MEAN, STD = (0.5, 0.4, 0.3), (0.2, 0.3, 0.4)


def picture(height=60, width=80, channels=3, seed=0):
    """Smooth colours with grain and a hard edge, as in a photograph."""
    random = np.random.default_rng(seed)
    coarse = random.integers(0, 256, (channels, height // 16 + 2, width // 16 + 2), np.uint8)
    planes = [Image.fromarray(plane).resize((width, height), Image.BICUBIC) for plane in coarse]
    pixels = np.dstack(planes) + random.normal(0, 8, (height, width, channels))
    pixels[height // 4 : height // 2, width // 4 : width // 2] = 255
    return pixels.clip(0, 255).astype(np.uint8)


def encoded(image, kind, **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


MODES = {
    "JPEG": "L RGB CMYK",
    "PNG": "1 L LA P RGB RGBA",
    "WEBP": "RGB RGBA",
    "TIFF": "1 L LA P RGB RGBA CMYK",
    "BMP": "1 L P RGB",
}


@pytest.mark.parametrize(("kind", "mode"), [(kind, mode) for kind in MODES for mode in MODES[kind].split()])
def test_decoding_agrees_with_pillow(kind, mode):
    data = encoded(Image.fromarray(picture(channels=4 if "A" in mode else 3)).convert(mode), kind)
    with Image.open(io.BytesIO(data)) as image:
        expected = np.asarray(image.convert("RGBA"), int)
    pixels = T.Decode()(data)
    assert np.abs(T.ToRgb()(pixels) - expected[:, :, :3]).max() <= (2 if kind == "JPEG" else 0)
    if mode == "RGBA":
        assert np.array_equal(pixels, expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_an_exif_orientation_is_not_applied(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    assert T.Decode()(encoded(picture(), kind, exif=exif)).shape == (60, 80, 3)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_kept(kind):
    deep = np.array([[0, 257, 65535]], np.uint16)
    np.testing.assert_array_equal(T.Decode()(encoded(deep, kind)), deep[:, :, None], strict=True)
    scaled = T.Compose([T.Decode(), T.ToFloat(), T.ToChw()])(encoded(deep, kind))
    np.testing.assert_allclose(scaled, [[[0, 1 / 255, 1]]], rtol=1e-6)


@pytest.mark.parametrize("kind", [*MODES, "GIF"])
def test_an_image_that_cannot_be_decoded_is_named(tmp_path, kind):
    data = encoded(picture(), kind)
    (tmp_path / "good").write_bytes(encoded(picture(), "PNG"))
    (tmp_path / "bad").write_bytes(data[: len(data) * 2 // 3])
    loader = Loader(Files([tmp_path / "good", tmp_path / "bad"]), 2, transform=T.Decode(), num_workers=1)
    with pytest.raises(cd.ConversionError, match=r"^sample 1 \('.*/bad'\): .*(cannot be decoded|no JPEG)"):
        list(loader)


def test_a_jpeg_may_go_on_after_its_end_but_a_thumbnails_end_is_not_its_own():
    data = encoded(picture(), "JPEG", comment=encoded(picture(8, 8), "JPEG"))
    assert np.array_equal(T.Decode()(data + b"trailer"), T.Decode()(data))
    with pytest.raises(cd.ConversionError, match="cut short"):
        T.Decode()(data[:-200])


def difference(image, height, width):
    expected = np.asarray(Image.fromarray(image).resize((width, height), Image.BILINEAR), int)
    return np.abs(T.Resize((height, width))(image) - expected)


PHOTO = picture(375, 500)


@given(st.integers(32, 600), st.integers(32, 600))
def test_resize_is_within_the_stated_tolerance_of_pillow(height, width):
    found = difference(PHOTO, height, width)
    assert found.mean() <= 1.5
    assert found.max() <= (1 if height >= 375 and width >= 500 else 48)


@pytest.mark.parametrize("size", [8, 37, 90, 150, 190])
def test_resize_of_noise_is_antialiased(size):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    assert difference(noise, size, size).mean() <= 10


def test_one_number_resizes_the_shorter_side():
    assert T.Resize(30)(picture(60, 81)).shape == (30, 40, 3)
    assert T.Resize(30)(picture(81, 60)[:, :, 0]).shape == (40, 30, 1)


def test_crop_pad_and_flip_move_pixels_exactly():
    image = np.arange(20).reshape(4, 5, 1) + 2**40
    assert np.array_equal(T.CenterCrop((2, 3))(image), image[1:3, 1:4])
    assert np.array_equal(T.HorizontalFlip(1)(image), image[:, ::-1])
    assert np.array_equal(T.HorizontalFlip(1)(PHOTO[::2, ::3]), PHOTO[::2, ::3][:, ::-1])
    assert np.array_equal(T.HorizontalFlip(0)(image), image)
    assert np.array_equal(
        T.PadTo((6, 3), 7)(image), np.pad(image, [(0, 2), (0, 0), (0, 0)], constant_values=7)
    )
    assert np.array_equal(T.PadTo(7, center=True)(image), np.pad(image, [(1, 2), (1, 1), (0, 0)]))
    assert T.PadTo(99, (1, 2, 3))(picture())[-1, -1].tolist() == [1, 2, 3]


def test_random_crops_and_flips_follow_their_distributions():
    places = np.dstack(np.mgrid[:200, :200]).astype(np.float32)
    crop = T.Compose([T.RandomResizedCrop(200, scale=(0.1, 0.4), ratio=(1, 2)), T.HorizontalFlip(0.25)])
    crops = [crop(places, seed=seed) for seed in range(200)]
    heights, widths = np.array([np.ptp(each, axis=(0, 1)) + 1 for each in crops]).T
    for values, least, most in [(heights * widths / 200**2, 0.1, 0.4), (widths / heights, 1, 2)]:
        np.testing.assert_allclose([values.min(), values.max()], [least, most], rtol=0.1)
    assert len({each[0, 0, 0] for each in crops}) > 50
    assert 30 < sum(each[0, 0, 1] > each[0, -1, 1] for each in crops) < 70
    assert np.array_equal(crop(places, seed=0), crops[0])
    thin = T.RandomResizedCrop(2, scale=(1, 1), ratio=(1, 1))(places[:2])
    assert np.array_equal(thin, places[:2, 99:101])


@pytest.mark.parametrize(("channels", "height"), [(1, 9), (3, 9), (3, 300), (4, 300)])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float64"])
@pytest.mark.parametrize("order", ["f", "fn", "fnc", "cfn", "fcn", "c", "fnn"])
def test_the_fused_end_of_a_pipeline_equals_its_steps(channels, height, dtype, order):
    image = picture(height, 11, channels).astype(dtype)[1:, ::2]
    mean = np.linspace(0.1, 0.5, channels)
    steps = {"f": T.ToFloat(), "n": T.Normalize(mean, 0.25), "c": T.ToChw()}
    expected = image
    for step in order.replace("c", "") + "c" * ("c" in order):
        expected = steps[step](expected)
    pipeline = T.Compose([steps[step] for step in order])
    np.testing.assert_array_equal(pipeline(image), expected, strict=True)
    (batch,) = Loader([image, image], 2, transform=pipeline)
    np.testing.assert_array_equal(batch, np.stack([expected] * 2), strict=True)


def test_values_are_scaled_and_normalized():
    pipeline = T.Compose([T.Compose([T.ToFloat(), T.ToChw()]), T.Normalize(MEAN, STD)])
    np.testing.assert_allclose(pipeline(PHOTO), ((PHOTO / 255 - MEAN) / STD).transpose(2, 0, 1), atol=1e-6)


def test_a_pipeline_gives_the_same_batches_in_every_way_of_working(way):
    samples = [(encoded(picture(40 + n, 50, seed=n), "JPEG"), n) for n in range(6)]
    steps = [T.Decode(), T.ToRgb(), T.RandomResizedCrop(16), T.HorizontalFlip(), T.ToFloat(), T.ToChw()]
    pipeline = T.Compose(steps)
    called = Loader(samples, 6, seed=1, transform=lambda _, item: (pipeline(item[0]), item[1]))
    with Loader(samples, 3, seed=1, transform=pipeline, **way) as loader:
        epochs = [np.concatenate([x for x, _ in loader]) for _ in range(2)]
    for found in epochs:
        ((x, y),) = called
        assert (np.array_equal(found, x), x.shape, y.tolist()) == (True, (6, 3, 16, 16), list(range(6)))
    assert not np.array_equal(*epochs)


def test_the_image_of_a_dict_is_found_by_key_and_collate_fn_gets_arrays():
    sample = {"id": 4, "image": picture()}
    pipeline = T.Compose([lambda image: image[:2], T.ToChw()], key="image")
    (((found, label),),) = Loader([(sample, 1)], transform=pipeline, collate_fn=list)
    assert (found["id"], found["image"].shape, label, sample["image"].shape) == (
        4,
        (3, 2, 80),
        1,
        (60, 80, 3),
    )
    with pytest.raises(cd.ConversionError, match=r"key= .*\['id', 'image'\]"):
        T.Compose([T.ToChw()])(sample)


def test_the_threads_of_opencv_pause_only_during_an_epoch_on_threads(source):
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        loader = Loader(source(lambda _: cv2.getNumThreads(), 2), num_workers=2)
        assert [(a.item(), b.item()) for a, b in zip(loader, loader, strict=True)] == [(1, 1)] * 2
        assert cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(before)


def test_a_pillow_image_with_a_palette_gives_its_colours():
    image = Image.fromarray(picture()).convert("P")
    assert np.array_equal(T.ToRgb()(image), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda: T.Resize(0), "size"),
        (lambda: T.CenterCrop((1, 2, 3)), "size"),
        (lambda: T.RandomResizedCrop(8, scale=(0.5, 0.1)), "scale"),
        (lambda: T.RandomResizedCrop(8, scale=(0.5, 2)), "at most 1"),
        (lambda: T.HorizontalFlip(2), "probability"),
        (lambda: T.Normalize(0, (1, 0)), "std cannot be 0"),
        (lambda: T.Compose([T.Decode]), r"Write Decode\(\)"),
        (lambda: T.Compose([T.ToChw(), abs, T.Resize(2)]), "before ToChw"),
        (lambda: T.Decode()("a.jpg"), "bytes of a file"),
        (lambda: T.Decode()(b""), "its 0 bytes"),
        (lambda: T.Resize(8)(b"data"), "Decode"),
        (lambda: T.Resize(8)(np.zeros((3, 9, 9))), r"\(3, 9, 9\)"),
        (lambda: T.Resize(8)(np.zeros((9, 9), int)), "int64"),
        (lambda: T.CenterCrop(70)(picture()), "too small"),
        (lambda: T.PadTo(99, -1)(picture()), "does not fit"),
        (lambda: T.ToFloat()(np.zeros((2, 2), int)), "range"),
        (lambda: T.Compose([T.Normalize(MEAN, STD)])(picture()), "ToFloat"),
        (lambda: T.Compose([T.ToFloat(), T.Normalize(MEAN, STD)])(picture(channels=1)), "ToRgb"),
        (
            lambda: list(Loader([picture(9, 9), picture()], 2, transform=T.ToChw())),
            r"sample 1: .*\(3, 60, 80\)",
        ),
    ],
)
def test_misuse_is_explained(act, message):
    with pytest.raises(cd.CrossdockError, match=message):
        act()
