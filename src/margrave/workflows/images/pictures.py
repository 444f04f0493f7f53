"""Files, arrays and Pillow images as upright, opaque 8-bit pictures, read a few at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from margrave.arrays import Array
from margrave.runtime.extras import needs
from margrave.runtime.threads import run_all
from margrave.workflows.tables.frames import Table

with needs("images", "Reading images"):
    from PIL import Image, ImageOps

# The images that are held at once, after each has been reduced.
BATCH = 64
# The unreadable images that an error names.
MOST_NAMED = 20


@cache
def formats() -> tuple[str, ...]:
    """All that Pillow reads, but for PostScript, which it would run as a program."""
    Image.init()
    return tuple(name for name in Image.ID if name != "EPS")


@cache
def suffixes() -> set[str]:
    """Those of `formats`, less the formats for data and video that Pillow only recognises."""
    readable = set(formats()) - {"BUFR", "GRIB", "HDF5", "MPEG"}
    return {suffix for suffix, name in Image.registered_extensions().items() if name in readable}


def images_in(X: Any) -> Any:
    """`X` as a sequence with an item for each image. Nothing is read yet."""
    if isinstance(X, str | os.PathLike | Image.Image):
        return [X]
    if hasattr(X, "columns"):
        X = Table.of(X)
        if X.shape[1] > 1:
            raise ValueError(f"X has {X.shape[1]} columns. Pass the column of paths, or an array of images.")
        X = X.column(0)
    X = np.asarray(X) if hasattr(X, "__array__") else list(X)
    if not len(X):
        raise ValueError("X has no images. Pass at least one.")
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and (X.ndim < 3 or (X.ndim == 3 and X.shape[2] <= 4)):
        raise ValueError(
            f"X has shape {X.shape}, but images have the shape (count, height, width) or (count, height, width, "
            "channels). Reshape flat rows, and put a single image in a list."
        )
    return X


def picture_of(image: Any, side: int | None = None) -> Image.Image:
    """One image in mode "L" or "RGB". A JPEG is decoded at no more than it takes to have sides of `side`."""
    if isinstance(image, str | os.PathLike):
        # Given a path, Pillow maps a TIFF into memory, and then garbles one that is rotated.
        with open(image, "rb") as file, Image.open(file, formats=formats()) as opened:
            opened.draft(None, (side, side) if side else None)
            return picture_of(opened)
    picture = ImageOps.exif_transpose(image) if isinstance(image, Image.Image) else _of_array(np.asarray(image))
    if picture.mode[0] in "IF":
        return _of_array(np.asarray(picture))
    if picture.has_transparency_data:
        return _opaque(picture.convert("RGBA"))
    return picture if picture.mode == "L" else picture.convert("RGB")


def _opaque(picture: Image.Image) -> Image.Image:
    """The picture on white; or on black, if it is itself white."""
    for colour in "white", "black":
        backdrop = Image.new("RGB", picture.size, colour)
        backdrop.paste(picture, mask=picture)
        if np.ptp(backdrop.getextrema()):
            break
    return backdrop


def _of_array(pixels: Array) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[0] <= 4 < pixels.shape[2]:  # Channels first, as PyTorch has them.
        pixels = pixels.transpose(1, 2, 0)
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    shaped = pixels.size and pixels.ndim > 1 and pixels.shape[2:] in ((), (2,), (3,), (4,))
    if pixels.dtype.kind not in "biuf" or not shaped:
        raise ValueError(f"an image is a path or an array of pixels, not {pixels.dtype} of shape {pixels.shape}")
    return Image.fromarray(pixels if pixels.dtype == np.uint8 else _eight_bit(pixels.astype(np.float32)))


def _eight_bit(pixels: Array) -> Array:
    """White is 1, or else the least of 255, 511, 1023 and so on that fits. With negative values, the range is used."""
    low, high = min(float(pixels.min()), 0.0), float(pixels.max())
    if not np.isfinite(low + high):
        raise ValueError("it has NaN or infinity among its pixels")
    # Resampling and sharpening overshoot a little.
    white = high - low if low < 0 else 1 if high < 2 else max(2 ** int(high / 1.1).bit_length() - 1, 255)
    return np.minimum(np.rint((pixels - low) * (255 / (white or 1))), 255).astype(np.uint8)


def batches(
    images: Sequence[Any], reduce: Callable[[Image.Image], Any], side: int | None, threads: int
) -> Iterator[list[Any]]:
    """What `reduce` makes of each picture. If any image is unreadable, the error names all that are."""
    files = isinstance(images[0], str | os.PathLike)  # Arrays take too little time to be worth a thread.
    if files and os.path.isdir(images[0]):
        raise ValueError(f"{images[0]} is a folder. Pass the paths of its images, as Path.glob gives them.")
    errors: dict[int, str] = {}

    def reduced(at: int) -> Any:
        try:
            picture = picture_of(images[at], side)
        except MemoryError:
            raise
        except Exception as error:  # Each of Pillow's decoders has its own ways to fail.
            errors[at] = _describe_error(images[at], at, error)
            return None
        return None if errors else reduce(picture)

    for start in range(0, len(images), BATCH):
        batch = run_all(reduced, range(start, min(start + BATCH, len(images))), threads if files else 1)
        if not errors:
            yield batch
    if errors:
        named = "".join(f"\n  {errors[at]}" for at in sorted(errors)[:MOST_NAMED])
        raise ValueError(f"{len(errors)} of the {len(images)} images cannot be read. Replace or remove:{named}")


def _describe_error(image: Any, at: int, error: Exception) -> str:
    name = os.fspath(image) if isinstance(image, str | os.PathLike) else f"the image at position {at}"
    unknown = isinstance(error, Image.UnidentifiedImageError)
    return f"{name}: {'it is in no known image format' if unknown else getattr(error, 'strerror', None) or error}"
