"""Compiles the listed signatures ahead of time, on all cores, for an instruction set rather than for one processor.

Numba fixes its processor when it is imported, so the work is done by processes that run this module.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
from numba import NumbaError

from margrave.compiled import signatures
from margrave.compiled.support.cache import BUILD_FOLDERS
from margrave.compiled.support.targets import BUILD_TARGET, PACKAGE, PREBUILT, Target, cache_roots

# Each process holds a few hundred MB and compiles the shared helpers anew, so more than this gain little.
MOST_PROCESSES = 16


def complete(target: Target) -> Path:
    """Add every missing routine to the installation, or to a cache if it is read-only. Returns the folder."""
    folders = [root / target.folder for root in (PREBUILT, *cache_roots())]
    for folder in folders:
        if os.access(next(one for one in (folder, *folder.parents) if one.exists()), os.W_OK):
            build(target, folder, signatures.listed(everything=True), folders)
            return folder
    raise PermissionError("No folder for compiled code can be written. Name one in NUMBA_CACHE_DIR, and keep it set.")


def build(target: Target, destination: Path, lines: list[str], installed: Sequence[Path] = ()) -> None:
    """Compile into `destination` each line of the listing that it and the `installed` folders lack.

    This processor need not be able to run `target`.
    """
    processes = min(joblib.cpu_count(), MOST_PROCESSES)
    destination.mkdir(parents=True, exist_ok=True)
    environment = {
        **os.environ,
        "NUMBA_CPU_NAME": target.cpu,
        "NUMBA_CPU_FEATURES": ",".join(f"+{feature}" for feature in sorted(target.features)),
        "NUMBA_DISABLE_INTEL_SVML": "1",
        BUILD_TARGET: target.name,
        BUILD_FOLDERS: os.pathsep.join(map(str, [destination, *installed])),
    }
    # pip's isolated build drops some entries of PYTHONPATH as Python starts, so each process sets its path afterwards.
    path = [str(PACKAGE.parent.parent), *filter(None, sys.path)]
    program = f"import runpy, sys; sys.path[:] = {path!r}; runpy.run_module({__name__!r}, run_name='__main__')"
    with TemporaryDirectory(prefix="margrave-") as queue, ExitStack() as running:
        Path(queue, "lines").write_text("\n".join(lines), "utf-8")
        workers = []
        for number in range(processes):
            command = [sys.executable, "-c", program, queue, str(number * len(lines) // processes)]
            workers.append(running.enter_context(subprocess.Popen(command, env=environment)))
            running.callback(workers[-1].kill)
        if any(worker.wait() for worker in workers):
            raise RuntimeError(f"Compiling for {target.name} failed, for the reason that is printed above.")


def _claimed(queue: Path, start: int) -> Iterator[str]:
    """The lines that this process reaches first. Neighbouring lines share helpers, so each begins far from the rest."""
    lines = (queue / "lines").read_text("utf-8").splitlines()
    for number in (*range(start, len(lines)), *reversed(range(start))):
        try:
            (queue / str(number)).touch(exist_ok=False)
        except FileExistsError:
            continue
        yield lines[number]


def _work(queue: Path, start: int) -> None:
    gc.set_threshold(100_000, 50, 50)  # The compiler makes very many objects, and collecting them often is slow.
    for line in _claimed(queue, start):
        try:
            function, kinds = signatures.parsed(line)
            function.compile(kinds)
        except (AttributeError, ImportError, TypeError, NumbaError):  # It will be compiled on first use.
            sys.stderr.write(f"This line of {signatures.LISTING.name} is out of date: {line:.200}\n")


if __name__ == "__main__":
    _work(Path(sys.argv[1]), int(sys.argv[2]))
