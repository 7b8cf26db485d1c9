"""More devices or hosts must not change a model. Each needs a process of its own."""

import os
import pathlib
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import spectral_jax as sj
from spectral_jax import devices, neural
from spectral_jax.corpus import sample
from tests import dispatches

LAUNCH = pathlib.Path(__file__).parents[1] / "launch"
FITS = {
    "spectral": ["--dimension=8", "--max_gap=5"],
    "ccm": ["--iterations=3"],
}
ON_VIRTUAL_DEVICES = """
import sys
import jax
jax.config.update("jax_num_cpu_devices", 2)
from spectral_jax import batching, parallel
from spectral_jax.cli import main

used, imap = set(), parallel.imap
if "spectral" in sys.argv:  # It uses devices only on an accelerator.
    batching.on_accelerator = lambda: True
    # One at a time: batched LAPACK from two threads can exhaust XLA's pool on a CPU.
    imap = lambda f, items: map(jax.block_until_ready, map(f, items))
def spy(function, items):
    for result in imap(function, items):
        leaves = jax.tree.leaves(result)
        used.update(x.device for x in leaves if isinstance(x, jax.Array))
        yield result
parallel.imap = spy
assert main.run(sys.argv[1:]) == 0 and len(used) == 2, used
"""
SHARDED_FIT = """
import sys
import jax
jax.config.update("jax_num_cpu_devices", 2)
from spectral_jax.cli import main
from spectral_jax.training import sgd

rows, steps = set(), sgd._steps
def spy(current, name, call, *rest):
    shards = call[1][0].addressable_shards
    rows.update((each.device.id, each.data.shape[1]) for each in shards)
    return steps(current, name, call, *rest)
sgd._steps = spy
assert main.run(sys.argv[1:]) == 0 and rows == {(0, 8), (1, 8)}, rows
"""
ON_TWO_HOSTS = """
import sys
import jax, numpy as np, optax
from spectral_jax import devices
from spectral_jax.cli import hosts
from spectral_jax.training import sgd

hosts.join(hosts.Options(coordinator=sys.argv[1], process=sys.argv[2]))
assert devices.total(np.float64, [1, 2**-40, 2]) == 3 + 2**-40
assert devices.total(np.float64, [5]) == 5
assert [len(each) for each in devices.imap(np.ones, [3, 0, 2])] == [3, 0, 2]
mean, _ = sgd.train(
    lambda x, key, rows: ((x - rows) ** 2).mean(), optax.sgd(0.5), 0.0,
    lambda epoch: [(np.float32([1, 2, 3, 10]),)], float, epochs=2,
)
assert mean == 4, mean
"""


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Puts `spectral-jax` on the path, and lets processes share what they compile."""
    path = [os.path.dirname(sys.executable), os.environ["PATH"]]
    return os.environ | {
        "PATH": os.pathsep.join(path),
        "JAX_PLATFORMS": "cpu",
        "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache")),
    }


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Enough for several batches, or one device would get all the work.
    sj.write(sample.treebank(3000, seed=0), "train.ptb")
    sj.write(sample.treebank(40, seed=1), "dev.ptb")


def assert_as_on_one_device(cli, path, *arguments):
    assert cli("fit", *arguments, "--out=single").status == 0
    found, wanted = (jax.tree.leaves(sj.load(name).params) for name in (path, "single"))
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-5)


def free_address():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


def on_two_hosts(environment, *arguments_of_each):
    coordinator = free_address()
    processes = [
        subprocess.Popen(
            [LAUNCH / "multi_host.sh", *arguments],
            env=environment | {"COORDINATOR": coordinator, "PROCESS": f"{i}/2"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for i, arguments in enumerate(arguments_of_each)
    ]
    return ends_of(processes)


def ends_of(processes):
    try:
        return [(p.communicate(timeout=600)[1], p.returncode) for p in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("model", FITS)
def test_virtual_devices_all_work_and_give_the_same_model(cli, environment, model):
    arguments = [model, "train.ptb", *FITS[model]]
    command = [
        sys.executable,
        "-c",
        ON_VIRTUAL_DEVICES,
        "fit",
        *arguments,
        "--out=many",
    ]
    subprocess.run(command, env=environment, check=True)
    assert_as_on_one_device(cli, "many", *arguments)


def test_two_devices_share_each_batch_and_learn_the_grammar_of_one(cli, environment):
    sizes = "--states=8 --preterminals=16 --rank=16 --epochs=1 --epoch_words=2000"
    arguments = ["fit", "neural-pcfg", "train.ptb", *sizes.split(), "--max_length=10"]
    arguments.append("--batch_size=15")  # An empty row makes it even.
    command = [sys.executable, "-c", SHARDED_FIT, *arguments, "--out=many"]
    subprocess.run(command, env=environment, check=True)
    assert cli(*arguments, "--out=single").status == 0
    found, wanted = (sj.load(name).params for name in ("many", "single"))
    # Adam magnifies rounding in weights that have next to no effect on the grammar.
    np.testing.assert_allclose(found.curve, wanted.curve, rtol=1e-4)
    grammars = (jax.jit(neural.grammar)(each.networks) for each in (found, wanted))
    for one, other in zip(*grammars):
        np.testing.assert_allclose(one, other, rtol=5e-3, atol=1e-6)


def test_two_hosts_add_in_float64_and_each_takes_half_of_a_batch(environment):
    command = [sys.executable, "-c", ON_TWO_HOSTS, free_address()]
    options = {"env": environment, "stderr": subprocess.PIPE, "text": True}
    ends = ends_of([subprocess.Popen([*command, f"{i}/2"], **options) for i in (0, 1)])
    assert [status for _, status in ends] == [0, 0], ends


def test_an_accelerator_sends_the_host_just_the_sum():
    with dispatches.as_accelerator(), dispatches.counted() as counts:
        found = devices.total(jax.numpy.square, range(50))
    assert (found, found.dtype, counts.transfers) == (40_425, float, 1)


def test_float64_stays_on_the_cpu_where_the_default_device_is_a_tpu():
    with jax.default_device("tpu"), devices.float64_on_cpu():
        third = jax.numpy.ones(()) / 3
    assert (float(third), third.device.platform) == (1 / 3, "cpu")


def test_two_hosts_give_the_same_moments_and_only_the_first_writes(cli, environment):
    arguments = ["spectral", "train.ptb", *FITS["spectral"]]
    ends = on_two_hosts(environment, *([*arguments, f"--out={i}"] for i in (0, 1)))
    assert [status for _, status in ends] == [0, 0], ends
    assert not os.path.exists("1")
    assert_as_on_one_device(cli, "0", *arguments)


def test_two_hosts_resume_em_from_the_first_ones_checkpoint(cli, environment):
    def stop(event):
        if isinstance(event, sj.Step) and event.task == "EM":
            raise KeyboardInterrupt

    config = sj.ccm.Config(iterations=3)
    with pytest.raises(KeyboardInterrupt):
        sj.fit(config, sj.read("train.ptb"), on_step=stop, checkpoint="0.checkpoint")
    arguments = ["ccm", "train.ptb", *FITS["ccm"]]
    ends = on_two_hosts(environment, *([*arguments, f"--out={i}"] for i in (0, 1)))
    assert all(status == 0 and "Resuming" in err for err, status in ends), ends
    assert_as_on_one_device(cli, "0", *arguments)


def test_hosts_with_different_data_both_refuse(environment):
    each = (["ccm", name, "--out=model"] for name in ("train.ptb", "dev.ptb"))
    for err, status in on_two_hosts(environment, *each):
        assert status == 2 and "differ in their sentences" in err
    assert not os.path.exists("model")


@pytest.mark.parametrize(
    "flags",
    [
        ["--process=0/2"],
        ["--coordinator=localhost", "--process=0/2"],
        ["--coordinator=localhost:1", "--process=2/2"],
        ["--coordinator=localhost:1"],
    ],
)
def test_a_wrong_place_in_the_cluster_is_refused_before_connecting(cli, flags):
    result = cli("fit", "ccm", "train.ptb", "--out=model", *flags)
    assert result.status == 2 and result.err.count("\n") == 1


def test_the_local_launcher_runs_each_point_once(environment):
    grid = ["--iterations=1,2,3", "--lengths=10", "--dev=dev.ptb", "--out=out"]
    command = [LAUNCH / "local.sh", "2", "ccm", "train.ptb", *grid]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "Best on dev" in done.stdout, done.stderr
    assert done.stderr.count(" done\n") == 3 and "finished already: 3" in done.stderr


@pytest.mark.parametrize(
    ("task", "expected"), [("4 3 5 3", "sweep ccm a b --shard=1/3\n"), ("4 0 4 3", "")]
)
def test_the_array_script_numbers_shards_from_zero_and_refuses_gaps(task, expected):
    """`launch/check_slurm.sh` runs the script under a real Slurm."""
    command = pathlib.Path("spectral-jax")
    command.write_text('#!/bin/sh\necho "$@"\n')
    command.chmod(0o755)
    names = (f"SLURM_ARRAY_TASK_{name}" for name in ("ID", "MIN", "MAX", "COUNT"))
    path = {"PATH": os.pathsep.join([os.getcwd(), os.environ["PATH"]])}
    done = subprocess.run(
        [LAUNCH / "slurm_array.sh", "ccm", "a b"],
        env=dict(zip(names, task.split())) | path,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.returncode) == (expected, 0 if expected else 2)


@pytest.mark.parametrize(
    ("nodes", "tasks", "expected"),
    [
        (1, 1, "fit ccm"),
        (2, 2, "0,1,2 --kill-on-bad-exit spectral-jax fit ccm --coordinator=auto"),
        (2, 6, "--kill-on-bad-exit spectral-jax fit ccm --coordinator=auto"),
    ],
)
def test_a_slurm_task_with_several_gpus_keeps_them_all(nodes, tasks, expected):
    for command in map(pathlib.Path, ("spectral-jax", "srun")):
        command.write_text('#!/bin/sh\necho $JAX_LOCAL_DEVICE_IDS "$@"\n')
        command.chmod(0o755)
    slurm = {"JOB_ID": 1, "JOB_NUM_NODES": nodes, "NTASKS": tasks, "GPUS_ON_NODE": 3}
    variables = {f"SLURM_{name}": str(value) for name, value in slurm.items()}
    variables["PATH"] = os.pathsep.join([os.getcwd(), os.environ["PATH"]])
    found = subprocess.check_output([LAUNCH / "multi_host.sh", "ccm"], env=variables)
    assert found.decode().strip() == expected
