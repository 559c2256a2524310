"""The project's own callbacks, which decide when a run evaluates, stops, logs and saves."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rl_core.evaluation.scores import evaluate
from rl_core.system.console import format_score, short_count
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.timing import running_time
from rl_core.training.callbacks import Callback
from rl_core.training.metrics import MetricsTracker
from rl_core.training.run import Run


class Evaluator:
    """Evaluates a copy of the run's policy. Every evaluation has the same seed, so that scores compare."""

    def __init__(self, run: Run) -> None:
        self._policy = run.policy()

    def __call__(self, run: Run) -> dict[str, Any]:
        assert self._policy.network is not None
        self._policy.network.set_weights(run.network.get_weights())
        self._policy.description["frames"] = run.frames
        episodes, seed = run.settings.steering.evaluation_episodes, run.settings.run.seed
        return evaluate(
            self._policy, episodes=episodes, seed=derive_seed(seed, Stream.EVALUATION), stop=run.stopping
        )


class Evaluating(Callback):
    """Evaluates whenever the frames pass a multiple of `--evaluate_every`, and at the budget's end."""

    def __init__(self, evaluator: Evaluator, publish: Callable[[dict[str, Any]], None]) -> None:
        self._evaluator, self._publish = evaluator, publish

    def on_update(self, run: Run) -> None:
        every = run.settings.steering.evaluate_every
        if run.frames // every == run.progress.evaluated_frames // every and not run.is_finished:
            return
        run.hold_weights()
        try:
            result = self._evaluator(run)
        except InterruptedError:  # It is still due if the run trains on.
            return
        run.progress.evaluated_frames = run.frames
        score = format_score(result["mean_return"])
        run.console.say(f"Evaluation at {short_count(run.frames)} frames: mean return {score}")
        self._publish(result)


class StoppingAtReturn(Callback):
    """Ends the run at `--stop_at_return`, by its evaluations if it has any."""

    def __init__(self, tracker: MetricsTracker) -> None:
        self._tracker, self._has_reached = tracker, False

    def on_update(self, run: Run) -> None:
        if not self._has_reached:  # The run may have reached a lower goal before it was resumed.
            run.progress.reached_return = None
        if run.settings.steering.stop_at_return is not None and not run.settings.steering.evaluate_every:
            self._check(run, self._tracker.mean_return)

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        self._check(run, result["mean_return"])

    def on_log(self, run: Run, metrics: dict[str, Any]) -> None:
        if self._has_reached:
            metrics["reached_goal"] = True

    def _check(self, run: Run, score: float | None) -> None:
        goal = run.settings.steering.stop_at_return
        if goal is not None and score is not None and score >= goal:
            self._has_reached, run.progress.reached_return = True, score


class Logging(Callback):
    """Asks for a line of metrics every `--log_seconds`."""

    def __init__(self, tracker: MetricsTracker, log: Callable[[], None]) -> None:
        self._tracker, self._log = tracker, log

    def on_update(self, run: Run) -> None:
        if self._tracker.interval_seconds >= run.settings.run.log_seconds:
            self._log()


class Saving(Callback):
    """Asks for a checkpoint every `--checkpoint_seconds`, and at each new best score."""

    def __init__(self, run: Run, tracker: MetricsTracker, save: Callable[[bool], None]) -> None:
        self._tracker, self._save = tracker, save
        self._saved_at, self._saved_updates = running_time(), run.progress.updates
        self._evaluation: float | None = None

    def on_update(self, run: Run) -> None:
        is_due = running_time() - self._saved_at >= run.settings.run.checkpoint_seconds
        if (is_best := self._marks_best(run, is_due)) or is_due:
            self._save(is_best)

    def on_evaluation(self, run: Run, result: dict[str, Any]) -> None:
        self._evaluation = result["mean_return"]

    def on_checkpoint(self, run: Run, path: Path) -> None:
        self._saved_at, self._saved_updates = running_time(), run.progress.updates

    def save_the_rest(self, run: Run) -> None:
        if run.progress.updates > self._saved_updates:
            self._save(self._marks_best(run, is_saving=True))

    def _marks_best(self, run: Run, is_saving: bool) -> bool:
        """Returns whether the present weights have the best score so far, and if so records it."""
        progress = run.progress
        if run.settings.steering.evaluate_every:
            score, best, self._evaluation = self._evaluation, progress.best_evaluation, None
            if is_best := score is not None and (best is None or score >= best):
                progress.best_return, progress.best_evaluation = None, score
            return is_best
        if self._tracker.has_updates and not is_saving:  # Only a logged score counts.
            return False
        score, best = self._tracker.score, progress.best_return
        # A tie earns no save of its own, since scores can be flat for days.
        if is_best := score is not None and (best is None or score > best or (is_saving and score == best)):
            progress.best_return, progress.best_evaluation = score, None
        return is_best
