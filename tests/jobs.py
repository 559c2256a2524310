"""Jobs for worker processes, which must be able to import them quickly."""

import os


def identify(stop):
    return os.getpid()


def die(stop):
    os._exit(3)


def wait_for_stop(marker, stop):
    marker.touch()
    return "saved" if stop.wait(120) else "never told"
