"""How far a run has come."""

import statistics
from dataclasses import dataclass, field


@dataclass
class Progress:
    """Saved with each checkpoint."""

    frames: int = 0
    updates: int = 0
    episodes: int = 0
    seconds: float = 0.0
    recent_returns: list[float] = field(default_factory=list)
    best_return: float | None = None
    """The highest of `Meter.score`, at the times it was logged."""
    task_frames: dict[str, int] = field(default_factory=dict)
    task_returns: dict[str, list[float]] = field(default_factory=dict)
    """The recent ones of each task, if there are several."""
    rooms: list[int] = field(default_factory=list)
    """Every room visited so far."""
    recent_room_counts: list[int] = field(default_factory=list)
    log_sizes: dict[str, int] = field(default_factory=dict)
    """Bytes in each log. Lines past these tell of work that the checkpoint does not hold."""

    @property
    def recent_return(self) -> float | None:
        return statistics.fmean(self.recent_returns) if self.recent_returns else None
