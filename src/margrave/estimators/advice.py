"""What to tell the user when a solver stops short or overflows."""

from margrave.solvers.certificate import Certificate, Status


def advice(status: Status, certificate: Certificate, tol: float, max_iter: int) -> str:
    """Why a fit did not converge, and what to do about it."""
    reached = f"The KKT violation is {certificate.kkt_violation:.3g}, against tol={tol:g}."
    if status is Status.MAX_ITER:
        return (
            f"Solver terminated early (max_iter={max_iter}).  Consider pre-processing your data with "
            f"StandardScaler or MinMaxScaler. Or raise max_iter. {reached}"
        )
    if status is Status.STALLED:
        return (
            f"The solver stopped because the problem is too ill-conditioned to finish. {reached} "
            "Scale the columns, for example with StandardScaler, or lower C."
        )
    return (
        f"The solver reached the best that float64 allows on this problem. {reached} "
        "Centre and scale the columns, for example with StandardScaler; or lower C, or raise tol."
    )


def expectile_error(quantile: float, loss: str) -> ValueError:
    return ValueError(
        f"quantile={quantile} cannot go with loss={loss!r}: a squared loss estimates an expectile, not a quantile. "
        "Use loss='epsilon_insensitive'."
    )


def overflow_error() -> ValueError:
    return ValueError(
        "The dual coefficients or intercepts are not finite: the fit overflows float64 on this data. "
        "Scale the columns and any target, for example with StandardScaler, or lower C."
    )
