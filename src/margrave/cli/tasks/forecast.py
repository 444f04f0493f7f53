"""What the commands for saved models do with a `Forecaster`, which takes no rows."""

from typing import Any, NoReturn

from margrave.cli.output import Printout, titled
from margrave.cli.tasks.base import Task
from margrave.runtime.messages import listed


class Forecasting(Task):
    def _refuse(self, *arguments: Any, **options: Any) -> NoReturn:
        raise ValueError(
            "The model is a Forecaster. Use `margrave forecast --model MODEL --horizon H` for its forecasts, "
            "or `margrave forecast DATA ... --backtest N` to score them."
        )

    read = unlabelled = predict = evaluate = verify = _refuse

    def describe(self, model: Any) -> Printout:
        members = [
            {"weight": weight, "form": str(one.form), "svm": type(one.svm).__name__}
            | {name: getattr(one.svm, name) for name in ("C", "gamma", "epsilon") if hasattr(one.svm, name)}
            for one, weight in zip(model.members_, model.weights_.mean(axis=1).tolist(), strict=True)
        ]
        drivers = [one.name for one in model.schema_.fields if one.kind != "dropped"] if model.schema_ else []
        first, name = str(model.future_times(1)[0]), model.target_name_
        lines = [
            ("Task", f"forecasts{f' of {name!r}' * bool(name)} from {first}, fitted on {len(model.values_):,} steps"),
            ("Seasons", ", ".join(f"{one:g}" for one in model.seasons_) or "none"),
            *[("Drivers", listed(drivers, 12))] * bool(drivers),
            *[("Box-Cox", f"power {model.scale_.power:.1f}")] * (model.scale_.power != 1),
            *(("Model", "{weight:.0%} {svm}, {form}, C={C:.3g}".format_map(one)) for one in members),
            *(("Note", note) for note in model.notes_),
        ]
        facts = {"model": "Forecaster", "task": "forecast", "target": name, "next": first, "seasons": model.seasons_}
        return Printout(titled(*lines), facts | {"drivers": drivers, "members": members, "notes": model.notes_})


task = Forecasting()
