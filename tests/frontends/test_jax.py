"""`tosac.jax.jit` and StableHLO files, against JAX."""

import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import tosac
from tosac.jax import jit
from tosac_tools.tools import tosac_path

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def plain(x):
    return np.asarray(jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x)


def check(function, *arguments, tolerance=1e-4, **keywords):
    compiled = jit(function, device="sim")
    got, want = compiled(*arguments, **keywords), jax.jit(function)(*arguments, **keywords)
    assert jax.tree.structure(got) == jax.tree.structure(want)
    for (path, one), other in zip(
        jax.tree.leaves_with_path(got), jax.tree.leaves(want), strict=True
    ):
        assert isinstance(one, jax.Array) and (one.dtype, one.shape) == (other.dtype, other.shape)
        own = tolerance if jnp.issubdtype(one.dtype, jnp.floating) else 0
        np.testing.assert_allclose(
            *(plain(it).astype(float) for it in (one, other)), own, own, err_msg=str(path)
        )
    return compiled.programs[0]


def test_an_mlp_and_its_gradient_with_pytrees():
    def loss(layers, batch):
        x = batch["x"]
        for layer in layers:
            x = jax.nn.gelu(x @ layer["w"] + layer["b"])
        return -jnp.take_along_axis(jax.nn.log_softmax(x), batch["y"][:, None], 1).mean()

    layers = [{"w": floats(a, b), "b": floats(b)} for a, b in [(6, 16), (16, 5)]]
    check(jax.value_and_grad(loss), layers, batch={"x": floats(4, 6), "y": np.int32([0, 4, 2, 2])})


def test_a_transformer_decodes_with_a_cache_in_a_loop():
    def generate(weights, first, count):
        def step(state):
            at, tokens, keys, values = state
            x = weights["table"][tokens[at]][None, None]
            q, k, v = (
                it.reshape(1, 1, 2, 16)
                for it in jnp.split(jax.nn.standardize(x) @ weights["qkv"], 3, -1)
            )
            keys, values = (
                lax.dynamic_update_slice(old, new, (0, at, 0, 0))
                for old, new in [(keys, k), (values, v)]
            )
            seen = jax.nn.dot_product_attention(
                q, keys, values, mask=(jnp.arange(12) <= at)[None, None, None]
            )
            x = x + seen.reshape(1, 1, 32) @ weights["out"]
            return (
                at + 1,
                tokens.at[at + 1].set(jnp.argmax(x[0, 0] @ weights["head"])),
                keys,
                values,
            )

        start = 0, jnp.zeros(12, jnp.int32).at[0].set(first), *[jnp.zeros((1, 12, 2, 16))] * 2
        return lax.while_loop(lambda state: state[0] < count, step, start)

    shapes = {"table": (50, 32), "qkv": (32, 96), "out": (32, 32), "head": (32, 50)}
    program = check(generate, {name: floats(*shape) / 4 for name, shape in shapes.items()}, 7, 9)
    assert "attention" in program.source


def test_a_scanned_rnn():
    def run(w, u, xs):
        def cell(h, x):
            h = jnp.tanh(x @ w + h @ u)
            return h, h.sum(-1)

        return [lax.scan(cell, jnp.zeros((3, 8)), xs, reverse=way) for way in (False, True)]

    check(run, floats(5, 8), floats(8, 8) / 3, floats(7, 3, 5))


def test_conjugate_gradients():
    a = floats(12, 12)
    check(
        lambda a, b: jax.scipy.sparse.linalg.cg(a, b, tol=1e-6)[0],
        a @ a.T + 12 * np.eye(12, dtype=np.float32),
        floats(12),
    )


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_attention_is_one_launch(dtype):
    operands = [jnp.asarray(floats(1, 48, heads, 32), dtype) for heads in (4, 2, 2)]
    tolerance = 1e-4 if dtype == jnp.float32 else 2**-5
    program = check(
        lambda *it: jax.nn.dot_product_attention(*it, is_causal=True),
        *operands,
        tolerance=tolerance,
    )
    assert program.launch_count == 1


def orders(x, i):
    x = x.at[0, :3].set(jnp.array([jnp.nan, -0.0, 0.0]))
    pairs = lax.sort((i % 2, x[:, 4], i), num_keys=2)
    tops = lax.top_k(x, 3), lax.top_k(i.astype(jnp.uint32) - 2, 2)
    return (
        jnp.sort(x, 0),
        jnp.argsort(x, descending=True),
        pairs,
        tops,
        x.argmax(1),
        x.argmin(0),
        i.argmin(),
    )


def scans(x, i):
    running = (
        jnp.cumsum(x, 1),
        lax.cummax(x, 0, reverse=True),
        jnp.cumprod(i),
        lax.cumlogsumexp(x, 1, reverse=True),
    )
    return running, lax.reduce(i, 0, lambda a, b: a + b + a * b, [0]), (x > 0).all(0), x.var(1)


def updates(x, i):
    rows = (
        x.at[i].add(x),
        x.at[i, i].max(1.0),
        x.at[1:3, ::2].set(0.0),
        x.at[:, i * 2].mul(2.0, mode="drop"),
    )
    batched = jax.vmap(lambda row, at: row.at[at].set(9.0))(x, i)
    windows = (
        lax.dynamic_slice(x, (i[0], -9), (2, 3)),
        lax.dynamic_update_slice(x, x[:2, :2], (i[0], i[1])),
    )
    return (
        rows,
        batched,
        windows,
        x[i],
        x[i, i],
        jnp.take_along_axis(x, i[:, None], 1),
        x.at[i + 3].get(mode="fill"),
    )


def branches(x, i):
    chosen = (
        lax.switch(i[0], [jnp.sin, jnp.cos, jnp.tanh], x),
        lax.cond(x.sum() > 0, jnp.abs, jnp.negative, x),
    )
    return chosen, lax.fori_loop(0, i[0], lambda n, it: it * 0.5 + n, x)


def windows(x, i):
    image, kernel = x.reshape(1, 2, 4, 3), x.reshape(4, 1, 2, 3)
    grouped = lax.conv_general_dilated(
        image, kernel, (2, 1), [(1, -1), (2, 2)], (2, 1), (1, 2), feature_group_count=2
    )
    pooled = lax.reduce_window(x, -jnp.inf, lax.max, (2, 3), (1, 2), "SAME")
    return (
        grouped,
        pooled,
        lax.pad(x, 1.0, [(-1, 2, 1), (0, -1, 2)]),
        x[::-1, 1::2].T,
        jnp.concatenate([x, x[:0]]),
    )


def pools(x, i):
    def pooled(x):
        highs = lax.reduce_window(x, -jnp.inf, lax.max, (2, 3), (1, 2), "SAME")
        lows = lax.reduce_window(x, jnp.inf, lax.min, (2, 2), (2, 2), "VALID")
        return (highs * jnp.arange(3)).sum() + lows.sum()

    # Their windows are those of cumulative operations, but their starts are no identities.
    long = [
        lax.reduce_window(x, start, combiner, (4, 1), (1, 1), [(0, 3), (0, 0)])
        for start, combiner in [(0.5, lax.max), (-0.5, lax.min)]
    ]
    ties = jnp.round(x).at[0].set(-jnp.inf)
    return jax.grad(pooled)(x), jax.grad(pooled)(ties), long


def integers(x, i):
    u, small = i.astype(jnp.uint32) - 2, (x * 200).astype(jnp.uint8)
    bits = (
        u >> 31,
        u << (i * 11).astype(jnp.uint32),
        lax.population_count(u),
        lax.clz(i),
        u // 3,
        ~u,
        i**i,
    )
    return (
        bits,
        small,
        small.max(),
        (x * 1e10).astype(jnp.int32),
        lax.div(i, i - 1),
        i % -2,
        u.astype(jnp.float32),
    )


def functions(x, i):
    special = (
        jax.scipy.special.erfc(x * 3),
        jnp.cbrt(x),
        jnp.arcsinh(x),
        jnp.fmod(x * 1e4, 0.7),
        jnp.round(x * 2),
    )
    return (
        special,
        jax.scipy.special.gammaln(jnp.abs(x) + 2),
        jnp.sign(x),
        x.astype(jnp.bfloat16),
        jnp.isfinite(1 / x),
    )


def draws(x, i):
    key, other = jax.random.split(jax.random.key(i[0]))
    return (
        key,
        jax.random.normal(key, (5,)),
        jax.random.categorical(other, x),
        jax.random.bits(other, (3,)),
    )


@pytest.mark.parametrize(
    "function", [orders, scans, updates, branches, windows, pools, integers, functions, draws]
)
def test_operations(function):
    check(function, floats(4, 6), np.int32([3, 1, 0, 1]))


def test_it_compiles_once_for_each_signature():
    def scaled(x, by, key):
        return x * by, jax.random.fold_in(key, 1)

    compiled, key = jit(scaled, static_argnames="by", device="sim"), jax.random.key(0)
    for x, by, count in [
        (np.float32([1, 2]), 2, 1),
        (jnp.ones(2), 2, 1),
        (jnp.ones(2), 3, 2),
        (np.uint32([5]), 2, 3),
    ]:
        got, want = compiled(x, by, key), scaled(x, by, key)
        assert (got[0] == want[0]).all() and got[1] == want[1] and len(compiled.programs) == count
    assert jax.grad(lambda x: compiled(x, 3, key)[0])(1.0) == 3
    for is_cached in (False, True):
        again = jit(scaled, static_argnums=1, device="sim")
        again(np.uint32([5]), 4, key)
        assert again.programs[0].cached == is_cached


def test_under_a_transformation_jax_runs_it():
    x, key = np.float32([1, 2]), jax.random.key(0)
    assert jax.grad(lambda w: jit(lambda x: (x * w).sum())(x))(2.0) == 3
    assert jax.jit(lambda w: w * jit(jax.random.normal)(key))(2.0) == 2 * jax.random.normal(key)


def test_results_keep_weak_types_and_float0():
    weak, none = jit(jax.grad(lambda a, n: a * n, (0, 1), allow_int=True), device="sim")(1.0, 2)
    assert (weak, (weak * jnp.ones(2, jnp.bfloat16)).dtype) == (2, jnp.bfloat16)
    assert none.dtype == jax.dtypes.float0


def test_stablehlo_that_jax_does_not_write():
    text = """func.func @main(%a: tensor<3xui8>, %b: tensor<3xui8>)
        -> (tensor<3xui8>, tensor<1xf32>) {
      %power = stablehlo.power %a, %b : tensor<3xui8>
      %w = stablehlo.constant dense_resource<w> : tensor<2xf32>
      %greatest = stablehlo.constant dense<255> : tensor<ui8>
      %start = stablehlo.convert %greatest : (tensor<ui8>) -> tensor<i8>
      %first = stablehlo.dynamic_slice %w, %start, sizes = [1]
          : (tensor<2xf32>, tensor<i8>) -> tensor<1xf32>
      return %power, %first : tensor<3xui8>, tensor<1xf32>
    } {-# dialect_resources: { builtin: { w: "0x040000000000803F00000040" } } #-}"""
    powers, first = tosac.compile(text, device="sim")(np.uint8([3, 2, 2]), np.uint8([200, 128, 7]))
    assert (powers.tolist(), first.tolist()) == ([3**200 % 256, 0, 128], [1])


def test_an_export_that_cannot_compile_says_what_to_do():
    export = jax.export.export(jax.jit(jnp.sin))
    symbolic = export(jax.ShapeDtypeStruct(jax.export.symbolic_shape("n"), np.float32))
    with pytest.raises(tosac.Error, match="symbolic shapes; export"):
        tosac.compile(symbolic.mlir_module())
    with pytest.raises(tosac.Error, match="save its `mlir_module_serialized`"):
        tosac.compile(bytes(export(floats(2)).serialize()))


def test_what_cannot_compile_is_named_with_its_line():
    with pytest.raises(tosac.Error, match=r"(?s)StableHLO's fft \(2 of them\) at test_jax.py:\d+"):
        jit(lambda x: jnp.fft.irfft(jnp.fft.rfft(x)))(floats(8))
    with pytest.raises(tosac.Error, match="JAX cannot lower"):
        jit(lambda x: jax.pure_callback(np.sin, x, x))(floats(8))
    with pytest.raises(tosac.Error, match="effects"):
        jit(lambda x: jax.debug.print("{}", x))(floats(8))


@pytest.mark.parametrize("form", ["text", "portable", "powershell"])
def test_the_command_takes_a_stablehlo_file(form, tmp_path):
    def function(x):
        return lax.top_k(jnp.cumsum(x / 255), 2)[0]

    x = np.uint8([3, 250, 129])
    exported = jax.export.export(jax.jit(function))(x)
    text = exported.mlir_module()
    forms = {
        "text": text.encode(),
        "portable": exported.mlir_module_serialized,
        "powershell": text.encode("utf-16"),
    }
    (tmp_path / "model").write_bytes(forms[form])
    np.savez(tmp_path / "in.npz", x), np.savez(tmp_path / "out.npz", function(x))
    words = [tosac_path(), "run", "model", "--input", "in.npz", "--expect", "out.npz"]
    subprocess.run(
        words, cwd=tmp_path, env=os.environ | {"TOSAC_PYTHON": sys.executable}, check=True
    )
