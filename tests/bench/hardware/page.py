"""What the page says, from the answer down to each turn's figures."""
from statistics import median

from bench.hardware import answer, figures, load, plots
from bench.hardware.checks import cpu_list
from bench.hardware.figures import FIGURES, STEPS, UNAVAILABLE
from bench.hardware.markup import Folded, Heading, Paragraph, Plot, Table
from bench.hardware.meters import HISTOGRAM_US, INTERVAL_US, PRIORITY
from bench.hardware.turns import SETTLE_S
from bench.hardware.ways import PINNED, WAYS

TITLE = "What isolating a CPU with quietcore gained on this machine"


def description(record, way):
    """A result of ours, which describes the machine as that way had it."""
    return record.rounds[0][way].results["wake"]


def warnings(job, record):
    machine = description(record, PINNED)["machine"]
    done = len(record.rounds)
    fewest = figures.fewest_turns()
    if machine["hypervisor"]:
        yield (f"This is a virtual or emulated machine ({machine['hypervisor']}). Its host can "
               "stall any CPU unseen, so do not quote these figures as those of real hardware.")
    if record.cut_short:
        yield f"The run ended early, after {done} of {job.turns} turns: {record.cut_short}"
    if done < fewest:
        yield f"An interval needs {fewest} turns and this run has {done}, so it claims no change."
    if job.cpu in machine["isolcpus"]:
        yield (f"CPU {job.cpu} was set aside at boot with isolcpus=, so the load kept off it in "
               "every way, and pinning alone had most of a partition's gain.")


def spread(found, figure):
    middle = figures.typical(found)
    if middle is None:
        return UNAVAILABLE
    ordered = sorted(found, key=lambda reading: reading.shown)
    return figure.text(middle), f"{figure.text(ordered[0])} to {figure.text(ordered[-1])}"


def busy_cpus(rounds, way):
    values = [turns[way].busy_cpus for turns in rounds]
    return f"{median(values):.2f}", f"{min(values):.2f} to {max(values):.2f}"


def figures_section(rounds):
    rows = [["Figure", *(way.name for way in WAYS)]]
    for figure in FIGURES:
        cells = [spread(figures.readings(rounds, way, figure), figure) for way in WAYS]
        rows.append([figure.name, *cells])
    rows.append(["CPUs that the load kept busy", *(busy_cpus(rounds, way) for way in WAYS)])
    return [Heading("Figures"),
            Paragraph("Each is the median over the turns, followed by the lowest and the highest "
                      "turn. Lower times are better."),
            Table(rows),
            Plot("Wake-ups by quietcore, all turns together", plots.percentiles(rounds, "wake")),
            Plot("Wake-ups by cyclictest, all turns together. One that was over "
                 f"{HISTOGRAM_US // 1000} ms late is drawn at its turn's worst.",
                 plots.percentiles(rounds, "cyclictest"))]


def changes_section(changes):
    rows = [["Figure", *(f"{after.name} against {before.name}" for before, after in STEPS)]]
    for figure in FIGURES:
        rows.append([figure.name, *(answer.claim(changes[step, figure]) for step in STEPS)])
    return [Heading("Changes"),
            Paragraph("Each turn of a way is paired with the same turn of the other. The factor is "
                      "the Hodges-Lehmann estimate over those pairs, so it need not be the ratio "
                      "of the medians, and its interval is that of Wilcoxon's signed-rank test. "
                      f"All {figures.COMPARISONS} intervals together hold at least 95 times in "
                      "100. They cover the noise within this run, on this machine, under this "
                      "load."),
            Table(rows)]


def machine_section(job, record):
    result = description(record, PINNED)
    machine = result["machine"]
    facts = {
        "Processor": machine["cpu_model"],
        "CPUs, cores": f"{machine['cpu_count']}, {len(machine['cores'])}",
        "Hypervisor": machine["hypervisor"] or "none was found",
        "Kernel": f"Linux {machine['kernel']}, {machine['architecture']}",
        "Clock source": machine["clocksource"],
        "Governor before tuning": machine["governor"],
        "isolcpus=": cpu_list(machine["isolcpus"]) or "none",
        "nohz_full=": cpu_list(machine["nohz_full"]) or "none",
        "Measured CPU": str(job.cpu),
        "The partition's CPUs": cpu_list(job.core),
        "Tools": f"quietcore {result['version']}, {job.cyclictest}",
        "Date": result["created"],
    }
    rows = [[name, value or UNAVAILABLE] for name, value in facts.items()]
    return [Heading("The machine"), Table([["Item", "Value"], *rows])]


def tunes_in_force(record, way):
    # An unpinned thread has no CPU to describe, and the machine is the same as when pinned.
    machine = description(record, way if way.pins else PINNED)["machine"]
    return ", ".join(machine["tunes"]) or "none"


def method_section(job, record):
    ways = [[way.name, way.meaning, tunes_in_force(record, way)] for way in WAYS]
    texts = [
        f"Each way had {len(record.rounds)} turn(s), and the four were shuffled anew each time. "
        f"A turn puts its way in force, waits {SETTLE_S} s, and runs three meters for "
        f"{job.seconds} s each, one after another in shuffled order.",
        f"One load ran throughout. It had {load.describe(len(job.everywhere))}.",
        f"quietcore measure wake and cyclictest each had one thread, a period of {INTERVAL_US} us, "
        f"SCHED_FIFO {PRIORITY}, locked memory, and no hold on /dev/cpu_dma_latency. Both skip "
        "the periods that they sleep through. cyclictest rounds down to whole microseconds, which "
        "its intervals allow for. The busy loop is quietcore measure spin, at normal priority.",
        "quietcore measure always pins, so the unpinned figures are from its own loops on a thread "
        "that is left free. cyclictest's thread was given every CPU before its first sample.",
        "In every turn, the CPUs of each measuring thread and of the load were read from the "
        "kernel, and quietcore status was checked before and after. A turn whose way was not in "
        f"force was discarded and taken again. That happened {len(record.repeats)} time(s).",
        *record.repeats,
    ]
    return [Heading("Method"), Table([["Way", "Meaning", "Tunes in force"], *ways]),
            *map(Paragraph, texts)]


def turns_section(rounds):
    rows = [["Turn", "Way", *(figure.name for figure in FIGURES)]]
    for number, turns in enumerate(rounds, 1):
        for way, turn in turns.items():
            cells = [figure.text(figure.read(turn)) for figure in FIGURES]
            rows.append([str(number), way.name, *cells])
    return [Folded("Every turn, in the order taken", Table(rows))]


def compose(job, record):
    """The page's opening paragraphs, and the blocks that follow them."""
    rounds = record.rounds
    changes = {(step, figure): figures.change(rounds, step, figure)
               for step in STEPS for figure in FIGURES}
    opening = [Paragraph(text, "warning") for text in warnings(job, record)]
    opening += [Paragraph(text, "answer") for text in answer.paragraphs(rounds, changes)]
    return opening, [*figures_section(rounds), *changes_section(changes),
                     *machine_section(job, record), *method_section(job, record),
                     *turns_section(rounds)]
