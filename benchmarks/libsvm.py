"""The commands and files beside LIBSVM's and LIBLINEAR's tools and scikit-learn's reader; models in ONNX Runtime."""

import argparse
import lzma
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import margrave
from benchmarks.datasets import standardised
from benchmarks.measure import best_time
from benchmarks.report import duration, table, times, verdict

READ_TARGET = 3
TRAIN_TARGET = 10
OURS = [sys.executable, "-m", "margrave"]
# From Hsu, Chang and Lin's guide: the tuned flags, and the accuracy raw, scaled, and scaled and tuned.
GUIDE = {
    "svmguide1": ("-c 2 -g 2", "66.925", "96.15", "96.875"),
    "svmguide2": ("-c 2 -g 0.5", "56.5217", "78.5166", "85.2"),
    "svmguide3": ("-c 128 -g 0.125", "2.439", "12.1951", "87.8049"),
}


def unpacked(data: Path, name: str, folder: Path) -> Path:
    """LIBSVM's tools read only plain text."""
    plain = (data / name).exists()
    (folder / name).write_bytes(
        (data / name).read_bytes() if plain else lzma.decompress((data / f"{name}.xz").read_bytes())
    )
    return folder / name


def files(data: Path, folder: Path) -> Iterator[tuple[str, Path]]:
    yield from ((name, unpacked(data, name, folder)) for name in ("heart_scale", "svmguide1", "a9a"))
    random = np.random.default_rng(0)
    made = {
        "dense, 3 digits": random.normal(size=(10_000, 200)).round(2),
        "dense, 17 digits": random.normal(size=(10_000, 200)),
        "sparse, 17 digits": sparse.random(20_000, 1_000_000, 1e-4, "csr", rng=random),
        "narrow, 6 digits": random.random((500_000, 3)).round(6),
    }
    for name, X in made.items():
        margrave.write_libsvm(path := folder / "made", X, random.integers(2, size=X.shape[0]))
        yield name, path


def reading(data: Path, folder: Path) -> str:
    lines = []
    for name, path in files(data, folder):
        (ours, (X, y)), (theirs, _) = (
            best_time(partial(read, path)) for read in (margrave.read_libsvm, load_svmlight_file)
        )
        our_write = best_time(partial(margrave.write_libsvm, folder / "out", X, y))[0]
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
        their_write = best_time(partial(dump_svmlight_file, X, y, str(folder / "out")))[0]
        cells = [f"{path.stat().st_size / 1e6:.2g}", duration(ours), duration(theirs), times(theirs / ours)]
        lines.append([name, *cells, verdict(theirs / ours >= READ_TARGET), times(their_write / our_write)])
    return table(["File", "MB", "Read", "scikit-learn", "Speed-up", f"At least {READ_TARGET}x", "Writing"], lines)


def run(program: list[str], line: str, folder: Path) -> str:
    return subprocess.run([*program, *line.split()], cwd=folder, capture_output=True, text=True, check=True).stdout


def commands(data: Path, folder: Path) -> str:
    for name in ("a9a", "a9a.t", "heart_scale"):
        unpacked(data, name, folder)
    lines = []
    for train, test in (("a9a", "a9a.t"), ("heart_scale", "heart_scale")):
        for line in (f"svm-train {train}", f"svm-predict {test} {train}.model out", f"svm-scale {train}"):
            ours, start = best_time(partial(run, OURS, line, folder))[0], time.perf_counter()
            run([], line, folder)
            theirs = time.perf_counter() - start
            met = verdict(theirs / ours >= TRAIN_TARGET) if line == "svm-train a9a" else ""
            lines.append([f"`{line}`", duration(ours), duration(theirs), times(theirs / ours), met])
    return table(["Whole process", "Margrave", "LIBSVM", "Speed-up", f"At least {TRAIN_TARGET}x"], lines)


def linear(data: Path, folder: Path) -> str:
    lines = []
    for name in ("a9a", "heart_scale"):
        unpacked(data, name, folder)
        for flags in ("-s 1", "-s 3", "-s 2 -C"):
            line = f"linear-train -q {flags} {name}"
            ours, start = best_time(partial(run, OURS, line, folder))[0], time.perf_counter()
            run([], f"lib{line}", folder)
            lines.append([f"`{flags} {name}`", duration(ours), duration(time.perf_counter() - start)])
    return table(["Whole process", "`linear-train`", "LIBLINEAR"], lines)


def guide(data: Path, folder: Path) -> str:
    def accuracy(name: str, suffix: str, flags: str) -> str:
        if name == "svmguide2":  # It has no test file.
            printed = run(OURS, f"svm-train -q -v 5 {flags} {name}{suffix}", folder)
        else:
            run(OURS, f"svm-train {flags} {name}{suffix} model", folder)
            printed = run(OURS, f"svm-predict {name}.t{suffix} model out", folder)
        return re.findall(r"([\d.]+)%", printed)[0]

    lines = []
    for name, (flags, *published) in GUIDE.items():
        for file, flag in [(name, "-s"), (f"{name}.t", "-r")][: 1 if name == "svmguide2" else 2]:
            unpacked(data, file, folder)
            (folder / f"{file}.scale").write_text(run(OURS, f"svm-scale {flag} range {file}", folder))
        found = accuracy(name, "", ""), accuracy(name, ".scale", ""), accuracy(name, ".scale", flags)
        lines.append([name, *(f"{ours} ({theirs})" for ours, theirs in zip(found, published, strict=True))])
    return table(["Accuracy, % (published)", "Raw", "Scaled", "Scaled and tuned"], lines)


def onnx(data: Path, folder: Path) -> str:
    import onnxruntime

    lines = []
    for name in ("spambase", "usps", "letter"):
        rows = standardised(data, name)
        model, X = margrave.SVC(probability=True).fit(rows.X, rows.y), rows.X_test
        margrave.export(model, path := folder / "model.onnx")
        session = onnxruntime.InferenceSession(path)
        seconds, (labels, chances, _) = best_time(partial(session.run, None, {"X": X}))
        ours, expected = best_time(partial(model.predict_proba, X))
        one_row = best_time(partial(session.run, None, {"X": X[:1]}))[0]
        checks = str(np.count_nonzero(labels != model.predict(X))), f"{np.abs(chances - expected).max():.0e}"
        lines.append([name, f"{len(X):,}", *checks, duration(seconds), duration(ours), duration(one_row)])
    header = ["Data", "Rows", "Labels that differ", "Largest gap in probability", "ONNX Runtime", "`predict_proba`"]
    return table([*header, "ONNX Runtime, one row"], lines)


PARTS = {part.__name__: part for part in (reading, commands, linear, guide, onnx)}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.libsvm", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="the folder of data sets")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args(argv)
    for name in options.only:
        with TemporaryDirectory() as folder:
            print(PARTS[name](options.data, Path(folder)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
