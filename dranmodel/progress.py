"""Progress bars that suit both a terminal and a log file."""

import sys
import threading

from tqdm import tqdm

tqdm.set_lock(threading.RLock())  # Its own lock starts a helper process, which a local Ray's end would kill.


def progress_bar(title: str, total: int | None, unit: str, done: int = 0) -> tqdm:
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 15
    return tqdm(desc=title, total=total, unit=unit, initial=done, smoothing=0.1, mininterval=seconds_between_updates)
