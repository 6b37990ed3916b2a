"""The figures that are taken from each turn, and how surely they differ between ways."""
from dataclasses import dataclass
from statistics import median

from bench.hardware.processes import answer_of
from bench.hardware.ways import PARTITIONED, PINNED, TUNED, UNPINNED
from support import BUILD

UNAVAILABLE = "unavailable"
CYCLICTEST_STEP_NS = 1000


def three_digits(value):
    rounded = float(f"{value:.3g}")
    decimals = max(2 - int(f"{rounded:e}".partition("e")[2]), 0)
    return f"{rounded:,.{decimals}f}"


def time_text(ns):
    if ns < 1000:
        return f"{ns:.0f} ns"
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if float(f"{ns:.3g}") >= size:
            return f"{three_digits(ns / size)} {unit}"


@dataclass
class Reading:
    """The value that a tool shows, and the range in which the truth lies."""
    shown: float
    low: float
    high: float
    is_bound: bool = False


@dataclass(frozen=True)
class Figure:
    name: str
    meter: str
    statistic: str

    def read(self, turn):
        """None if it is unavailable."""
        series = turn.results[self.meter]["series"][0]
        if self.statistic == "lost_share":
            return read_time_lost(series)
        value = series["latency_ns"][self.statistic]
        bounds = series["bounds"].get(self.statistic)
        if bounds and None not in bounds.values():
            return Reading(bounds["at_most"], bounds["at_least"], bounds["at_most"], True)
        if value is None:
            return None
        if self.meter == "cyclictest":
            return Reading(value, value, value + CYCLICTEST_STEP_NS)
        return Reading(value, value, value)

    def text(self, reading):
        if reading is None:
            return UNAVAILABLE
        if self.statistic == "lost_share":
            return f"{three_digits(100 * reading.shown / 1e9)}%" if reading.shown else "none"
        if reading.is_bound:
            return f"at most {time_text(reading.high)}"
        if not reading.shown:
            return f"under {time_text(max(reading.high, 1))}"
        return time_text(reading.shown)


def read_time_lost(series):
    """In nanoseconds for each second."""
    if series["lost_share"] is None:
        return None
    lost = series["lost_share"] * 1e9
    # A ratio cannot be formed with nothing, so no stall counts as up to the shortest one.
    shortest = series["threshold_ns"] / series["duration_ns"] * 1e9
    return Reading(lost, lost, max(lost, shortest))


OUR_P99 = Figure("Wake-up p99, quietcore", "wake", "p99")
THEIR_P99 = Figure("Wake-up p99, cyclictest", "cyclictest", "p99")
TIME_LOST = Figure("Busy loop, time lost", "spin", "lost_share")
FIGURES = [
    Figure("Wake-up median, quietcore", "wake", "p50"),
    Figure("Wake-up median, cyclictest", "cyclictest", "p50"),
    OUR_P99,
    THEIR_P99,
    Figure("Worst wake-up, quietcore", "wake", "max"),
    Figure("Worst wake-up, cyclictest", "cyclictest", "max"),
    TIME_LOST,
    Figure("Busy loop, longest stall", "spin", "max"),
]
# Each is (before, after).
STEPS = [(UNPINNED, PINNED), (PINNED, PARTITIONED), (PINNED, TUNED), (PARTITIONED, TUNED)]
COMPARISONS = len(FIGURES) * len(STEPS)


@dataclass
class Change:
    """After over before. An end that the turns cannot give is None."""
    estimate: float
    low: float
    high: float

    @property
    def direction(self):
        if self.low is not None and self.low > 1:
            return "higher"
        if self.high is not None and self.high < 1:
            return "lower"
        return None


def readings(rounds, way, figure):
    return [figure.read(turns[way]) for turns in rounds]


def typical(found):
    """The median over the turns. Leaving some out could flatter a way, so all must have one."""
    if None in found:
        return None
    return Reading(median(reading.shown for reading in found),
                   median(reading.low for reading in found),
                   median(reading.high for reading in found),
                   any(reading.is_bound for reading in found))


def paired(ratios):
    return answer_of(BUILD / "bench/paired", COMPARISONS, *ratios)


def fewest_turns():
    return paired([])["fewest_pairs"]


def ratio(over, under):
    return max(over, 1) / max(under, 1)


def change(rounds, step, figure):
    """None if it is unavailable. The interval reaches to the outer edges of the readings."""
    before, after = (readings(rounds, way, figure) for way in step)
    if None in before + after:
        return None
    pairs = list(zip(before, after))
    middle = paired(ratio(new.low + new.high, old.low + old.high) for old, new in pairs)
    least = paired(ratio(new.low, old.high) for old, new in pairs)
    most = paired(ratio(new.high, old.low) for old, new in pairs)
    return Change(middle["estimate"], least["low"], most["high"])
