import numpy as np

import spectral_jax as sj
from experiments.benchmarks import accelerator


def test_the_cpus_own_process_gives_the_results_to_compare_with():
    jobs = "spans.marginals|ccl"
    here = accelerator.measure(accelerator.QUICK, jobs, "wide")
    there = accelerator.measure_on_cpu(accelerator.QUICK, jobs)
    assert list(here) == list(there) == ["spans.marginals", "fit ccl", "parse ccl"]
    for name, result in here.items():
        assert accelerator.difference(result.value, there[name].value) < 1e-5


def test_results_that_differ_show_it():
    left, right = sj.loads("((a b) c) (a (b c))", "unlabelled")
    assert 0 < accelerator.difference([left], [right]) <= 0.5
    same = np.array([-np.inf, 1.0])
    assert accelerator.difference({"a": same}, {"a": same + 0.25}) == 0.25
    assert np.isnan(accelerator.difference(same, same * np.nan))
