"""How far one model's conversions differ in speed. Each has its own seed, which changes its trials and its preview."""

from functools import partial

from benchmarks import publish, speed
from benchmarks.suite import Result, Suite
from edge_pad._opening import load_classifier

_CASE = "flowers_mobilenetv2_int8"  # it has the fewest held-out samples for its difficulty, so luck counts most


def _measure(suite: Suite) -> Result:
    contenders, truth = speed.contenders_for(suite, _CASE, threads=1)
    raws = contenders[speed.OURS][1]
    contenders["--seed 0"] = contenders.pop(speed.OURS)
    for seed in "12":
        contenders[f"--seed {seed}"] = (load_classifier(suite.bundle(_CASE, "--seed", seed)[0]).predict, raws)
    answers, times = speed.answers_of(contenders, truth), speed.times_of(contenders)
    return {title: times[title] | answers[title] for title in contenders if title != speed.WHOLE}


def run(suite: Suite) -> None:
    results = suite.kept("repeats", partial(_measure, suite))
    cells = [f"{result['speedup']:.2f}x, {result['changed']:.1%}" for result in results.values()]
    publish.table("repeats", ["Speed-up, changed", *(f"`{title}`" for title in results)], [[_CASE, *cells]])
