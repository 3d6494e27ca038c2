use super::*;

type Unary = fn(&Builder, Value) -> Outcome<Value>;
type Binary = fn(&Builder, Value, Value) -> Outcome<Value>;
type Reduction = fn(&Builder, Value, usize) -> Outcome<Value>;

const ELEMENTS: [ElementType; 17] = [
    I1, I4, I8, I16, I32, I48, I64, Ui8, Ui16, F16, Bf16, F32, F64, F8E4M3FN, F8E5M2, F8E8M0FNU,
    F4E2M1FN,
];

/// Pairs each method with the name of its TOSA operation.
macro_rules! methods {
    ($ty:ty: $($name:ident),*) => {
        [$((concat!("tosa.", stringify!($name), " "), Builder::$name as $ty)),*]
    };
}

/// Whatever element types the builder accepts for an operation, MLIR's verifier must accept too.
fn assert_builds(
    name: &str,
    shape: &[u64],
    build: impl Fn(&Builder, Value) -> Outcome<Value>,
) -> Outcome {
    let b = Builder::new();
    let mut results = Vec::new();
    for element in ELEMENTS {
        results.extend(build(&b, b.argument(element, shape)?));
        results.extend(build(&b, b.argument(element, &vec![DYNAMIC; shape.len()])?));
    }
    assert_holds(&b.finish(&results)?.to_string(), name);
    Ok(())
}

#[test]
fn each_method_builds_the_operation_of_its_name() -> Outcome {
    let unary = methods!(Unary: abs, bitwise_not, ceil, clz, cos, erf, exp, floor, identity, log,
        logical_not, negate, reciprocal, rsqrt, sigmoid, sin, tanh);
    let binary = methods!(Binary: add, bitwise_and, bitwise_or, bitwise_xor, equal, greater,
        greater_equal, intdiv, logical_and, logical_left_shift, logical_or, logical_right_shift,
        logical_xor, matmul, maximum, minimum, mul, pow, sub);
    let reductions = methods!(Reduction: argmax, reduce_all, reduce_any, reduce_max, reduce_min,
        reduce_product, reduce_sum, reverse);
    let matrix = &[3, 3];
    for (name, method) in unary {
        assert_builds(name, matrix, method)?;
    }
    for (name, method) in binary {
        assert_builds(name, matrix, |b, x| method(b, x, x))?;
    }
    for (name, method) in reductions {
        assert_builds(name, matrix, |b, x| method(b, x, 1))?;
    }
    for element in ELEMENTS {
        assert_builds("tosa.cast ", matrix, |b, x| b.cast(x, element))?;
        assert_builds("tosa.pad ", matrix, |b, x| {
            b.pad(x, &[1, 0, 0, 2], b.argument(element, &[])?)
        })?;
    }
    assert_builds("tosa.arithmetic_right_shift ", matrix, |b, x| {
        b.arithmetic_right_shift(x, x, true)
    })?;
    assert_builds("tosa.clamp ", matrix, |b, x| b.clamp(x, 0.0, 6.0))?;
    assert_builds("tosa.select ", matrix, |b, x| b.select(b.scalar(true), x, x))?;
    assert_builds("tosa.transpose ", matrix, |b, x| b.transpose(x, &[1, 0]))?;
    assert_builds("tosa.reshape ", matrix, |b, x| b.reshape(x, &[9]))?;
    assert_builds("tosa.slice ", matrix, |b, x| b.slice(x, &[1, 0], &[2, DYNAMIC]))?;
    assert_builds("tosa.tile ", matrix, |b, x| b.tile(x, &[1, 2]))?;
    assert_builds("tosa.concat ", matrix, |b, x| b.concat(&[x, x], 1))?;
    let indices = |b: &Builder| b.argument(I32, &[2, 2]);
    assert_builds("tosa.gather ", &[2; 3], |b, x| b.gather(x, indices(b)?))?;
    assert_builds("tosa.scatter ", &[2; 3], |b, x| b.scatter(x, indices(b)?, x))?;
    for method in [Builder::cumsum as Reduction, Builder::cumprod, Builder::cummax, Builder::cummin]
    {
        assert_builds("\"scan\"", matrix, |b, x| method(b, x, 1))?;
    }
    assert_builds("axis=0 descending", matrix, |b, x| Ok(b.sort(x, 0, Order::Descending)?[1]))?;
    assert_builds("axis=1 k=2", matrix, |b, x| Ok(b.topk(x, 2, 1, Order::Ascending)?[0]))?;
    assert_builds("\"update\"", &[2, 2], |b, x| {
        b.update(x, 1, indices(b)?, x, Some(Combiner::Max))
    })?;
    assert_builds("tosa.fft2d ", &[2; 3], |b, x| Ok(b.fft2d(x, x, &Fft::new())?[1]))?;
    assert_builds("tosa.rfft2d ", &[2; 3], |b, x| Ok(b.rfft2d(x, &Fft::new())?[1]))?;
    assert_builds("tosa.table ", &[256], |b, x| b.table(x, b.argument(I8, &[256])?))
}

#[test]
fn layers_take_each_of_their_element_types() -> Outcome {
    type Layer = fn(&Builder, Value, Value, Value, &Conv) -> Outcome<Value>;
    for (name, method) in methods!(Layer: conv2d, conv3d, depthwise_conv2d, transpose_conv2d) {
        let shape = vec![2; if name == "tosa.conv3d " { 5 } else { 4 }];
        for [input, weight, bias] in [
            [I8, I8, I32],
            [I8, I4, I32],
            [F8E4M3FN, F8E4M3FN, F16],
            [I16, I8, I48],
            [F16; 3],
            [Bf16; 3],
            [F32; 3],
            [F64; 3],
        ] {
            assert_builds(name, &shape, |b, x| {
                let (weight, bias) = (b.argument(weight, &shape)?, b.argument(bias, &[1])?);
                method(b, b.cast(x, input)?, weight, bias, &Conv::new())
            })?;
        }
    }
    let image = &[2; 4];
    assert_builds("tosa.avg_pool2d ", image, |b, x| b.avg_pool2d(x, [2, 1], &AvgPool::new()))?;
    assert_builds("tosa.max_pool2d ", image, |b, x| b.max_pool2d(x, [2, 1], &MaxPool::new()))?;
    for mode in [ResizeMode::Nearest, ResizeMode::Bilinear] {
        assert_builds("tosa.resize ", image, |b, x| {
            b.resize(x, [2, 1, 3, 1], mode, &Resize::new())
        })?;
    }
    for element in [I8, I16, I32, Ui8, Ui16] {
        assert_builds("tosa.rescale ", image, |b, x| {
            b.rescale(x, b.scalar(3i16), b.scalar(2i8), element, &Rescale::new())
        })?;
    }
    Ok(())
}

#[test]
fn block_scaled_values_come_with_their_scales() -> Outcome {
    for (element, length) in [(F4E2M1FN, 64), (F8E4M3FN, DYNAMIC)] {
        let b = Builder::new();
        let left = b.cast_to_block_scaled(b.argument(F32, &[2, 3, length])?, element)?;
        let right = b.cast_to_block_scaled(b.argument(Bf16, &[1, 5, 64])?, element)?;
        let product = b.matmul_t_block_scaled(left, right)?;
        assert_eq!([b.shape(product)?, b.shape(right[1])?], [[2, 3, 5], [1, 5, 2]]);
        assert!(b.cast_from_block_scaled([left[0], right[1]], F32).is_err());
        assert!(b.cast_to_block_scaled(product, element).is_err());
        let back = b.cast_from_block_scaled(left, Bf16)?;
        assert_holds(&b.finish(&[product, back])?.to_string(), "tosa.matmul_t_block_scaled ");
    }
    Ok(())
}

#[test]
fn result_types_are_inferred() -> Outcome {
    let b = Builder::new();
    let (column, row) = (b.argument(F32, &[4, 1])?, b.argument(F32, &[5])?);
    let (cube, bytes) = (b.argument(F16, &[2, 3, 4])?, b.argument(I8, &[6, 6])?);
    let (image, weight) = (b.argument(I16, &[1, 9, 8, 3])?, b.argument(I8, &[5, 3, 2, 3])?);
    let (bias, turned) = (b.argument(I48, &[1])?, b.transpose(cube, &[0, 2, 1])?);
    let conv = Conv::new().pad(&[1, 1, 0, 0]).stride(&[2, 1]);
    let doubling = Resize::new().offset(&[-1, 0]).border(&[1, 0]);
    let cases = [
        (b.add(column, row)?, "4x5xf32"),
        (b.equal(row, column)?, "4x5xi1"),
        (b.select(b.greater(column, b.scalar(0f32))?, row, b.scalar(1f32))?, "4x5xf32"),
        (b.mul(bytes, bytes)?, "6x6xi32"),
        (b.matmul(bytes, bytes)?, "6x6xi32"),
        (b.matmul(cube, turned)?, "2x3x3xf32"),
        (b.matmul_with(cube, turned, &Matmul::new().accumulator(F16))?, "2x3x3xf16"),
        (b.transpose(cube, &[1, 2, 0])?, "3x4x2xf16"),
        (b.reduce_sum(cube, 1)?, "2x1x4xf16"),
        (b.argmax(cube, 1)?, "2x4xi32"),
        (b.reshape(b.reduce_max(row, 0)?, &[])?, "f32"),
        (b.reshape(cube, &[DYNAMIC, 8])?, "3x8xf16"),
        (b.slice(cube, &[0, 1, 1], &[1, DYNAMIC, 2])?, "1x2x2xf16"),
        (b.pad(column, &[1, 2, 0, 4], b.scalar(0f32))?, "7x5xf32"),
        (b.tile(column, &[2, 3])?, "8x3xf32"),
        (b.concat(&[cube, cube, cube], 1)?, "2x9x4xf16"),
        (b.gather(cube, b.argument(I32, &[2, 7])?)?, "2x7x4xf16"),
        (b.rfft2d(b.argument(F32, &[3, 4, 8])?, &Fft::new())?[0], "3x4x5xf32"),
        (b.table(image, b.argument(I16, &[513])?)?, "1x9x8x3xi32"),
        (b.conv2d(image, weight, bias, &conv.clone().dilation(&[1, 3]))?, "1x5x5x5xi48"),
        (b.transpose_conv2d(image, weight, bias, &conv)?, "1x21x9x5xi48"),
        (b.depthwise_conv2d(image, b.argument(I8, &[3, 3, 3, 2])?, bias, &conv)?, "1x5x6x6xi48"),
        (b.avg_pool2d(image, [3, 2], &AvgPool::new().stride(&[3, 2]))?, "1x3x4x3xi16"),
        (b.max_pool2d(image, [2, 2], &MaxPool::new().pad(&[1, 0, 1, 1]))?, "1x9x9x3xi16"),
        (b.resize(image, [4, 2, 1, 1], ResizeMode::Bilinear, &doubling)?, "1x18x8x3xi48"),
    ];
    assert_types(b, &cases).map(drop)
}

#[test]
fn operands_and_constants_keep_their_order_and_values() -> Outcome {
    let b = Builder::new();
    let (x, y) = (b.argument(I32, &[3])?, b.argument(I32, &[3])?);
    let mask = b.constant(&tensor(&[3], &[true, false, true]))?;
    let floats = b.constant(&tensor(&[2], &[1.5f32, -2.0]))?;
    let wide = Tensor::new(I48, vec![2], tensor(&[2], &[-1i64 << 47, 5]).bytes().to_vec());
    let wide = b.constant(&wide.expect("it has two elements"))?;
    let results = [b.sub(y, x)?, b.select(mask, y, x)?, floats, b.scalar(-7i64), wide];
    let text = b.finish(&results)?.to_string();
    assert_holds(&text, "tosa.sub %arg1, %arg0");
    assert_holds(&text, "tosa.select %0, %arg1, %arg0");
    assert_holds(&text, "dense<[true, false, true]> : tensor<3xi1>");
    assert_holds(&text, "dense<[1.500000e+00, -2.000000e+00]> : tensor<2xf32>");
    assert_holds(&text, "dense<-7> : tensor<i64>");
    assert_holds(&text, "dense<[-140737488355328, 5]> : tensor<2xi48>");
    Ok(())
}

#[test]
fn parameters_reach_their_operands_and_attributes() -> Outcome {
    let b = Builder::new();
    let (p, q) = (b.argument(I8, &[1])?, b.argument(I8, &[1])?);
    let (x, bias) = (b.argument(I8, &[2; 4])?, b.argument(I32, &[2])?);
    let (m, shifts) = (b.argument(I8, &[2; 3])?, b.argument(I8, &[2])?);
    let (f, real) = (b.argument(F16, &[2; 4])?, b.argument(F32, &[2; 3])?);
    let ignore = NanMode::Ignore;
    let rescale = Rescale::new().input_zp(p).output_zp(q).rounding(Rounding::Double);
    let results = [
        b.conv2d(x, x, bias, &Conv::new().input_zp(p).weight_zp(q).local_bound(true))?,
        b.matmul_with(m, m, &Matmul::new().a_zp(p).b_zp(q))?,
        b.avg_pool2d(x, [1, 2], &AvgPool::new().input_zp(p).output_zp(q))?,
        b.avg_pool2d(f, [1, 2], &AvgPool::new().accumulator(F16))?,
        b.negate_with(x, p, q)?,
        b.mul_with(bias, bias, q)?,
        b.rescale(x, bias, shifts, I8, &rescale.input_unsigned(true))?,
        b.fft2d(real, real, &Fft::new().inverse(true))?[0],
        b.clamp_with(f, -1.5, 6.0, ignore)?,
        b.maximum_with(f, f, ignore)?,
        b.minimum_with(f, f, ignore)?,
        b.reduce_max_with(f, 0, ignore)?,
        b.reduce_min_with(f, 0, ignore)?,
        b.argmax_with(f, 0, ignore)?,
        b.max_pool2d(f, [1, 1], &MaxPool::new().nan_mode(ignore))?,
    ];
    let text = b.finish(&results)?.to_string();
    for wanted in [
        "tosa.conv2d %arg2, %arg2, %arg3, %arg0, %arg1 {acc_type = i32",
        "local_bound = true",
        "tosa.matmul %arg4, %arg4, %arg0, %arg1",
        "tosa.avg_pool2d %arg2, %arg0, %arg1 {acc_type = i32, kernel = array<i64: 1, 2>",
        "acc_type = f16",
        "tosa.negate %arg2, %arg0, %arg1",
        "tosa.mul %arg3, %arg3, %arg1",
        "tosa.rescale %arg2, %arg3, %arg5, %arg0, %arg1 {input_unsigned = true, \
         output_unsigned = false, per_channel = true, rounding_mode = DOUBLE_ROUND, \
         scale32 = true}",
        "inverse = true",
        "max_val = 6.000000e+00 : f16, min_val = -1.500000e+00 : f16",
    ] {
        assert_holds(&text, wanted);
    }
    assert_eq!(text.matches("nan_mode = IGNORE").count(), 7, "{text}");
    Ok(())
}

#[test]
fn shape_arithmetic_agrees_with_the_compiler() -> Outcome {
    let b = Builder::new();
    let x = b.argument(I8, &[1, 7])?;
    let seven = b.dim(x, 1)?;
    let cases = [
        (b.add_shape(seven, &[2])?, 9),
        (b.sub_shape(seven, &[2])?, 5),
        (b.mul_shape(seven, &[2])?, 14),
        (b.div_floor_shape(seven, &[2])?, 3),
        (b.div_ceil_shape(seven, &[2])?, 4),
        (b.mod_shape(seven, &[5])?, 2),
        (b.min_shape(seven, &[6])?, 6),
        (b.max_shape(seven, &[6])?, 7),
        (b.exp2_shape(seven)?, 128),
        (b.log2_floor_shape(seven)?, 2),
        (b.log2_ceil_shape(seven)?, 3),
        (b.log2_ceil_shape(&[8])?, 3),
        (b.slice_shape(b.const_shape(&[4, 11, 6])?, 1, 1)?, 11),
    ];
    let mut results = Vec::new();
    for (times, wanted) in cases {
        let tiled = b.tile(x, b.concat_shape(&[times, b.const_shape(&[1])?])?)?;
        assert_eq!(b.shape(tiled)?, [wanted, 7]);
        results.push(tiled);
    }
    let outputs = load(&b.finish(&results)?)?.run(&[tensor(&[1, 7], &[3i8; 7])]).expect("it runs");
    for (output, (_, rows)) in outputs.iter().zip(cases) {
        assert_eq!(*output, tensor(&[rows, 7], &vec![3i8; 7 * rows as usize]));
    }
    Ok(())
}
