"""`margrave verify`."""

from margrave.cli import options
from margrave.cli.output import show
from margrave.cli.paths import load_model
from margrave.cli.tasks import task_of


@options.command()
@options.model
@options.data
@options.target
@options.as_json
@options.table_format
def command(model_path: str, data: str, target: str | None, as_json: bool) -> None:
    """Check that a model is the optimum for its training data.

    The certificate is recomputed by code that shares nothing with the solvers. The exit status is 1 if it fails.

    \b
    Example:
      margrave verify churn.model customers.csv
    """
    model = load_model(model_path)
    certificate = task_of(model).verify(model, data, target)
    show(certificate, as_json)
    if not certificate.converged:
        raise ValueError("The model is not the optimum for this data. Is it the data that the model was fitted on?")
