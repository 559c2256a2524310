"""One member's turn at training."""

import threading
from pathlib import Path
from typing import NamedTuple

from impala_tf.agent import IMPALA
from impala_tf.learner import ImpalaLearner
from impala_tf.settings import ImpalaSettings
from rl_core.errors import DivergedError, InputError
from rl_core.settings.fields import override
from rl_core.storage.checkpoints import Progress
from rl_core.storage.folder import NATIVE_LOG, has_trained
from rl_core.storage.population import Member, member_folder
from rl_core.system.console import Console
from rl_core.system.seeds import Stream, derive_seed
from rl_core.system.streams import divert_native_stderr
from rl_core.training.lifecycle import open_run
from rl_core.training.loop import learn
from rl_core.training.run import Run
from rl_core.training.setup import set_up
from rl_core.training.warm_up import warm_up


class Turn(NamedTuple):
    """Describes one member's training in one round."""

    folder: Path
    """The population's folder."""
    number: int
    member: Member
    until_frames: int


class TurnResult(NamedTuple):
    """Records a member's progress and newest checkpoint after a turn."""

    progress: Progress
    checkpoint: Path
    has_diverged: bool
    could_not_inherit: bool = False


class Worker:
    """Trains one member after another in a learner that is compiled once. Each has an ordinary run folder."""

    def __init__(self, settings: ImpalaSettings, stop: threading.Event) -> None:
        self._setup, self._stop = set_up(IMPALA, settings), stop
        assert isinstance(self._setup.learner, ImpalaLearner)
        self.learner = self._setup.learner

    def take(self, turn: Turn) -> TurnResult | None:
        """Trains on from the member's newest checkpoint, so a turn can be taken again after a kill.

        Returns None if it is told to stop before the member has one.
        """
        folder, member = member_folder(turn.folder, turn.number), turn.member
        console = Console(prefix=f"Member {turn.number}: ")
        settings = override(
            self._setup.settings,
            seed=derive_seed(self._setup.settings.run.seed, Stream.MEMBER, turn.number),
            total_frames=turn.until_frames,
            **member.hyperparameters,
        )
        if not has_trained(folder):
            fresh = self._setup.rebuilt(settings)
            with (
                open_run(fresh, folder, self._stop, console) as run,
                divert_native_stderr(folder / NATIVE_LOG),
            ):
                if not warm_up(run):
                    return None
        with open_run(self._setup._replace(settings=settings), folder, self._stop, console) as run:
            # Once it has saved an update of this turn, its own checkpoint holds what it inherited.
            is_starting = run.progress.updates <= member.updates
            could_not_inherit = is_starting and bool(member.inherits) and not _inherit(run, turn)
            self.learner.adapt(**member.hyperparameters)
            has_diverged = False
            try:
                # It gets one update even if it is ahead already, as after a resume with shorter turns.
                if is_starting or not run.is_finished:
                    learn(run, at_least_once=is_starting)
            except DivergedError as error:  # PBT is there to weed out bad hyperparameters.
                console.say(str(error))
                has_diverged = True
        return TurnResult(run.progress, run.checkpoints.newest_first()[0], has_diverged, could_not_inherit)


_worker: tuple[ImpalaSettings, Worker] | None = None


def take_turn(settings: ImpalaSettings, turn: Turn, stop: threading.Event) -> TurnResult | None:
    """Runs a turn in this process's `Worker`, which is reused. Returns None if it is stopped."""
    global _worker
    if stop.is_set():
        return None
    if _worker is None or _worker[0] != settings:
        _worker = settings, Worker(settings, stop)
    result = _worker[1].take(turn)
    return None if stop.is_set() else result


def _inherit(run: Run, turn: Turn) -> bool:
    """Loads the donor's checkpoint, and returns whether it could. If not, the member keeps its own."""
    try:
        run.checkpoints.restore([turn.folder / str(turn.member.inherits)])
    except InputError:
        run.console.say("It goes on from its own weights.")
        run.checkpoints.resume()
        return False
    return True
