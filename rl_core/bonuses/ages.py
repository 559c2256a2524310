"""The ages of frames, as metrics to log: the thesis's Figure 12."""

import itertools

import numpy as np


def age_metrics(name: str, ages: np.ndarray, oldest: int) -> dict[str, float]:
    """Returns the mean and maximum of `ages`, in rollouts, and their share in each bin.

    The bins are 0, 1, 2, 3, 4-5, 6-7, 8-11 and so on. The last, which `oldest` falls in, has no upper end.
    """
    starts = sorted({0} | {base << shift for base in (1, 3) for shift in range(oldest.bit_length())})
    starts = [start for start in starts if start <= oldest]
    labels = [
        str(start) if end == start + 1 else f"{start}-{end - 1}" for start, end in itertools.pairwise(starts)
    ]
    counts = np.add.reduceat(np.bincount(ages, minlength=oldest + 1), starts)
    shares = zip([*labels, f"{starts[-1]}+"], counts / len(ages), strict=True)
    return {f"{name}_mean": ages.mean(), f"{name}_max": ages.max()} | {
        f"{name}/{label}": share for label, share in shares
    }
