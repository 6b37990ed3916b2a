"""explain's freezes and stacks on each kernel, with the stock servers of --debian 13."""
import freezing


class Freezes(freezing.Freezes):
    def setUp(self):
        super().setUp()
        self.call("busybox", "ip", "link", "set", "lo", "up")
