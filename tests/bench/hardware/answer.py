"""Says in sentences what the turns show. A change is claimed only with its interval."""
from bench.hardware import figures
from bench.hardware.figures import FIGURES, OUR_P99, THEIR_P99, TIME_LOST, three_digits
from bench.hardware.ways import PARTITIONED, PINNED, TUNED

HEADLINES = {OUR_P99: "The wake-up p99 by quietcore", THEIR_P99: "The wake-up p99 by cyclictest",
             TIME_LOST: "The time that a busy loop lost"}
OPENINGS = {PARTITIONED: "A partition against pinning alone.",
            TUNED: "A tuned partition against pinning alone."}


def claim(change):
    """The verdict on a change, and the interval that it rests on."""
    if change is None:
        return figures.UNAVAILABLE, "a turn lacks this figure"
    if change.low is None or change.high is None:
        return "cannot tell", "too few turns"
    if change.direction == "lower":
        return factor(1 / change.estimate, "lower"), between(1 / change.high, 1 / change.low)
    if change.direction == "higher":
        return factor(change.estimate, "higher"), between(change.low, change.high)
    return "cannot tell", f"ratio {three_digits(change.low)} to {three_digits(change.high)}"


def factor(value, direction):
    return f"{three_digits(value)}x {direction}"


def between(low, high):
    return f"95% interval {three_digits(low)}x to {three_digits(high)}x"


def headline(rounds, step, figure, change):
    before, after = (figure.text(figures.typical(figures.readings(rounds, way, figure)))
                     for way in step)
    verdict, interval = claim(change)
    return (f"{HEADLINES[figure]} was {before} {step[0].name} and {after} {step[1].name}: "
            f"{verdict} ({interval}).")


def paragraph(rounds, way, changes):
    step = (PINNED, way)
    sentences = [OPENINGS[way]]
    for figure in HEADLINES:
        sentences.append(headline(rounds, step, figure, changes[step, figure]))
    # Bad news is never left to the table.
    for figure in FIGURES:
        change = changes[step, figure]
        if figure not in HEADLINES and change and change.direction == "higher":
            verdict, interval = claim(change)
            sentences.append(f"One figure got worse. {figure.name}: {verdict} ({interval}).")
    return " ".join(sentences)


def paragraphs(rounds, changes):
    return [paragraph(rounds, way, changes) for way in OPENINGS]
