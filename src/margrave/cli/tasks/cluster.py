"""`fit --scheduler`: an Auto model on Parquet files, whose rows stay on the workers of a Dask cluster."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from time import perf_counter
from typing import Any

import click
import numpy as np
import polars as pl

from margrave.arrays import Indices
from margrave.cli.columns import column_names
from margrave.cli.data import Data
from margrave.cli.output import Printout
from margrave.cli.tasks.request import Request
from margrave.cli.tasks.supervised import Supervised, target_of, task_in, unfitted_model
from margrave.io.tables.parquet import Piece, pieces_of
from margrave.runtime.extras import needs
from margrave.runtime.threads import OutOfTime, deadline
from margrave.workflows.auto.cluster import refitted_on
from margrave.workflows.splits import stratified_sample

# The rows from which the columns are learned and the settings chosen: as many as an Auto model's search ever uses.
SAMPLE_ROWS = 40_000
# Seconds to wait for the scheduler, and then for its first worker.
CONNECT_SECONDS = 20
# The share of --time-limit for the fit on the sample.
SAMPLE_SHARE = 0.5


class OnCluster(Supervised):
    def fit(self, request: Request) -> tuple[Any, Printout]:
        with needs("dask", "--scheduler"):
            import distributed
        options = dict(request.options)
        address, end = options.pop("scheduler"), perf_counter() + options.get("time_limit", inf)
        if request.target is None or request.task not in (None, "classification", "regression"):
            raise click.UsageError("--scheduler fits classification and regression. Name the column with --target.")
        if "time_limit" in options:
            options["time_limit"] *= SAMPLE_SHARE
        pieces, names = pieces_of(request.data)
        (name,) = column_names(pl.DataFrame(schema=names), [request.target], request.data, commas=False)
        with _connected(distributed, address) as client:
            target = _joined(client.gather(client.map(Piece.read, pieces, column=name, pure=False))).to_series()
            task = request.task or task_in(target)
            strata = target.rank("dense").fill_null(0).to_numpy() * (task == "classification")
            frame = _rows(client, pieces, stratified_sample(strata, SAMPLE_ROWS, options.get("random_state", 0)))
            sample, y = Data(frame.drop(name), frame[name], frame, {"target_name_": name}), target_of(target, task)
            model, _, labels, groups = unfitted_model(replace(request, task=task, options=options), sample)
            printout = self.train(model, sample, labels, groups)
            with suppress(OutOfTime), deadline(end):
                model = refitted_on(model, [(piece.read, piece.count) for piece in pieces], y, sample.X.head(1))
        if len(model.fitted_rows_) < len(y):
            model.summary_ = replace(model.summary_, rows=len(y))
        return model, self.describe(model) + printout


def _connected(distributed: Any, address: str) -> Any:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS)
    except OSError as error:
        raise OSError(f"No Dask scheduler answers at {address}. Start one with: dask scheduler") from error
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError as error:
        client.close()
        raise OSError(f"The scheduler has no workers. Start some with: dask worker {address}") from error
    return client


def _rows(client: Any, pieces: list[Piece], rows: Indices) -> pl.DataFrame:
    """The rows at these rising positions in all the pieces together."""
    starts = np.cumsum([0, *(piece.count for piece in pieces[:-1])])
    own = [part - start for part, start in zip(np.split(rows, rows.searchsorted(starts[1:])), starts, strict=True)]
    return _joined(client.gather(client.map(Piece.read, pieces, own, pure=False)))


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(frames, how="diagonal_relaxed", rechunk=True)


task = OnCluster()
