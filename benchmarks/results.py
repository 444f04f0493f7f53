"""What one contender achieved on one workload, and the file that keeps it between runs."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Measurement:
    """Times are in seconds. A model that `margrave.verify` rejects has no violation and no objective."""

    fit: float
    predict: float
    one_row: float
    score: float  # Accuracy; R² for regression; the share of rows inside for one class.
    kkt_violation: float | None
    objective: float | None


Row = dict[str, Measurement]  # By contender.
Results = dict[str, dict[str, Row]]  # By suite, then by workload.


def save(results: Results, path: Path) -> None:
    path.write_text(json.dumps(results, default=asdict, indent=1) + "\n")


def load(path: Path) -> Results:
    return {
        suite: {
            workload: {contender: Measurement(**fields) for contender, fields in row.items()}
            for workload, row in rows.items()
        }
        for suite, rows in json.loads(path.read_text()).items()
    }
