"""Lays the results out as Markdown."""

from collections.abc import Iterable, Sequence
from statistics import geometric_mean

from benchmarks.comparison import correct, rival, speed_up
from benchmarks.contenders import OURS
from benchmarks.results import Row
from benchmarks.scale import SIZES, Growth
from benchmarks.startup import TINY_ROWS, Startup
from benchmarks.streaming import Race
from benchmarks.workloads import Suite, Target, Workload

MEASURES = {"fit": "Fit", "predict": "Batch predict", "one_row": "One-row predict"}
TINY_FIT_TARGET = 1.25
DEMO_TARGET = 4.0
FIRST_PREDICTION_TARGET = 0.4
GROWTH_TARGET = 12
MEMORY_TARGET = 0.5
ACCURACY_SLACK = 0.005
SOONER_TARGET = 2
MISSING = "–"

Measured = list[tuple[Workload, Row]]


def suite_report(name: str, suite: Suite, rows: dict[str, Row]) -> str:
    measured = [(workload, rows[workload.name]) for workload in suite.workloads if workload.name in rows]
    sections = [f"## Suite: {name}"]
    for measure, title in MEASURES.items():
        sections += [f"### {title}", _times(measured, measure)]
    sections += [f"### Score / {'objective' if suite.primal else 'KKT violation'}", _quality(measured, suite.primal)]
    if suite.targets:
        lines = [line for target in suite.targets for line in _verdicts(target, suite, measured)]
        if suite.primal:
            lowest = sum(_lowest(row) for _, row in measured)
            lines.append(
                [
                    "Objective no higher than any peer's",
                    f"{lowest} of {len(measured)}",
                    verdict(lowest == len(measured)),
                ]
            )
        sections += ["### Targets", table(["Target", "Measured", "Verdict"], lines)]
    return "\n\n".join(sections)


def startup_report(startup: Startup) -> str:
    lines = []
    for fit in startup.fits:
        most, ratio = TINY_FIT_TARGET if fit.rows == TINY_ROWS else 1, fit.ours / fit.theirs
        seconds = map(duration, (fit.ours, fit.theirs))
        lines.append([fit.case, f"{fit.rows:,}", *seconds, times(ratio), times(most), verdict(ratio <= most)])
    header = ["Fit and predict, whole process", "Rows", "Margrave", "scikit-learn", "Ratio", "Target", "Verdict"]
    fits = table(header, lines)
    cases = [
        ("`margrave demo`, whole process", startup.demo, DEMO_TARGET),
        ("One-row `predict` after `load`", startup.first_prediction, FIRST_PREDICTION_TARGET),
    ]
    lines = [[case, duration(time), duration(most), verdict(time < most)] for case, time, most in cases]
    others = table(["First use", "Time", "Target", "Verdict"], lines)
    return f"## First use\n\n{fits}\n\n{others}\n\nRoutines that had to be compiled: {startup.compiled}."


def scale_report(growths: list[Growth]) -> str:
    lines = []
    for growth in growths:
        ratio, memory = growth.seconds[-1] / growth.seconds[0], growth.memory[-1]
        met = growth.converged and ratio <= GROWTH_TARGET and memory < MEMORY_TARGET
        lines.append([growth.loss, *map(duration, growth.seconds), times(ratio), f"{memory:.0%}", verdict(met)])
    header = ["Loss", *(f"{size:,} rows" for size in SIZES), f"Growth, at most {GROWTH_TARGET}x"]
    return "## Scale\n\n" + table([*header, f"Memory beyond the data, under {MEMORY_TARGET:.0%}", "Verdict"], lines)


def streaming_report(races: list[Race]) -> str:
    lines = []
    for race in races:
        met = race.five_pass_accuracy >= race.exact_accuracy - ACCURACY_SLACK and race.least_speed_up >= SOONER_TARGET
        points = [race.five_passes, min(race.peer, key=lambda point: point.objective)]
        cells = [f"{point.objective:.3f} in {duration(point.seconds)}" for point in points]
        accuracies = [f"{accuracy:.2%}" for accuracy in (race.exact_accuracy, race.five_pass_accuracy)]
        lines.append([race.name, *accuracies, *cells, times(race.least_speed_up), verdict(met)])
    header = ["Workload", "Exact accuracy", "After five passes", "Objective over the least, five passes"]
    return "## Streaming\n\n" + table([*header, "`SGDClassifier`'s best", "Least speed-up", "Verdict"], lines)


def _lowest(row: Row) -> bool:
    objectives = {name: result.objective for name, result in row.items() if result.objective is not None}
    return OURS in objectives and objectives[OURS] == min(objectives.values())


def _times(measured: Measured, measure: str) -> str:
    contenders = _contenders(measured)
    lines = []
    for workload, row in measured:
        cells = {name: duration(getattr(result, measure)) for name, result in row.items()}
        ratio = times(speed_up(row, measure))
        against = rival(row, measure) or MISSING
        lines.append([workload.name, *_in_columns(cells, row, contenders), against, ratio])
    if ratios := _speed_ups(measured, measure):
        mean = times(geometric_mean(ratios.values()))
        lines.append(["**Geometric mean**", *[""] * (len(contenders) + 1), f"**{mean}**"])
    return table(["Workload", *contenders, "Against", "Speed-up"], lines)


def _quality(measured: Measured, primal: bool) -> str:
    contenders = _contenders(measured)
    lines = []
    for workload, row in measured:
        cells = {
            name: f"{result.score:.4f} / "
            + (
                "unverified"
                if result.kkt_violation is None
                else f"{result.objective:,.3f}"
                if primal
                else f"{result.kkt_violation:.1e}"
            )
            for name, result in row.items()
        }
        lines.append([workload.name, *_in_columns(cells, row, contenders)])
    return table(["Workload", *contenders], lines)


def _verdicts(target: Target, suite: Suite, measured: Measured) -> Iterable[list[str]]:
    """A target counts as met only when every workload of the suite has a ratio."""
    ratios = _speed_ups(measured, target.measure)
    if not ratios:
        return
    title, total = MEASURES[target.measure], len(suite.workloads)
    checks = [(f"geometric mean at least {target.mean}x", "", geometric_mean(ratios.values()), target.mean)]
    ours = {workload.name: getattr(row[OURS], target.measure) for workload, row in measured if workload.name in ratios}
    if target.each is not None and (judged := [name for name in ours if ours[name] * ratios[name] > target.above]):
        worst = min(judged, key=ratios.__getitem__)
        which = f" that takes the peer over {duration(target.above)}" if target.above else ""
        checks.append((f"each{which} at least {target.each}x", f" ({worst})", ratios[worst], target.each))
    for goal, where, value, least in checks:
        outcome = verdict(value >= least) if len(ratios) == total else f"open: {len(ratios)} of {total} compared"
        yield [f"{title}: {goal}", times(value) + where, outcome]


def _speed_ups(measured: Measured, measure: str) -> dict[str, float]:
    ratios = {workload.name: speed_up(row, measure) for workload, row in measured}
    return {name: ratio for name, ratio in ratios.items() if ratio is not None}


def _contenders(measured: Measured) -> list[str]:
    """Those with any result, Margrave first."""
    names = dict.fromkeys(name for _, row in measured for name in row)
    return sorted(names, key=lambda name: name != OURS)


def _in_columns(cells: dict[str, str], row: Row, contenders: list[str]) -> list[str]:
    wrong = row.keys() - correct(row).keys()
    return [cells.get(name, MISSING) + " (wrong)" * (name in wrong) for name in contenders]


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def times(ratio: float | None) -> str:
    return MISSING if ratio is None else f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.1f}x"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
