"""Cross-validating candidates: which folds and paths run when, on what threads, and within what time."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from threading import Lock
from time import perf_counter
from traceback import format_exception
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone

from margrave.arrays import Indices
from margrave.estimators.kernel.base import KernelSVM
from margrave.matrices.gram.exponents import TableCache
from margrave.runtime.memory import Scratch, cache_bytes
from margrave.runtime.threads import OutOfTime, checkpoint, deadline, run_all
from margrave.tuning.folds import Data, Fold, last_step
from margrave.tuning.kernel_paths import over_one_gram
from margrave.tuning.plan import Parameters, Path, key_of, paths_of
from margrave.tuning.scoring import Scoring
from margrave.tuning.tasks import Fitted, PathTask, Tables, WarmStartCache, by_refitting

# One candidate on one split, in the form of scikit-learn's `_fit_and_score`.
Record = dict[str, Any]
# A path, and the number of the split on which to fit it.
Task = tuple[Path, int]

# Transformed copies of the data held at once, when they need not be kept for later.
FOLDS_AT_ONCE = 10
# The least memory that a task wants. Its share must not follow the thread count, or results would.
TASK_BYTES = 64 << 20
# The memory that a task wants for each row.
ROW_BYTES = 8 << 10
# Tasks that take fewer seconds than this are mostly Python, where threads only queue.
BRIEF = 2.5e-3
# A task may be that brief on up to this many rows.
FEW_ROWS = 1000


@dataclass
class Trials:
    """The candidates of one search, and their records on the splits that they have been tried on."""

    estimator: BaseEstimator
    data: Data
    splits: Sequence[tuple[Indices, Indices]]
    scoring: Scoring
    score_train: bool
    threads: int
    # Whether there may be several rounds, so that folds and solutions are worth keeping.
    keeps: bool
    # Hears of fits that have been asked for, and of fits that are done.
    progress: Callable[[int, int], None]
    # When time is up, by `perf_counter`.
    end: float = inf
    # About how many candidates each fold will see.
    expected_candidates: int = 1
    candidates: list[Parameters] = field(default_factory=list)
    records: list[dict[int, Record]] = field(default_factory=list)
    _folds: dict[Hashable, Fold | Exception] = field(default_factory=dict)
    _warm_starts: dict[Hashable, WarmStartCache] = field(default_factory=dict)
    # The user's scorer, and scikit-learn's handling of warnings, need not be safe from two threads.
    _scorer_lock: Any = field(default_factory=Lock)
    # The most seconds that a task has spent on fits.
    _longest: float = 0.0

    def __post_init__(self) -> None:
        self._tables, self._scratch = TableCache(self.keeps), Scratch()

    @property
    def prefix(self) -> str:
        return last_step(self.estimator)[0]

    @property
    def due(self) -> float:
        """When work must stop: not before there is some result to return."""
        return self.end if any(map(self.succeeded, range(len(self.candidates)))) else inf

    @property
    def late(self) -> bool:
        return perf_counter() > self.due

    def add(self, candidate: Parameters) -> int:
        """Enter a candidate, and return its number."""
        self.candidates.append(candidate)
        self.records.append({})
        return len(self.candidates) - 1

    def complete(self, number: int) -> bool:
        return len(self.records[number]) == len(self.splits)

    def succeeded(self, number: int) -> bool:
        return self.complete(number) and all(one["fit_error"] is None for one in self.records[number].values())

    def run(self, numbers: Sequence[int], splits: Sequence[int]) -> None:
        """Try these candidates on these splits, or on as many as there is time for."""
        self.progress(len(numbers) * len(splits), 0)
        paths = paths_of({number: self.candidates[number] for number in numbers}, self.prefix)
        # Grids list their costly values last, and threads end together if those go first.
        self.run_tasks([(path, split) for split in splits for path in reversed(paths)], self.due)

    def run_tasks(self, tasks: Sequence[Task], end: float) -> None:
        """Record what can be done of the tasks by the time `end`."""
        by_fold = defaultdict(list)
        for path, split in tasks:
            by_fold[path.key[0], split].append((path, split))
        groups, config = list(by_fold.values()), get_config()

        def run_one(item: tuple[Path, int, Fold | Exception]) -> None:
            with config_context(**config):
                self._fit_path(*item)

        with suppress(OutOfTime), deadline(end):
            for first in range(0, len(groups), FOLDS_AT_ONCE):
                items = []
                for group in groups[first : first + FOLDS_AT_ONCE]:
                    fold = self.fold(group[0][0].setup, group[0][1])
                    items += [(path, split, fold) for path, split in group]
                at_once = min(self._sharing(path, split, fold)[0] for path, split, fold in items)
                if at_once < self.threads:  # Other threads may do the work now, and all cannot hold a share.
                    self._scratch = Scratch()
                if not self._longest and len(self.splits[0][0]) <= FEW_ROWS:
                    run_one(items.pop(0))  # Its time decides the threads alone, so results still repeat.
                run_all(run_one, items, self.threads, 1 if 0 < self._longest < BRIEF else at_once)
        checkpoint()  # If the deadline was a caller's, it goes on unwinding.

    def fold(self, setup: Parameters, split: int) -> Fold | Exception:
        """The fold, or the error that its earlier steps raised."""
        if (key := (key_of(setup), split)) in self._folds:
            return self._folds[key]
        checkpoint()
        estimator = clone(self.estimator).set_params(**clone(setup, safe=False))
        try:
            fold: Fold | Exception = Fold.of(estimator, self.data, *self.splits[split], self.score_train)
        except Exception as error:
            fold = error
        if self.keeps:
            self._folds[key] = fold
        return fold

    def _sharing(self, path: Path, split: int, fold: Fold | Exception) -> tuple[int, int]:
        """How many tasks like this one may run at once, and the bytes for them all. As much again is for tables."""
        last = None if isinstance(fold, Exception) else fold.last
        memory = cache_bytes(path.fixed.get("cache_size", getattr(last, "cache_size", None))) // 2
        wanted = max(TASK_BYTES, ROW_BYTES * len(self.splits[split][0]))
        return max(memory // wanted, 2 if memory > TASK_BYTES else 1), memory

    def _fits(self, path: Path, split: int, fold: Fold | Exception) -> Iterator[Fitted]:
        if isinstance(fold, Exception):
            return iter([fold] * len(path.steps))
        last = clone(fold.last).set_params(**clone(path.fixed, safe=False), **path.steps[0])
        warm_starts = self._warm_starts.setdefault((path.key, split), WarmStartCache(self.keeps))
        at_once, memory = self._sharing(path, split, fold)
        tables = Tables(self._tables, (path.key[0], split), memory, self.expected_candidates)
        task = PathTask(fold, path.steps, warm_starts, self.threads, memory // at_once, self._scratch, tables)
        if isinstance(last, KernelSVM) and set(fold.inputs.params_) <= {"sample_weight"}:
            return over_one_gram(last, task, self.scoring.sees_decisions_only)
        return by_refitting(last, task)

    def _fit_path(self, path: Path, split: int, fold: Fold | Exception) -> None:
        """Record each step of a path on one split. Their time is shared, as their work is."""
        start, records = perf_counter(), []
        for number, fitted in zip(path.numbers, self._fits(path, split, fold), strict=True):
            with self._scorer_lock:
                records.append(self._record(fitted, fold))
                self.records[number][split] = records[-1]
                self.progress(0, 1)
        fitting = perf_counter() - start - sum(record["score_time"] for record in records)
        self._longest = max(self._longest, fitting)
        for record in records:
            record["fit_time"] = fitting / len(records)

    def _record(self, fitted: Fitted, fold: Fold | Exception) -> Record:
        start = perf_counter()
        if isinstance(fitted, Exception):
            if self.scoring.error_score == "raise":
                raise fitted
            failure = "".join(format_exception(fitted))
            scores = {f"{name}_scores": self.scoring.failure() for name in ("test", "train")[: 1 + self.score_train]}
        else:
            assert isinstance(fold, Fold)
            failure = None
            scores = {f"{name}_scores": self.scoring(fitted[name], side) for name, side in fold.sides.items()}
        return {**scores, "fit_error": failure, "fit_time": 0.0, "score_time": perf_counter() - start}
