"""One member's turn at training."""

import dataclasses
import threading
from pathlib import Path
from typing import NamedTuple

from impala_tf.agent import IMPALA
from impala_tf.learner import ImpalaLearner
from impala_tf.pbt.population import Member, member_folder
from impala_tf.settings import ImpalaSettings
from rl_core.errors import DivergedError, InputError
from rl_core.run.checkpoints import Checkpoints
from rl_core.run.console import Console
from rl_core.run.folder import claim, has_trained, write_record
from rl_core.run.loop import learn
from rl_core.run.native_output import divert_native_stderr
from rl_core.run.preparation import prepare
from rl_core.run.progress import Progress
from rl_core.run.state import Run
from rl_core.run.warm_up import warm_up
from rl_core.seeds import Stream, derive_seed
from rl_core.settings.fields import override


class Turn(NamedTuple):
    folder: Path
    """The population's."""
    number: int
    member: Member
    until_frames: int


class TurnResult(NamedTuple):
    progress: Progress
    checkpoint: Path
    has_diverged: bool
    could_not_inherit: bool = False


class Seat:
    """A learner that is compiled once, and that members take turns in. Each has an ordinary run folder."""

    def __init__(self, settings: ImpalaSettings, stop: threading.Event) -> None:
        self._settings, network = prepare(IMPALA, settings)
        self._stop = stop
        self.learner = ImpalaLearner(network, self._settings)

    def take(self, turn: Turn) -> TurnResult | None:
        """Goes on from the member's newest checkpoint, so a turn can be taken again after a kill.

        Returns None if it is told to stop before the member has one.
        """
        folder, member = member_folder(turn.folder, turn.number), turn.member
        settings = override(
            self._settings,
            run_dir=str(folder),
            seed=derive_seed(self._settings.run.seed, Stream.MEMBER, turn.number),
            total_frames=turn.until_frames,
            **member.hyperparameters,
        )
        with claim(folder):
            write_record(folder, IMPALA.name, settings)
            with divert_native_stderr(folder / "libraries.log"):
                run = self._new_run(turn, settings, self.learner)
                if not (has_trained(folder) or self._save_first_weights(turn, settings)):
                    return None
                run = dataclasses.replace(run, progress=run.checkpoints.resume())
                could_not_inherit = False
                # Once it has saved an update of this turn, its own checkpoint holds what it inherited.
                if run.progress.updates <= member.updates:
                    could_not_inherit = bool(member.inherits) and not _inherit(run, turn)
                    # It gets one even if it is ahead already, as after a resume with shorter turns.
                    frames = max(turn.until_frames, run.progress.frames + 1)
                    run = dataclasses.replace(run, settings=override(settings, total_frames=frames))
                self.learner.adapt(**member.hyperparameters)
                has_diverged = _learn_or_diverge(run)
        return TurnResult(run.progress, run.checkpoints.newest_first()[0], has_diverged, could_not_inherit)

    def _save_first_weights(self, turn: Turn, settings: ImpalaSettings) -> bool:
        run = self._new_run(turn, settings, ImpalaLearner(prepare(IMPALA, settings)[1], settings))
        if is_warm := warm_up(run):
            run.checkpoints.save(run.progress)
        return is_warm

    def _new_run(self, turn: Turn, settings: ImpalaSettings, learner: ImpalaLearner) -> Run:
        folder, console = member_folder(turn.folder, turn.number), Console(prefix=f"Member {turn.number}: ")
        checkpoints = Checkpoints(folder, console.say, network=learner.network, learner=learner)
        return Run(
            IMPALA, settings, folder, learner.network, learner, checkpoints, Progress(), console, self._stop
        )


_seat: tuple[ImpalaSettings, Seat] | None = None


def take_turn(settings: ImpalaSettings, turn: Turn, stop: threading.Event) -> TurnResult | None:
    """A worker's job, which keeps its seat for the next. Returns None if it is told to stop."""
    global _seat
    if stop.is_set():
        return None
    if _seat is None or _seat[0] != settings:
        _seat = settings, Seat(settings, stop)
    result = _seat[1].take(turn)
    return None if stop.is_set() else result


def _inherit(run: Run, turn: Turn) -> bool:
    """Whether the copy could be read. If not, the member keeps its own weights."""
    try:
        run.checkpoints.restore([turn.folder / str(turn.member.inherits)])
    except InputError:
        run.console.say("It goes on from its own weights.")
        run.checkpoints.resume()
        return False
    return True


def _learn_or_diverge(run: Run) -> bool:
    """Whether it diverged. Bad hyperparameters are what PBT weeds out, so they do not end the population."""
    try:
        if run.progress.frames < run.settings.run.total_frames:
            learn(run)
    except DivergedError as error:
        run.console.say(str(error))
        return True
    return False
