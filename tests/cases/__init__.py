"""Small simulated files, each of which shows one way in which real data go wrong."""

from pathlib import Path


def path(name):
    return Path(__file__).parent / name
