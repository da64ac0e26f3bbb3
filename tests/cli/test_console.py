"""Tests of the progress bar."""

import time

import numpy as np

from hetreg.cli import console
from hetreg.utils.parallel import map_in_threads


def test_progress_of_outermost_loop(capsys, monkeypatch):
    monkeypatch.setattr(console, "DISPLAY_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(console, "LOG_INTERVAL_SECONDS", 0.01)

    def wait_for_percentage(index):
        map_in_threads(abs, range(3), None)  # an inner loop must not move the bar
        for _ in range(1000):
            if f"Fitting: {25 * index:3}%" in capsys.readouterr().err:
                return True
            time.sleep(0.01)
        return False

    with console.show_progress() as progress:
        progress.start_stage("Fitting", 1)
        assert all(map_in_threads(wait_for_percentage, range(4), None))


def test_progress_increases_across_loops_and_stages():
    fractions = []
    with console.show_progress() as progress:
        for stage, end in [("Fitting", 0.6), ("Saving", 1)]:
            progress.start_stage(stage, end, loop_weight=0.3)
            for task_count in (5, 2, 9):
                map_in_threads(lambda _: fractions.append(progress.fraction), range(task_count), 1)
            assert progress.fraction < end
    assert (np.diff(fractions) > 0).all()
