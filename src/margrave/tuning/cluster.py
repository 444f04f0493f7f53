"""A search whose paths are fitted by the workers of a Dask cluster."""

import warnings
from collections import defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, fields
from functools import cached_property
from time import perf_counter
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator

from margrave.arrays import Indices
from margrave.runtime.cluster import cancellable_task, current_client, worker_threads, workers_of
from margrave.tuning.folds import Data
from margrave.tuning.scoring import Scoring
from margrave.tuning.trials import Record, Task, Trials

# How often tasks are handed out again, after the workers that had them were lost.
ATTEMPTS = 4


@dataclass(frozen=True, eq=False)
class WorkerSearch:
    """A worker's copy of the search. What it keeps from round to round only saves time, so it may be lost."""

    estimator: BaseEstimator
    data: Data
    splits: Sequence[tuple[Indices, Indices]]
    scoring: Scoring
    score_train: bool
    keeps: bool

    def __getstate__(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self)}

    @cached_property
    def trials(self) -> Trials:
        return Trials(**self.__getstate__(), threads=worker_threads(), progress=lambda asked, done: None)

    def run_tasks(
        self, tasks: Sequence[Task], candidates: int, seconds: float, config: dict[str, Any]
    ) -> tuple[list[dict[int, Record]], list[Warning | str]]:
        """The records of these tasks by candidate and split, and the warnings on the way."""
        trials = self.trials
        # Folds are known by the identity of their parameters, which must therefore stay alive.
        trials.candidates += [part for path, _ in tasks for part in (path.setup, path.fixed)]
        trials.records = [{} for _ in range(1 + max(max(path.numbers) for path, _ in tasks))]
        trials.expected_candidates = candidates
        with cancellable_task(), config_context(**config), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            trials.run_tasks(tasks, perf_counter() + seconds)
        return trials.records, [one.message for one in caught]


@dataclass
class ClusterTrials(Trials):
    """Each worker takes a run of the tasks, fold by fold, so that it shares as much as it can among them."""

    _worker_searchs: dict[str, Any] = field(default_factory=dict)
    # The worker that last fitted each path on each split, and holds its solutions.
    _owners: dict[Hashable, str] = field(default_factory=dict)

    def run_tasks(self, tasks: Sequence[Task], end: float) -> None:
        for _ in range(ATTEMPTS):
            if not (tasks := self._hand_out(tasks, end)):
                return
        raise RuntimeError(
            f"The search lost its Dask workers {ATTEMPTS} times. They may be short of memory: see their logs, "
            "and lower cache_size or give them more."
        )

    def _hand_out(self, tasks: Sequence[Task], end: float) -> list[Task]:
        """Record what the workers find, and return the tasks of any that were lost."""
        client = current_client()
        terms = self.expected_candidates, end - perf_counter(), get_config()
        shares = {
            client.submit(WorkerSearch.run_tasks, self._worker_search(client, worker), own, *terms, pure=False): (
                worker,
                own,
            )
            for worker, own in self._shares(tasks, workers_of(client)).items()
        }
        try:
            return self._collect(shares)
        except BaseException:  # After Ctrl-C, a notebook's traceback would keep the futures, and so the workers, going.
            client.cancel(list(shares))
            raise

    def _collect(self, shares: dict[Any, tuple[str, list[Task]]]) -> list[Task]:
        from distributed import KilledWorker, as_completed

        lost = []
        for future in as_completed(shares, raise_errors=False):
            try:
                records, messages = future.result()
            except (CancelledError, KilledWorker):
                worker, own = shares[future]
                del self._worker_searchs[worker]
                lost += own
                continue
            for message in messages:
                warnings.warn(message, stacklevel=2)
            for kept, found in zip(self.records, records, strict=False):
                kept.update(found)
            self.progress(0, sum(map(len, records)))
        return lost

    def _shares(self, tasks: Sequence[Task], workers: list[str]) -> dict[str, list[Task]]:
        """Equal runs. A path stays with the worker that has fitted it before, while that one has room."""
        room, shares = -(-len(tasks) // len(workers)), defaultdict[str, list[Task]](list)
        for place, (path, split) in enumerate(tasks):
            preferred = self._owners.get((path.key, split)), workers[place * len(workers) // len(tasks)], *workers
            worker = next(one for one in preferred if one in workers and len(shares.get(one, ())) < room)
            shares[worker].append((path, split))
            self._owners[path.key, split] = worker
        return shares

    def _worker_search(self, client: Any, worker: str) -> Any:
        if worker not in self._worker_searchs:
            search = WorkerSearch(*(getattr(self, one.name) for one in fields(WorkerSearch)))
            self._worker_searchs[worker] = client.scatter(search, workers=[worker], hash=False)
        return self._worker_searchs[worker]
