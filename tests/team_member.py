"""`earbird` in float32, for torchrun. With END_AT, torchrun is told at that step to end, as by a queue."""

import os
import signal
import sys
import time

from earbird.cli import main
from earbird.training import trainer

step, end_at = trainer.Trainer.step, int(os.environ.get("END_AT", 10**9))


def step_or_end(self, batch, *, number, done):
    if number == end_at and self.team.leads:
        os.kill(os.getppid(), signal.SIGTERM)
    time.sleep(0.5 * (number >= end_at))
    step(self, batch, number=number, done=done)


trainer.Trainer.step, trainer.has_bfloat16 = step_or_end, lambda device: False
sys.exit(main())
