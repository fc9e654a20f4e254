"""The machine may be noisy, so rivals take turns and each keeps its best time."""

import time
import warnings

import hastings as hs

warnings.simplefilter("ignore", hs.ConvergenceWarning)


def best_seconds(*rivals, rounds=5, clock=time.process_time):
    best = [float("inf")] * len(rivals)
    for _ in range(rounds):
        for k, rival in enumerate(rivals):
            start = clock()
            rival()
            best[k] = min(best[k], clock() - start)
    return best
