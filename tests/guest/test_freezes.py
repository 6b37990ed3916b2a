"""explain's freezes and stacks on each kernel, with the stock servers of --debian 13."""
import freezing


class Freezes(freezing.Freezes):
    pass
