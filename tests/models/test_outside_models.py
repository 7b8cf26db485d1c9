"""A model in another package, found through a real entry point."""

import collections
import dataclasses
import pathlib
import re
import sys

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors.numpy

import spectral_jax as sj
from spectral_jax import api, columns, models
from tests.models.quick import DEV, TRAIN

LEAST = '''"""Branches to one side."""
import dataclasses
import numpy as np
from spectral_jax import Model, Phrase, settings
from spectral_jax.tables import Table

@dataclasses.dataclass(frozen=True)
class Config:
    side: str = settings.setting("right", "Where to.", choices=("left", "right"))
    # more

def fit(config, sentences, run):
    assert all(each.tree is None for each in sentences)
    return Model(config, {}, {"seen": {"sentences": np.array(len(sentences))}})

def parse(model, sentences, run):
    def tree(n):
        right = model.config.side == "right"
        ends = [(i, n) if right else (0, n - i) for i in range(n)]
        return tuple(Phrase("X", *each) for each in ends[:-1])
    return [each.with_parse(tree(len(each.words))) for each in sentences]

def describe(model):
    return [Table("Seen", ["sentences"], [[str(model.params["seen"]["sentences"])]])]
'''
PAGE = (pathlib.Path(__file__).parents[2] / "docs/adding-a-model.md").read_text()


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs `mylab/ccm.py` under a name, in place of what was there."""

    def forget():
        models.registry.cache_clear()
        for module in "mylab", "mylab.ccm":
            sys.modules.pop(module, None)

    def write(source=LEAST, name="mine"):
        info = tmp_path / "mylab-1.dist-info"
        for path, text in {
            tmp_path / "mylab/ccm.py": source,
            info / "METADATA": "Name: mylab\nVersion: 1\n",
            info / "entry_points.txt": f"[spectral_jax.models]\n{name} = mylab.ccm\n",
        }.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
        monkeypatch.syspath_prepend(tmp_path)
        forget()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    sj.write(DEV, "a.ptb")
    yield write
    forget()


def test_four_names_are_enough_for_every_verb(install, cli):
    install()
    assert "Branches to one side" in cli("fit", "--help").out
    assert "Where to." in cli("fit", "mine", "--help").out
    assert cli("fit", "mine", "a.ptb", "--side=up", "--out=m").status == 2
    for side in "left", "right":
        assert (
            cli("fit", "mine", "a.ptb", f"--side={side}", f"--out={side}").status == 0
        )
    assert f"{len(DEV)}\n" in cli("inspect", "left").out
    for name in "right", "left,right,right":
        assert cli("parse", name, "a.ptb", "--out=b.ptb").status == 0
        report = sj.evaluate(DEV, sj.read("b.ptb"))
        assert report.score() == report.score(system="right-branching")
    swept = cli("sweep", "mine", "a.ptb", "--dev=a.ptb", "--side=left,right", "--out=g")
    assert "mine side=right" in swept.out
    for verb in ["score", "left", "a.ptb"], ["sample", "left"]:
        assert re.fullmatch(r".*mine cannot .*distilled.* can\n", cli(*verb).err)


def test_the_manuals_example_works(install, cli):
    install(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], "affinity")
    assert cli("fit", "affinity", "a.ptb", "--smoothing=2", "--out=m").status == 0
    assert cli("parse", "m", "a.ptb", "--out=b.ptb").status == 0
    assert cli("evaluate", "a.ptb", "b.ptb").status == 0
    assert "Surprise" in cli("inspect", "m").out


def test_the_manuals_optax_example_learns(install):
    install(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], "adam")
    steps = []
    sj.save(
        sj.fit(sj.adam.Config(states=4, epochs=3), TRAIN, on_step=steps.append), "m"
    )
    curve = [step.objective for step in steps if isinstance(step, sj.Step)]
    assert len(curve) == 3 and curve[-1] > curve[0]
    model = sj.load("m")
    for parsed in sj.parse(model, DEV):  # A binary tree over the words, and its ROOT.
        assert len(parsed.tree) == sum(tag not in ",." for tag in parsed.tags)
    assert len(sj.adam.describe(model)[0].rows) == 4


def test_a_checkpoint_is_tied_to_the_source_of_a_plug_in_teacher(install):
    data, taught = columns.of(DEV), sj.distilled.Config(teachers=("rule", "mine"))
    install()
    before = api.identity(taught, data), api.identity(sj.distilled.Config(), data)
    install(LEAST.replace("# more", "# edited"))
    assert api.identity(taught, data) != before[0]
    assert api.identity(sj.distilled.Config(), data) == before[1]


def test_a_missing_clashing_or_unregistered_model_gets_one_line(install, cli):
    install()
    cli("fit", "mine", "a.ptb", "--out=m")
    unregistered = sj.mine.Config()
    install(name="ccm")
    status, _, err = cli("parse", "m", "a.ptb")
    assert (status, err.count("\n")) == (2, 1) and "'mine', is not installed" in err
    assert "both register" in cli("fit", "ccm", "a.ptb", "--out=m").err
    with pytest.raises(sj.InputError, match="not the Config of a registered"):
        sj.fit(unregistered, DEV)
    install("import no_such_package")
    assert "no_such_package" in cli("fit", "mine", "a.ptb", "--out=m").err
    assert "spectral " in cli("fit", "--help").out


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class Layer:
    weights: jax.Array
    name: str = dataclasses.field(metadata={"static": True})


def test_params_may_be_any_pytree(install):
    install()
    weights = {"a": {"b": np.arange(6.0).reshape(2, 3).T}, "a.b": [None, 2, ()]}
    params = collections.OrderedDict(
        weights=weights,
        memory=optax.adam(0.1).init({3: jnp.ones(2, jnp.bfloat16)}),
        layer=Layer(np.ones(1), "first"),
        key=jax.random.key(5),
    )
    sj.save(sj.Model(sj.mine.Config(), {}, params), "m")
    loaded = sj.load("m").params
    assert jax.tree.structure(loaded) == jax.tree.structure(params)
    assert loaded.pop("key") == params.pop("key")
    chex.assert_trees_all_equal(loaded, params)
    assert loaded["memory"][0].mu[3].dtype == jnp.bfloat16
    with pytest.raises(sj.InputError, match="a str is no array"):
        sj.save(sj.Model(sj.mine.Config(), {}, {"name": "text"}), "m")


def test_arrays_of_a_foreign_type_are_refused(tmp_path, cli):
    header = {"format": "spectral_jax", "format_version": "1"}
    arrays = {"w": np.ones(2, jnp.bfloat16)}
    safetensors.numpy.save_file(arrays, tmp_path / "m", header)
    status, _, err = cli("inspect", tmp_path / "m")
    assert status == 2 and "damaged" in err


def test_a_plug_ins_digest_follows_its_source_and_its_helpers(install, tmp_path):
    source = LEAST.replace("import numpy as np", "import numpy as np, beside")
    (tmp_path / "beside.py").write_text("RATE = 1")
    install(source)
    seen = [models.source_digest("mine")]
    for edited in "mylab/ccm.py", "mylab/other.py", "beside.py":
        with (tmp_path / edited).open("a") as file:
            file.write("\n# edited")
        seen.append(models.source_digest("mine"))
    install((tmp_path / "mylab/ccm.py").read_text())
    seen.append(models.source_digest("mine"))
    install((tmp_path / "mylab/ccm.py").read_text())
    assert len(set(seen)) == 5 and models.source_digest("mine") == seen[-1]
    assert models.source_digest("ccl") == ""
    del sys.modules["beside"]
