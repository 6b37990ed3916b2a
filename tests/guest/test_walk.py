"""A short random walk. walk.py runs a long one."""
from guest.machine import MachineCase
from guest.test_twins import needs_homes
from guest.walk import Walk


@needs_homes
class ShortWalk(MachineCase):
    def test_services_answer_and_status_tells_the_truth_at_every_step(self):
        if failure := Walk(seed=1).run(steps=150):
            self.fail("\n" + failure)
