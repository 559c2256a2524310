"""Logs a run's settings, metrics, evaluations and export to an MLflow store in the working directory.

pip install mlflow
python -m launchers.acer --flagfile=cartpole.flags --callbacks=examples.mlflow_logging:MlflowLogging
"""

import os

import impala_tf
import rl_core
from rl_core.settings.fields import flat_values

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

import mlflow


class MlflowLogging(rl_core.Callback):
    def on_start(self, run):
        mlflow.set_tracking_uri("sqlite:///mlflow.db")
        mlflow.start_run(run_name=run.folder.name)
        mlflow.log_params(flat_values(run.settings))

    def on_log(self, run, metrics):
        numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
        mlflow.log_metrics(numbers, step=run.frames)

    def on_evaluation(self, run, result):
        mlflow.log_metric("evaluation_return", result["mean_return"], step=run.frames)

    def on_end(self, run):
        if run.is_finished:
            mlflow.log_artifact(run.folder / "export")
        mlflow.end_run("FINISHED" if run.is_finished else "KILLED")


if __name__ == "__main__":
    impala_tf.train("CartPole-v1", total_frames=6000, evaluate_every=2000, callbacks=[MlflowLogging()])
    client, logged = mlflow.MlflowClient(), mlflow.last_active_run().info.run_id
    evaluations, files = client.get_metric_history(logged, "evaluation_return"), client.list_artifacts(logged)
    print(f"MLflow holds {len(evaluations)} evaluations and {len(files)} export.")
