"""Imported first by the process that workers are forked from.

If a signal to the whole process group ended that process, its workers would look dead while they save. So
the signals are held back there, and each worker lets them through once it can handle them.
"""

import signal

from rl_core.cluster.process_pool import HELD_BACK

signal.pthread_sigmask(signal.SIG_BLOCK, HELD_BACK)
