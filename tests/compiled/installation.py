"""A copy of the layers that compile, without the rest of the package or any compiled code."""

import shutil

from margrave import arrays, compiled, runtime


def installation(folder):
    for layer in compiled, runtime:
        place = folder.joinpath(*layer.__name__.split("."))
        shutil.copytree(layer.__path__[0], place, ignore=shutil.ignore_patterns("__py*", "prebuilt"))
    shutil.copy(arrays.__file__, folder / "margrave")
    (folder / "margrave" / "__init__.py").touch()
    return folder
