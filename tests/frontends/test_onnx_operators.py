"""What ONNX's node tests leave out, against ONNX Runtime: sizes, regions and its own operators."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

import tosac
from tosac_tools.onnx_models import check, model_of

RNG = np.random.default_rng(0)
END = 2**63 - 1


def floats(*shape, dtype=np.float32):
    return RNG.normal(size=shape).astype(dtype)


def f32(*values):
    return np.float32(values)


IMAGES = {
    "conv": (
        "y = Conv<strides=[2,3], pads=[1,0,2,1], dilations=[1,2], group=2>(x, w)",
        {"w": floats(6, 2, 3, 2)},
    ),
    "same": ('y = Conv<strides=[2,2], auto_pad="SAME_LOWER">(x, w)', {"w": floats(3, 4, 3, 4)}),
    "transposed": (
        "y = ConvTranspose<strides=[2,2], pads=[1,1,1,1], output_padding=[1,0]>(x, w)",
        {"w": floats(4, 3, 3, 3)},
    ),
    "transposed in groups": (
        "y = ConvTranspose<strides=[2,1], dilations=[1,2], group=2>(x, w)",
        {"w": floats(4, 3, 2, 3)},
    ),
    "max": ("y = MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)", {}),
    "average": (
        "y = AveragePool<kernel_shape=[3,3], strides=[2,3], pads=[1,0,1,1], ceil_mode=1>(x)",
        {},
    ),
    "nearest": (
        'y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, "", s)',
        {"s": f32(1, 1, 2, 1.5)},
    ),
    "cubic": ('y = Resize<mode="cubic">(x, "", s)', {"s": f32(1, 1, 0.5, 2.25)}),
    "by tenths": ('y = Resize<mode="linear">(x, "", s)', {"s": f32(1, 1, 1.1, 1 / 3)}),
    "as TensorFlow": (
        """s = Shape(x) f = Cast<to=1>(s) half = Div(f, two) up = Ceil(half) all = Mul(up, two)
        more = Sub(all, f) some = Clip(more, zero) i = Cast<to=7>(some) p = Concat<axis=0>(i, i)
        y = Pad(x, p)""",
        {"two": np.float32(2), "zero": np.float32(0)},
    ),
    "to a size": ('y = Resize<mode="linear", axes=[2,3]>(x, "", "", s)', {"s": [5, 9]}),
    "size in floats": (
        """s = Shape<start=2>(x) f = Cast<to=1>(s) m = Mul(f, k) d = Floor(m) i = Cast<to=7>(d)
        y = Resize<mode="linear", axes=[2,3]>(x, "", "", i)""",
        {"k": f32(1.5, 0.75)},
    ),
    "reflect": ('y = Pad<mode="reflect">(x, p)', {"p": [0, 0, 2, -1, 0, 0, 3, 2]}),
    "padded to windows": (
        "s = Shape(x) r = Mod(s, k) m = Sub(k, r) h = Mod(m, k) p = Concat<axis=0>(z, h) "
        "y = Pad(x, p)",
        {"k": [1, 1, 4, 4], "z": [0, 0, 0, 0]},
    ),
    "slices": (
        "y = Slice(x, s, e, a, k)",
        {"s": [-1, 1, -3], "e": [-END, END, 100], "a": [2, 3, 0], "k": [-2, 3, 1]},
    ),
    "norm": ("y = InstanceNormalization(x, s, b)", {"s": floats(4), "b": floats(4)}),
    "halves": ("a, b = Split<axis=3, num_outputs=2>(x) y = Concat<axis=3>(b, a)", {}),
}


@pytest.mark.parametrize("name", IMAGES)
def test_one_compile_serves_each_size_of_image(name):
    nodes, weights = IMAGES[name]
    model = model_of(f"g (float[n,4,h,w] x) => (float[?,?,?,?] y) {{ {nodes} }}", **weights)
    check(model, *({"x": floats(n, 4, h, w)} for n, h, w in [(1, 8, 9), (2, 7, 12), (4, 13, 5)]))


@pytest.mark.parametrize("length", ["10", "n"])
@pytest.mark.parametrize("scale", [0.7, 0.9])
def test_a_scale_that_a_float_rounds_down(length, scale):
    text = f'g (float[1,{length}] x) => (float[] y) {{ y = Resize<mode="linear">(x, "", s) }}'
    check(model_of(text, s=f32(1, scale)), {"x": floats(1, 10)})


def test_roots_of_fixed_sizes_are_sizes():
    text = """g (float[16] x) => (float[4,4] y) {
        s = Shape(x) f = Cast<to=1>(s) a = Pow(f, half) b = Sqrt(f) c = Concat<axis=0>(a, b)
        r = Round(c) i = Cast<to=7>(r) y = Reshape(x, i) }"""
    check(model_of(text, half=np.float32(0.5)), {"x": floats(16)})


def test_integers_at_the_ends_of_their_ranges():
    text = "g (uint8[3] u, int32[2] i) => (uint8[3] a, int32[1] m) { a = Abs(u) m = ReduceMean(i) }"
    check(model_of(text), {"u": np.uint8([0, 1, 200]), "i": np.int32([2e9, 2e9])})


def test_branches_whose_sizes_cannot_agree_are_refused():
    text = """g (bool c, float[p] past, float[s] x) => (float[?] y) {
        y = If(c) <then_branch = t () => (float[?] a) { a = Concat<axis=0>(past, x) },
                   else_branch = e () => (float[?] b) { b = Identity(x) }> }"""
    with pytest.raises(tosac.Error, match="a shape that differs between its branches"):
        tosac.compile(model_of(text).SerializeToString())


def test_a_causal_mask_needs_as_many_keys_as_queries():
    text = """g (float[1,s,8] q, float[1,t,8] k) => (float[1,s,8] y) {
        y = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(q, k, k) }"""
    program = check(model_of(text), {"q": floats(1, 3, 8), "k": floats(1, 3, 8)})
    with pytest.raises(tosac.Error, match="is 5, but must be 2"):
        program(floats(1, 2, 8), floats(1, 5, 8))


QUANTIZED = {
    "QLinearAdd(x, s, z, x, t, z, u, z)": "uint8",
    "QLinearMul(x, s, z, x, t, z, u, z)": "uint8",
    "QLinearSigmoid(x, s, z, t, z)": "uint8",
    "QLinearLeakyRelu<alpha=0.3>(x, s, z, t, z)": "uint8",
    "QLinearConcat<axis=1>(u, z, x, s, z, x, t, z)": "uint8",
    "QLinearGlobalAveragePool<channels_last=1>(x, s, z, t, z)": "uint8",
    "QGemm<transB=1, alpha=0.25>(m, s, z, w, each, zeros, sums, u, z)": "uint8",
    "MatMulIntegerToFloat(x, w, s, each, z, zeros, each)": "float",
    "DynamicQuantizeMatMul(f, w, each, zeros, each)": "float",
}


def test_what_onnx_runtimes_quantizers_write():
    nodes = " ".join(f"y{n} = com.microsoft.{node}" for n, node in enumerate(QUANTIZED))
    results = ", ".join(f"{own}[] y{n}" for n, own in enumerate(QUANTIZED.values()))
    text = f"g (uint8[2,3,4] x, uint8[3,4] m, float[3,4] f) => ({results}) {{ {nodes} }}"
    rng = np.random.default_rng(0)
    x, m, w, zeros = (
        rng.integers(256, size=it, dtype="u1") for it in [(2, 3, 4), (3, 4), (4, 4), 4]
    )
    scales = dict(zip("stu", f32(0.0317, 0.0113, 0.0719), strict=True))
    weights = {"z": np.uint8(120), "w": w, "zeros": zeros, "sums": np.int32([5, -900, 0, 70])}
    model = model_of(text, each=f32(0.011, 0.02, 0.037, 0.005), **scales, **weights)
    check(model, {"x": x, "m": m, "f": rng.standard_normal((3, 4), np.float32)})


def test_arithmetic_on_shapes_launches_nothing():
    text = """g (float[b,s,12] x, float[b,s] m) => (float[b,3,s,4] y) {
        shape = Shape(x) b = Gather(shape, zero) s = Gather(shape, one)
        b1 = Unsqueeze(b, first) s1 = Unsqueeze(s, first) to = Concat<axis=0>(b1, s1, rest)
        heads = Reshape(x, to) turned = Transpose<perm=[0,2,1,3]>(heads)
        wanted = Concat<axis=0>(b1, open, open, open) is_open = Equal(wanted, open)
        sizes = Where(is_open, one, wanted) column = Unsqueeze(m, axes) wide = Expand(column, sizes)
        table = Slice(positions, first, s1) sum = Add(turned, table) y = Mul(sum, wide) }"""
    numbers = {"zero": 0, "one": 1, "first": [0], "rest": [-1, 4], "open": [-1], "axes": [1, 3]}
    calls = [{"x": floats(b, s, 12), "m": floats(b, s)} for b, s in [(1, 1), (2, 5), (3, 20)]]
    program = check(model_of(text, positions=floats(20, 4), **numbers), *calls)
    assert program.launch_count == 1
    with pytest.raises(tosac.Error, match=r'Add "sum".*too short'):
        program({"x": floats(1, 21, 12), "m": floats(1, 21)})
    with pytest.raises(tosac.Error, match="dimension 1 of input 1"):
        program({"x": floats(1, 3, 12), "m": floats(1, 4)})


@pytest.mark.parametrize("first", ["j", "flat"])
def test_a_reshape_infers_a_fixed_size_beside_a_sum_of_sizes(first):
    text = f"""g (float[B,P,6] past, float[B,L,6] x) => (y) {{
        j = Concat<axis=1>(past, x) flat = Reshape(j, row) s = Shape<end=2>(j)
        to = Concat<axis=0>(s, tail) y = Reshape({first}, to) }}"""
    calls = [{"past": floats(2, size, 6), "x": floats(2, 3, 6)} for size in (0, 1, 4)]
    program = check(model_of(text, row=[-1], tail=[-1, 3]), *calls)
    assert program.outputs[0].shape[2:] == (2, 3)


def test_a_comparison_of_a_size_holds_for_an_empty_tensor():
    text = """g (float[p] past, float[2] x) => (float[?] y, bool z) {
        n = Size(past) z = Greater(n, zero) all = Concat<axis=0>(past, x)
            y = Slice(all, start, end) }"""
    model = model_of(text, zero=0, start=[-3], end=[END])
    check(model, *({"past": floats(count), "x": floats(2)} for count in (0, 1, 5)))


def test_an_index_out_of_range_fails_the_call():
    model = model_of(
        "g (int64[n] i) => (float[n,3] y) { y = Gather(table, i) }", table=floats(5, 3)
    )
    program = check(model, {"i": np.array([4, -5, 0, -1])})
    for index in (5, -6):
        with pytest.raises(tosac.Error, match='Gather "y": an index is out of range'):
            program(np.array([0, index]))


def test_a_loop_with_a_condition_and_a_branch():
    text = """g (float[n] x, int64 most) => (float[n] y, int64 odd) {
        y, odd = Loop(most, yes, x, zero) <body = b (int64 i, bool c, float[n] v, int64 k)
            => (bool d, float[n] w, int64 l) {
            rest = Mod(i, two) is_odd = Equal(rest, one) l = Add(k, rest)
            w = If(is_odd) <then_branch = t () => (float[n] a) { a = Add(v, x) },
                            else_branch = e () => (float[n] z) { z = Add(v, v) }>
            size = ReduceL1<keepdims=0>(w) d = Less(size, limit) }> }"""
    model = model_of(text, yes=True, zero=0, one=1, two=2, limit=np.float32(100))
    check(
        model, *({"x": floats(n), "most": np.array(most)} for n, most in [(3, 0), (3, 3), (6, 50)])
    )


def test_scan_outputs_follow_a_dynamic_length():
    text = """g (float[t,2] x) => (float[2] last, float[2,t] sums, float[t,2] again) {
        last, sums = Scan<num_scan_inputs=1, scan_input_directions=[1], scan_output_axes=[1],
            body = b (float[2] s, float[2] row) => (float[2] next, float[2] shown) {
                next = Add(s, row) shown = Neg(next) }>(start, x)
        shape = Shape(x) count = Gather(shape, zero)
        again = Loop(count, yes) <body = c (int64 i, bool go) => (bool on, float[2] own) {
            on = Identity(go) own = Gather(x, i) }> }"""
    model = model_of(text, start=floats(2), zero=0, yes=True)
    check(model, {"x": floats(1, 2)}, {"x": floats(7, 2)})


def test_functions_take_attributes_defaults_and_missing_inputs():
    text = """g (float[4] x) => (float[4] y) { a = local.Outer<slope=0.5>(x)
        b = local.Outer(a, top) y = Sub(a, b) }
        <domain: "local", opset_import: ["": 21, "local": 1]>
        Outer <slope: float = 0.25> (v, top) => (w) {
            u = local.Inner<k: float = @slope>(v) w = Clip(u, "", top) }
        <domain: "local", opset_import: ["": 21]>
        Inner <k> (v) => (w) { w = LeakyRelu<alpha: float = @k>(v) }"""
    model = model_of(text, top=np.float32(0.5))
    (y,) = tosac.compile(model.SerializeToString(), device="sim")(f32(-8, -1, 0.25, 3))
    np.testing.assert_array_equal(y, [-4 + 1, -0.5 + 0.125, 0, 3 - 0.5])


@pytest.mark.parametrize(
    ("name", "gates", "more"),
    [
        ("LSTM", 4, "clip=1.5"),
        ("GRU", 3, "linear_before_reset=1"),
        ("RNN", 1, 'activations=["Relu", "Tanh"]'),
    ],
)
def test_recurrent_layers_in_both_directions_with_lengths(name, gates, more):
    text = f"""g (float[t,b,3] x, int32[b] lengths) => (float[t,2,b,5] y, float[2,b,5] h) {{
        y, h = {name}<hidden_size=5, direction="bidirectional", {more}>(x, W, R, B, lengths) }}"""
    weights = {
        "W": floats(2, 5 * gates, 3),
        "R": floats(2, 5 * gates, 5) / 3,
        "B": floats(2, 10 * gates),
    }
    calls = [
        {"x": floats(max(own), len(own), 3), "lengths": np.int32(own)} for own in ([1], [6, 2, 4])
    ]
    check(model_of(text, **weights), *calls)


def tables(places, pairs):
    angles = floats(places, pairs)
    return {"cos": np.cos(angles), "sin": np.sin(angles)}


@pytest.mark.parametrize("more", ["rotary_interleaved=1, softcap=2.0", "local_window_size=3"])
def test_grouped_attention_with_a_cache_that_grows(more):
    text = f"""g (float[b,s,64] q, float[b,s,32] k, float[b,s,32] v, float[b,2,p,16] pk,
        float[b,2,p,16] pv,
        int64[b,t] mask) => (float[b,s,64] y, float[b,2,t,16] nk, float[b,2,t,16] nv) {{
        sum = ReduceSum<keepdims=0>(mask, axis) less = Sub(sum, one) lengths = Cast<to=6>(less)
        shape = Shape(mask) t = Gather(shape, one) total = Cast<to=6>(t)
        y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2,
            do_rotary=1, {more}>(
            q, k, v, pk, pv, lengths, total, cos, sin) }}"""

    def call(b, s, p):
        new = {name: floats(b, s, width) for name, width in [("q", 64), ("k", 32), ("v", 32)]}
        return new | {
            "pk": floats(b, 2, p, 16),
            "pv": floats(b, 2, p, 16),
            "mask": np.ones((b, s + p), np.int64),
        }

    program = check(
        model_of(text, axis=[1], one=1, **tables(32, 8)),
        call(2, 5, 0),
        call(2, 1, 6),
        call(1, 3, 4),
    )
    assert "attention" in program.source


def test_grouped_attention_in_a_shared_cache_with_sinks():
    text = """g (float[2,1,96] qkv, float[2,1,12,16] pk, float[2,1,12,16] pv,
        int32[2] lengths, int32 total)
        => (float[2,1,64] y, float[2,1,12,16] nk, float[2,1,12,16] nv) {
        y, nk, nv = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=1>(
            qkv, "", "", pk, pv, lengths, total, "", "", "", "", sinks) }"""
    lengths = np.int32([3, 8])
    is_live = (np.arange(12) < lengths[:, None])[:, None, :, None]
    past = {name: floats(2, 1, 12, 16) * is_live for name in ("pk", "pv")}
    check(
        model_of(text, sinks=floats(4)),
        {"qkv": floats(2, 1, 96), "lengths": lengths, "total": np.array(9, np.int32), **past},
    )


@pytest.mark.parametrize(
    ("bits", "zeros"), [(4, "packed"), (4, "floats"), (8, "none"), (2, "none")]
)
def test_a_product_with_weights_of_a_few_bits(bits, zeros, tmp_path):
    rows, depth, blocks = 64, 160, 5
    weights = {
        "W": RNG.integers(0, 256, (rows, blocks, 4 * bits), np.uint8),
        "s": floats(rows, blocks),
        "bias": floats(rows),
    }
    if zeros != "none":
        weights["z"] = (
            RNG.integers(0, 256, (rows, 3), np.uint8) if zeros == "packed" else floats(rows, blocks)
        )
    text = f"""g (float[b,{depth}] x) => (float[b,{rows}] y) {{
        y = com.microsoft.MatMulNBits<K={depth}, N={rows}, bits={bits}, block_size=32>(
            x, W, s, {'""' if zeros == "none" else "z"}, "", bias) }}"""
    program = check(
        model_of(text, **weights), {"x": floats(1, depth)}, {"x": floats(9, depth)}, tolerance=3e-4
    )
    program.save(tmp_path / "bundle")
    stored = sum(each.nbytes for each in weights.values())
    assert (tmp_path / "bundle/weights.safetensors").stat().st_size < 1.5 * stored


FUSED = {
    "skip": ("y, a, c, z = com.microsoft.SkipLayerNormalization<epsilon=1e-5>(x, x, v, v, v)", {}),
    "skip with no mean": (
        'y, "", "", z = com.microsoft.SkipSimplifiedLayerNormalization(x, x, v, v)',
        {},
    ),
    "gelus": (
        "a = com.microsoft.FastGelu(x, v) y = com.microsoft.QuickGelu(a) "
        "z = com.microsoft.BiasGelu(x, v)",
        {},
    ),
    "rotary": (
        "y = com.microsoft.RotaryEmbedding(x, at, cos, sin) z = SimplifiedLayerNormalization(x, v)",
        {"at": [2], **tables(16, 4)},
    ),
    "heads": (
        """y = com.microsoft.MultiHeadAttention<num_heads=2>(x, x, x, bias, mask)
        z = com.microsoft.Attention<num_heads=4, unidirectional=1>(x, W, bias, mask)""",
        {"bias": floats(48), "W": floats(16, 48) / 4},
    ),
    "table": (
        "y = com.microsoft.GatherBlockQuantized<block_size=16, bits=4>(T, mask, scales) "
        "z = Identity(x)",
        {"T": RNG.integers(0, 256, (4, 16), np.uint8), "scales": floats(4, 2)},
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_the_fused_operators_of_onnx_runtime(name):
    nodes, weights = FUSED[name]
    text = (
        f"g (float[b,s,16] x, int32[b,s] mask) => (float[b,s,?] y, float[b,s,16] z) {{ {nodes} }}"
    )
    mask = np.int32(np.arange(6) < [[6], [4]])
    check(model_of(text, v=floats(16), **weights), {"x": floats(2, 6, 16), "mask": mask})


@pytest.mark.parametrize("element", ["int4", "uint4", "float8_e4m3fn"])
def test_quantizing_to_a_narrow_type_and_back(element):
    text = """g (float[3,8] x) => (float[3,8] y) {
        q = QuantizeLinear<axis=1, block_size=4>(x, scale, zero)
            y = DequantizeLinear<axis=1, block_size=4>(q, scale, zero) }"""
    zero = (np.arange(6).reshape(3, 2) * ("int" in element)).astype(element)
    model = model_of(text, scale=np.float32([[0.25, 1], [0.003, 2], [0.5, 0.125]]), zero=zero)
    x = floats(3, 8) * 3
    (got,), (want,) = (
        tosac.compile(model.SerializeToString(), device="sim")(x),
        ReferenceEvaluator(model).run(None, {"x": x}),
    )
    np.testing.assert_array_equal(got, want)
