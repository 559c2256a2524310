"""Searches for IMPALA's learning rate with Optuna, which prunes poor trials through a callback.

pip install optuna
"""

import argparse

import optuna

import impala_tf
import rl_core


class Pruning(rl_core.Callback):
    """Reports each evaluation to a trial, and stops the run once Optuna gives up on it."""

    def __init__(self, trial):
        self.trial, self.scores, self.is_pruned = trial, [], False

    def on_evaluation(self, run, result):
        # The evaluation's number is the step, since the exact frames differ between trials.
        self.trial.report(result["mean_return"], step=len(self.scores))
        self.scores.append(result["mean_return"])
        if self.trial.should_prune():
            self.is_pruned = True
            run.stop()


def objective(trial):
    pruning = Pruning(trial)
    impala_tf.train(
        "CartPole-v1",
        preset="cartpole",
        learning_rate=trial.suggest_float("learning_rate", 1e-6, 1e-2, log=True),
        total_frames=arguments.frames,
        evaluate_every=arguments.frames // 3,
        callbacks=[pruning],
    )
    if pruning.is_pruned:
        raise optuna.TrialPruned
    return pruning.scores[-1]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--trials", type=int, default=12)
parser.add_argument("--frames", type=int, default=90_000)
arguments = parser.parse_args()

pruner = optuna.pruners.MedianPruner(n_startup_trials=1)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=1), pruner=pruner)
study.enqueue_trial({"learning_rate": 3e-3})  # A first guess, for the others to be judged against.
study.optimize(objective, n_trials=arguments.trials)
pruned = study.get_trials(states=[optuna.trial.TrialState.PRUNED])
print(f"Pruned {len(pruned)}. Best: {study.best_value:.0f} at {study.best_params['learning_rate']:.6f}")
