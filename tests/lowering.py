"""What a function would give an accelerator to run, seen from a CPU."""

import jax


def lower(function, *args, platform):
    """`function(*args)` as it is traced and lowered where a platform is the default."""
    with jax.default_device("gpu" if platform == "cuda" else platform):
        traced = jax.jit(function).trace(*args)
    return traced.lower(lowering_platforms=(platform,))


def loop_depth(function, *args, platform):
    """How deeply loops nest in `function(*args)` lowered for a platform."""
    lowered = lower(function, *args, platform=platform)
    functions = {
        op.attributes["sym_name"].value: op for op in lowered.compiler_ir().body
    }

    def depth(op):
        op = op.operation
        if op.name == "func.call":
            return depth(functions[op.attributes["callee"].value])
        inner = [depth(x) for region in op.regions for block in region for x in block]
        return (op.name == "stablehlo.while") + max(inner, default=0)

    return depth(functions["main"])


def assert_no_nested_loops(function, *args):
    for platform in ("cuda", "tpu"):
        assert loop_depth(function, *args, platform=platform) <= 1, platform
