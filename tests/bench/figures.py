"""How the benchmarks run things and print what they find."""
import subprocess

missed = []


def output(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, **options).stdout


def show(what, value, at_most=None, at_least=None):
    targets = [f"{sign} {bound}" for sign, bound in ((">=", at_least), ("<=", at_most))
               if bound is not None]
    met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
    verdict = f"target {', '.join(targets)}: {'met' if met else 'MISSED'}" if targets else ""
    print(f"{what:58}{value:10.3f}  {verdict}".rstrip(), flush=True)
    if not met:
        missed.append(what)
