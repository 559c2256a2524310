"""Runs the examples for Optuna and MLflow, which `make setup` installs on the newer stack."""

import pytest

from rl_core.system.imports import is_installed
from tests.test_examples import LIVE, numbers_printed_last


@pytest.mark.skipif(not is_installed("optuna"), reason="It needs Optuna.")
def test_optuna_prunes_a_run_with_a_low_rate(tmp_path):
    pruned, best, rate = numbers_printed_last(
        tmp_path, LIVE / "optuna_search.py", "--trials=2", "--frames=45000"
    )
    assert (pruned, rate) == (1, 3e-3) and best > 40  # Random play scores about 22.


@pytest.mark.skipif(not is_installed("mlflow"), reason="It needs MLflow.")
def test_mlflow_holds_the_evaluations_and_the_export(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    assert numbers_printed_last(tmp_path, LIVE / "mlflow_logging.py") == [3, 1]
    assert (tmp_path / "mlflow.db").exists()
