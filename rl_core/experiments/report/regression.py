"""The thesis's three models of progress (its Tables 2 and 3), with its errors and with errors by run.

1  y ~ sampler + size + log x            with each buffer size a category
2  model 1 + sampler:size
3  y ~ sampler + log x + poly(x, 3) + poly(size, 3) + sampler:size, with the size a number
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats
from statsmodels.regression.linear_model import OLS

MODELS = (1, 2, 3)

_BASELINE, _DEGREE, _TOLERANCE = "uniform", 3, 1e-8


class Points(NamedTuple):
    """Holds the regression's data, with one entry for each point of each run's curve."""

    run: np.ndarray
    sampler: np.ndarray
    size: np.ndarray
    x: np.ndarray
    y: np.ndarray


class Inference(NamedTuple):
    """Holds the standard errors, p-values and margins of some estimates."""

    error: np.ndarray
    p: np.ndarray
    margin: np.ndarray
    """Half the 95% interval."""


class Effects(NamedTuple):
    """Holds estimates, with inference under independent and under clustered errors."""

    value: np.ndarray
    independent: Inference
    """As in the thesis, which counts every point as independent."""
    clustered: Inference
    """NaN where a run has no other seed to be compared with, or the seeds do not differ."""


class Fit:
    """Fits one of the three models by ordinary least squares."""

    def __init__(self, points: Points, model: int) -> None:
        columns = _without_aliases(_columns(points, model))
        self.terms, self.design = list(columns), np.column_stack(list(columns.values()))
        self._runs, self.result = points.run, OLS(points.y, self.design).fit()
        self._rounding = _TOLERANCE * np.abs(points.y).max()

    def coefficients(self) -> Effects:
        return self.effects(np.eye(len(self.terms)))

    def effects(self, contrasts: np.ndarray) -> Effects:
        """Estimates linear contrasts. Each row of `contrasts` weighs the coefficients."""
        value = contrasts @ self.result.params
        plain = np.sqrt(np.einsum("ij,jk,ik->i", contrasts, self.result.cov_params(), contrasts))
        by_run, freedom = _clustered_errors(self.design, self.result.resid, self._runs, contrasts)
        by_run[by_run <= self._rounding] = np.nan
        return Effects(value, _t_test(value, plain, self.result.df_resid), _t_test(value, by_run, freedom))


def samplers_in(points: Points) -> list[str]:
    """Returns the samplers' names, with the baseline first."""
    return sorted(set(points.sampler.tolist()), key=lambda name: (name != _BASELINE, name))


def _columns(points: Points, model: int) -> dict[str, np.ndarray]:
    samplers = {name: points.sampler == name for name in samplers_in(points)}
    sizes = {f"M={size}": points.size == size for size in np.unique(points.size)[1:]}
    others = dict(list(samplers.items())[1:])
    columns = {"constant": np.ones(len(points.x)), **others, "log x": np.log(points.x)}
    if model == 3:
        columns |= _polynomials("x", points.x) | _polynomials("M", points.size)
        return columns | {f"{name}:M": is_it * points.size for name, is_it in samplers.items()}
    pairs = {f"{a}:{b}": others[a] & sizes[b] for a in others for b in sizes} if model == 2 else {}
    return columns | sizes | pairs


def _polynomials(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    """Returns orthonormal polynomials like R's poly(), up to the degree that the distinct values allow."""
    degree = min(_DEGREE, len(np.unique(values)) - 1)
    centred = (values - values.mean()) / (np.ptp(values) or 1)
    basis, triangle = np.linalg.qr(np.vander(centred, degree + 1, increasing=True))
    return {f"poly({name}, {d})": basis[:, d] * np.sign(triangle[d, d]) for d in range(1, degree + 1)}


def _without_aliases(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Drops each column that those before it determine, as R does. The thesis leaves their cells blank."""
    kept, basis = {}, np.zeros((len(columns["constant"]), 0))
    for name, column in columns.items():
        rest = column = column.astype(float)
        for _ in range(2):  # The second pass removes what rounding left of the first.
            rest = rest - basis @ (basis.T @ rest)
        if (length := np.linalg.norm(rest)) > _TOLERANCE * np.linalg.norm(column):
            kept[name], basis = column, np.column_stack([basis, rest / length])
    return kept


def _clustered_errors(
    design: np.ndarray, residuals: np.ndarray, runs: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns clustered errors and degrees of freedom by Bell and McCaffrey (2002), known as CR2.

    The usual clustered errors, which statsmodels has, reject far too often with three runs to a cell.
    """
    basis, triangle = np.linalg.qr(design)
    weights = basis @ np.linalg.solve(triangle.T, contrasts.T)  # Each estimate is weightsᵀ·y.
    variance, unseen = np.zeros(len(contrasts)), np.zeros(len(contrasts))
    own_terms, shared_terms = [], []
    for run in np.unique(runs):
        rows = runs == run
        directions, singular_values, _ = np.linalg.svd(basis[rows], full_matrices=False)
        room, along = 1 - singular_values**2, directions.T @ weights[rows]
        is_free = room > _TOLERANCE
        unseen += (along[~is_free] ** 2).sum(axis=0)
        # (I − H)^(−1/2) for this run's block of the hat matrix H.
        stretch = np.where(is_free, np.maximum(room, _TOLERANCE) ** -0.5, 0) - 1
        adjusted = weights[rows] + directions @ (stretch[:, None] * along)
        variance += (residuals[rows] @ adjusted) ** 2
        own_terms.append((adjusted**2).sum(axis=0))
        shared_terms.append(basis[rows].T @ adjusted)
    freedom = _satterthwaite(own_terms, shared_terms)
    return np.where(unseen > _TOLERANCE * (weights**2).sum(axis=0), np.nan, np.sqrt(variance)), freedom


def _satterthwaite(own_terms: Sequence[np.ndarray], shared_terms: Sequence[np.ndarray]) -> np.ndarray:
    freedom = []
    for own, shared in zip(np.transpose(own_terms), np.transpose(shared_terms, (2, 0, 1)), strict=True):
        gram = np.diag(own) - shared @ shared.T
        freedom.append(np.trace(gram) ** 2 / (gram**2).sum() if gram.any() else np.nan)
    return np.array(freedom)


def _t_test(value: np.ndarray, error: np.ndarray, freedom: np.ndarray | float) -> Inference:
    with np.errstate(divide="ignore", invalid="ignore"):
        p = 2 * scipy.stats.t.sf(np.abs(value / error), freedom)
    return Inference(error, p, scipy.stats.t.ppf(0.975, freedom) * error)
