"""For a forked command: die as a shard is swapped in."""

import os
import signal

from utils.training.trainer import Trainer


def kill_at_swap(step):
    swap = Trainer._swap

    def dying(trainer, feed):
        swap(trainer, feed)
        if trainer.step == step:
            os.kill(os.getpid(), signal.SIGKILL)

    Trainer._swap = dying
