"""Races Margrave against its peers, and prints Markdown tables."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import results
from benchmarks.contenders import CONTENDERS, OURS
from benchmarks.measure import measure_apart
from benchmarks.report import scale_report, startup_report, streaming_report, suite_report
from benchmarks.scale import measure_scale
from benchmarks.startup import measure_startup
from benchmarks.streaming import measure_streaming
from benchmarks.workloads import SUITES, Workload

STARTUP = "startup"
SCALE = "scale"
STREAMING = "streaming"


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="FOLDER", help="the folder of data sets")
    add(
        "--suite",
        nargs="+",
        choices=[*SUITES, STARTUP, SCALE, STREAMING],
        help=f"default: kernel with --data, else bundled; and {STARTUP}",
    )
    add("--only", nargs="+", metavar="NAME", help="these workloads alone, from any suite")
    add("--contenders", nargs="*", choices=CONTENDERS, help="default: all that are installed")
    add("--json", type=Path, metavar="FILE", help="save the results here, after each workload")
    add("--reuse", type=Path, metavar="FILE", help="take what this run does not measure from a saved file")
    options = parser.parse_args(argv)

    if options.suite is None and options.only:
        options.suite = [name for name in SUITES if _chosen(name, options.only)]
    elif options.suite is None:
        options.suite = ["kernel" if options.data else "bundled", STARTUP]
    options.workloads = {name: _chosen(name, options.only) for name in options.suite if name in SUITES}
    found = {workload.name for workloads in options.workloads.values() for workload in workloads}
    if unknown := set(options.only or ()) - found:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    installed = [name for name, contender in CONTENDERS.items() if contender.installed]
    options.contenders = installed if options.contenders is None else options.contenders
    if absent := set(options.contenders) - set(installed):
        parser.error(f"not installed: {', '.join(sorted(absent))}. The package's 'bench' extra has the peers")

    reads_folder = options.contenders and any(SUITES[name].needs_folder for name in options.workloads)
    if (reads_folder or STREAMING in options.suite) and not (options.data and options.data.is_dir()):
        parser.error("these workloads need --data to name the folder of data sets")
    return options


def _chosen(suite: str, only: list[str] | None) -> list[Workload]:
    return [workload for workload in SUITES[suite].workloads if only is None or workload.name in only]


def race(workload: Workload, folder: Path, contenders: list[str]) -> Iterator[tuple[str, results.Measurement]]:
    """The result of each contender that can take the workload."""
    entrants = [name for name in contenders if name not in workload.too_slow_for]
    if not entrants:
        return
    data = workload.load(folder)
    for name in entrants:
        print(f"{workload.name}: {name}", file=sys.stderr, flush=True)
        if result := measure_apart(CONTENDERS[name], workload.estimator, workload.params, data):
            yield name, result


def main(argv: list[str] | None = None) -> None:
    options = parse(argv)
    known = results.load(options.reuse) if options.reuse else {}
    for suite, workloads in options.workloads.items():
        rows = known.setdefault(suite, {})
        for workload in workloads:
            rows.setdefault(workload.name, {}).update(race(workload, options.data, options.contenders))
            if options.json:
                results.save(known, options.json)
        shown = {workload.name: rows[workload.name] for workload in workloads}
        print(suite_report(suite, SUITES[suite], shown), end="\n\n", flush=True)
    if SCALE in options.suite:
        print(scale_report(measure_scale()), end="\n\n", flush=True)
    if STREAMING in options.suite:
        print(streaming_report(measure_streaming(options.data)), end="\n\n", flush=True)
    if STARTUP in options.suite and OURS in options.contenders:
        print(startup_report(measure_startup()))


if __name__ == "__main__":
    main()
