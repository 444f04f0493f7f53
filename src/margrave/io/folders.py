"""The image files in a folder."""

import os
import warnings
from pathlib import Path

from margrave.runtime.messages import listed
from margrave.workflows.images.pictures import suffixes

# What operating systems and archivers leave behind, beside names that start with a dot.
_SYSTEM_FILES = {"__macosx", "desktop.ini", "thumbs.db"}


def is_image(path: str | Path) -> bool:
    return Path(path).suffix.lower() in suffixes()


def images_under(folder: str) -> list[Path]:
    """All images at any depth, in the order of their paths. A warning names any other files."""
    files = _files(Path(folder), ())
    if others := [str(path) for path in files if not is_image(path)]:
        warnings.warn(f"These are of no image type that can be read, and are left out: {listed(others)}.", stacklevel=2)
    if len(others) == len(files):
        raise ValueError(f"{folder} holds no images. Pass a folder of JPEG, PNG or other image files.")
    return list(filter(is_image, files))


def labelled_images(folder: str) -> tuple[list[Path], list[str]]:
    """The images in the subfolders of `folder`, and the name of the subfolder that each is in."""
    found = {path: path.relative_to(folder).parts for path in images_under(folder)}
    inside = {path: parts[0] for path, parts in found.items() if len(parts) > 1}
    if not inside:
        raise ValueError(f"{folder} has no subfolders of images. Put each class's in one that has the class's name.")
    depths = {len(parts) for parts in found.values() if parts[0].casefold() in ("train", "training")}
    if depths and min(depths) > 2:
        raise ValueError(
            f"{folder} holds {listed(sorted(set(inside.values())))}, which are no classes. Pass one of them."
        )
    if loose := [str(path) for path in found if path not in inside]:
        warnings.warn(f"These are in no class's subfolder, and are left out: {listed(loose)}.", stacklevel=2)
    return list(inside), list(inside.values())


def _files(folder: Path, above: tuple[str, ...]) -> list[Path]:
    """Links are followed, unless they lead back to a folder `above`."""
    if (real := os.path.realpath(folder)) in above:
        return []
    shown = (path for path in folder.iterdir() if path.name[0] != "." and path.name.casefold() not in _SYSTEM_FILES)
    return [file for path in sorted(shown) for file in (_files(path, (*above, real)) if path.is_dir() else [path])]
