"""Restores a run's buffers when it resumes, and saves them when it stops."""

from rl_core.algorithm import Buffer
from rl_core.storage.buffers import BufferFile
from rl_core.training.run import Run
from rl_core.transport.base import Transport


class SavedBuffers:
    """Looks after replay and the learner's own buffers, from the start of training to its end."""

    def __init__(self, run: Run, transport: Transport) -> None:
        self._run, self._first_updates = run, run.progress.updates
        self._buffers: dict[str, Buffer] = {"replay": transport.replay} if transport.replay else {}
        self._buffers |= run.learner.buffers()

    def restore(self) -> None:
        run = self._run
        for name, buffer in self._buffers.items() if self._first_updates else ():
            if reason := BufferFile(run.folder, name).read_into(buffer, self._first_updates):
                run.console.say(f"The {name} starts empty and refills, since {reason}.")
            else:
                run.console.say(f"The {name} is restored.")

    def save(self) -> None:
        """Writes each buffer, after the last checkpoint. The actors must have stopped."""
        run, updates = self._run, self._run.progress.updates
        for name, buffer in self._buffers.items() if updates > self._first_updates else ():
            file = BufferFile(run.folder, name)
            if not run.settings.steering.save_buffers:
                file.remove_unless_at(updates)
                continue
            try:
                file.write(buffer, updates)
            except OSError as error:  # The checkpoint and the export matter more.
                run.console.say(f"Warning: the {name} could not be saved, so a resume refills it: {error}")
