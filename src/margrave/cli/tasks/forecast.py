"""What the commands for saved models do with a `Forecaster`, which takes no rows."""

from typing import Any, NoReturn

from margrave.cli.output import Printout, titled
from margrave.cli.tasks.base import Task
from margrave.runtime.messages import listed
from margrave.workflows.forecast.forecaster import Forecaster
from margrave.workflows.forecast.panel.frame import failure_report
from margrave.workflows.forecast.panel.model import PanelModel
from margrave.workflows.forecast.single import SeriesModel


class Forecasting(Task):
    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            "The model is a Forecaster. Use `margrave forecast --model MODEL --horizon H` for its forecasts, "
            "or `margrave forecast DATA ... --backtest N` to score them."
        )

    read = unlabelled = predict = evaluate = verify = _refuse

    def describe(self, model: Forecaster) -> Printout:
        drivers = [one.name for one in model.schema_.fields if one.kind != "dropped"] if model.schema_ else []
        first, name = str(model.future_times(1).max()), model.target_name_
        size, details = _of_panel(fitted) if isinstance(fitted := model.model_, PanelModel) else _of_series(fitted)
        lines = [
            ("Task", f"forecasts{f' of {name!r}' * bool(name)} from {first}, fitted on {size}"),
            ("Seasons", ", ".join(f"{one:g}" for one in model.seasons_) or "none"),
            *[("Drivers", listed(drivers, 12))] * bool(drivers),
            *[("Holidays", model.holidays)] * bool(model.holidays),
        ]
        facts = {"model": "Forecaster", "task": "forecast", "target": name, "next": first, "seasons": model.seasons_}
        notes = Printout(titled(*(("Note", note) for note in model.notes_)), {"notes": model.notes_})
        return Printout(titled(*lines), facts | {"drivers": drivers, "holidays": model.holidays}) + details + notes


def _of_series(model: SeriesModel) -> tuple[str, Printout]:
    members = [
        {"weight": weight, "form": str(one.form), "svm": type(one.svm).__name__}
        | {name: getattr(one.svm, name) for name in ("C", "gamma", "epsilon") if hasattr(one.svm, name)}
        for one, weight in zip(model.members, model.weights.mean(axis=1).tolist(), strict=True)
    ]
    lines = [
        *[("Box-Cox", f"power {model.scale.power:.1f}")] * (model.scale.power != 1),
        *(("Model", "{weight:.0%} {svm}, {form}, C={C:.3g}".format_map(one)) for one in members),
    ]
    return f"{len(model.values):,} steps", Printout(titled(*lines), {"members": members})


def _of_panel(model: PanelModel) -> tuple[str, Printout]:
    pooled = sum(group.pools[pool].svm is not None for group in model.groups for pool in group.pool_of.tolist())
    lines = [
        ("Model", f"exponential smoothing of each series, and for {pooled:,} of them a pooled SVR"),
        *[("Left out", failure_report(model.failures))] * bool(model.failures),
    ]
    facts = {"series": len(model.ids), "pooled_series": pooled, "failures": model.failures}
    return f"{len(model.ids):,} series", Printout(titled(*lines), facts)


task = Forecasting()
