"""The process and the machine: CPUs, signals, files, timers and the console. Nothing here knows of RL."""
