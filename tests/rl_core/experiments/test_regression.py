import itertools

import numpy as np
import pytest
import scipy.linalg
import scipy.stats

from rl_core.experiments.report.intervals import estimate, interquartile_mean, pooled_interquartile_mean
from rl_core.experiments.report.regression import Fit, Points

CELLS = list(itertools.product(["uniform", "per", "exponential"], [1, 4, 16]))


def synthetic(truth, seed, cells=CELLS, seeds=3, length=20, spread=0.5):
    """Each run has a level of its own, and wanders about it."""
    generator, x = np.random.default_rng(seed), np.arange(1.0, length + 1) * 1000
    columns = []
    for run, (sampler, size) in enumerate(cells * seeds):
        noise = spread * (generator.normal() + 0.2 * generator.normal(size=length).cumsum())
        constants = [np.full(length, value) for value in (run, sampler, size)]
        columns.append((*constants, x, truth(sampler, size, x) + noise))
    return Points(*map(np.concatenate, zip(*columns, strict=True)))


def coefficients(fit):
    return dict(zip(fit.terms, fit.coefficients().value, strict=True))


def test_models_1_and_2_recover_known_coefficients():
    def additive(sampler, size, x):
        return -7 + 2.3 * np.log(x) - 0.5 * (sampler == "per") + 0.8 * (size == 16)

    def interacting(sampler, size, x):
        return additive(sampler, size, x) + 1.5 * ((sampler, size) == ("exponential", 4))

    known = {"constant": -7, "log x": 2.3, "per": -0.5, "M=16": 0.8}
    for model, truth, more, count in [(1, additive, {}, 6), (2, interacting, {"exponential:M=4": 1.5}, 10)]:
        found = coefficients(Fit(synthetic(truth, 0, spread=0.01), model))
        assert len(found) == count
        assert found == pytest.approx(dict.fromkeys(found, 0) | known | more, abs=0.05)


def test_model_3_recovers_a_cubic_and_each_samplers_slope():
    def truth(sampler, size, x):
        return 1.2 * np.log(x) + (x / 10_000) ** 3 + 0.01 * size**2 + (sampler == "per") * (0.3 * size - 2)

    points = synthetic(truth, 0, spread=0)
    fit = Fit(points, 3)
    found = coefficients(fit)
    np.testing.assert_allclose(fit.result.fittedvalues, points.y, atol=1e-8)
    assert "poly(M, 2)" in found and not {"poly(M, 3)", "per:M"} & found.keys()
    # The last sampler's slope is left out, so the others' are measured against it.
    assert [found[term] for term in ("log x", "per", "uniform:M")] == pytest.approx([1.2, -2, -0.3])


def test_the_thesis_table_1_leaves_the_degrees_of_freedom_of_its_table_2():
    sizes = {"uniform": (1, 2, 4, 6, 8), "exponential": (1, 2, 4, 6, 8), "proportional": (1, 2, 4, 6, 8)}
    sizes |= {"per": (4, 6, 8, 16, 64), "per_v2": (2, 4, 8, 16, 64)}
    points = synthetic(lambda *_: 0, 0, [(name, size) for name in sizes for size in sizes[name]])
    assert [Fit(points, model).result.df_model for model in (1, 2, 3)] == [11, 25, 15]


def test_both_errors_match_their_formulas_written_out():
    points = synthetic(lambda *_: 0, 1, length=6)
    points = Points(*(column[:-8] for column in points))  # Runs and cells of unequal size.
    fit = Fit(points, 2)
    x, residuals, effects = fit.design, fit.result.resid, fit.coefficients()
    bread = np.linalg.inv(x.T @ x)
    remainder = np.eye(len(x)) - x @ bread @ x.T
    np.testing.assert_allclose(effects.independent.error, fit.result.bse)
    np.testing.assert_allclose(effects.independent.p, fit.result.pvalues)
    runs = [points.run == run for run in np.unique(points.run)]
    adjusted = [scipy.linalg.inv(scipy.linalg.sqrtm(remainder[r][:, r])).real @ x[r] @ bread for r in runs]
    for term in range(len(fit.terms)):
        error = np.sqrt(sum((residuals[r] @ a[:, term]) ** 2 for r, a in zip(runs, adjusted, strict=True)))
        g = np.column_stack([remainder[:, r] @ a[:, term] for r, a in zip(runs, adjusted, strict=True)])
        eigenvalues = np.linalg.eigvalsh(g.T @ g)
        p = 2 * scipy.stats.t.sf(
            abs(effects.value[term]) / error, eigenvalues.sum() ** 2 / (eigenvalues**2).sum()
        )
        assert (effects.clustered.error[term], effects.clustered.p[term]) == pytest.approx((error, p))


@pytest.mark.slow
@pytest.mark.parametrize("model", [1, 2, 3])
def test_with_no_true_effect_only_the_clustered_test_rejects_about_one_time_in_twenty(model):
    plain, clustered = [], []
    for seed in range(300):
        fit = Fit(synthetic(lambda sampler, size, x: np.log(x), seed), model)
        effects = fit.coefficients()
        of_samplers = [term.startswith(("per", "exponential")) for term in fit.terms]
        plain.append(effects.independent.p[of_samplers] < 0.05)
        clustered.append(effects.clustered.p[of_samplers] < 0.05)
    assert 0.03 < np.mean(clustered) < 0.07 and np.mean(plain) > 0.4


def test_one_seed_to_a_cell_gives_no_clustered_error():
    fit = Fit(synthetic(lambda *_: 0, 0, seeds=1), 2)
    errors = dict(zip(fit.terms, fit.coefficients().clustered.error, strict=True))
    assert [term for term, error in errors.items() if np.isfinite(error)] == ["log x"]


def test_seeds_that_do_not_differ_get_no_error_by_run():
    run, x = np.repeat(np.arange(4), 10), np.tile(np.arange(1.0, 11), 4)
    sampler = np.where(run < 2, "uniform", "per")
    fit = Fit(Points(run, sampler, np.ones(40, int), x, x + 2 * (run >= 2)), 1)
    effects, place = fit.coefficients(), fit.terms.index("per")
    assert effects.value[place] == pytest.approx(2) and effects.independent.error[place] > 0
    assert np.isnan(effects.clustered.p[place])


def test_the_interquartile_mean_and_its_interval():
    scores = np.array([100.0, 3, 1, 4, 5, 9, 2, -50])
    assert interquartile_mean(scores) == (2 + 3 + 4 + 5) / 4 == scipy.stats.trim_mean(scores, 0.25)
    assert estimate([[7.0]], pooled_interquartile_mean, has_spread=False) == (7, None, None)
    samples = np.random.default_rng(0).normal(size=(200, 30))
    intervals = [estimate([sample], pooled_interquartile_mean, has_spread=True) for sample in samples]
    assert 0.9 < np.mean([low < 0 < high for _, low, high in intervals]) < 0.99
