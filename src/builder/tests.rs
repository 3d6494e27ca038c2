use super::{Builder, Value};
use crate::Error;
use crate::runtime::ElementType::{self, Bf16, F16, F32, F64, I1, I8, I16, I32, I64, Ui8, Ui16};
use crate::runtime::Tensor;

type Outcome<T = ()> = Result<T, Error>;
type Unary = fn(&Builder, Value) -> Outcome<Value>;
type Binary = fn(&Builder, Value, Value) -> Outcome<Value>;
type Reduction = fn(&Builder, Value, usize) -> Outcome<Value>;

const ELEMENTS: [ElementType; 11] = [I1, I8, I16, I32, I64, Ui8, Ui16, F16, Bf16, F32, F64];

/// Pairs each method with the name of its TOSA operation.
macro_rules! methods {
    ($ty:ty: $($name:ident),*) => {
        [$((concat!("tosa.", stringify!($name), " "), Builder::$name as $ty)),*]
    };
}

/// The call must fail with the message, at this line of this file.
macro_rules! assert_mistake {
    ($call:expr, $message:expr) => {
        let error = $call.expect_err("the call is a mistake").to_string();
        assert!(error.contains(&format!("{}:{}:", file!(), line!())), "wrong place: {error}");
        assert!(error.contains($message), "wrong message: {error}");
    };
}

fn assert_holds(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in:\n{text}");
}

/// Whatever element types the builder accepts for an operation, MLIR's verifier must accept too.
fn assert_builds(name: &str, build: impl Fn(&Builder, Value) -> Outcome<Value>) -> Outcome {
    let b = Builder::new();
    let mut results = Vec::new();
    for element in ELEMENTS {
        results.extend(build(&b, b.argument(element, &[3, 3])?));
    }
    assert_holds(&b.finish(&results)?.to_string(), name);
    Ok(())
}

#[test]
fn each_method_builds_the_operation_of_its_name() -> Outcome {
    let unary = methods!(Unary: abs, ceil, cos, erf, exp, floor, log, logical_not, negate,
        reciprocal, rsqrt, sigmoid, sin, tanh);
    let binary = methods!(Binary: add, equal, greater, greater_equal, logical_and, logical_or,
        matmul, maximum, minimum, mul, pow, sub);
    let reductions = methods!(Reduction: reduce_all, reduce_any, reduce_max, reduce_min,
        reduce_product, reduce_sum);
    for (name, method) in unary {
        assert_builds(name, method)?;
    }
    for (name, method) in binary {
        assert_builds(name, |b, x| method(b, x, x))?;
    }
    for (name, method) in reductions {
        assert_builds(name, |b, x| method(b, x, 1))?;
    }
    for element in ELEMENTS {
        assert_builds("tosa.cast ", |b, x| b.cast(x, element))?;
    }
    assert_builds("tosa.select ", |b, x| b.select(b.scalar(true), x, x))?;
    assert_builds("tosa.transpose ", |b, x| b.transpose(x, &[1, 0]))?;
    assert_builds("tosa.reshape ", |b, x| b.reshape(x, &[9]))
}

#[test]
fn result_types_are_inferred() -> Outcome {
    let b = Builder::new();
    let (column, row) = (b.argument(F32, &[4, 1])?, b.argument(F32, &[5])?);
    let (cube, bytes) = (b.argument(F16, &[2, 3, 4])?, b.argument(I8, &[6, 6])?);
    let cases: [(Value, ElementType, &[u64]); 9] = [
        (b.add(column, row)?, F32, &[4, 5]),
        (b.equal(row, column)?, I1, &[4, 5]),
        (b.select(b.greater(column, b.scalar(0f32))?, row, b.scalar(1f32))?, F32, &[4, 5]),
        (b.mul(bytes, bytes)?, I32, &[6, 6]),
        (b.matmul(bytes, bytes)?, I32, &[6, 6]),
        (b.matmul(cube, b.transpose(cube, &[0, 2, 1])?)?, F32, &[2, 3, 3]),
        (b.transpose(cube, &[1, 2, 0])?, F16, &[3, 4, 2]),
        (b.reduce_sum(cube, 1)?, F16, &[2, 1, 4]),
        (b.reshape(b.reduce_max(row, 0)?, &[])?, F32, &[]),
    ];
    for (i, (value, element, shape)) in cases.into_iter().enumerate() {
        assert_eq!((b.element(value)?, &b.shape(value)?[..]), (element, shape), "case {i}");
    }
    // MLIR checks these types against its own inference.
    b.finish(&cases.map(|case| case.0)).map(drop)
}

#[test]
fn operands_and_constants_keep_their_order_and_values() -> Outcome {
    let b = Builder::new();
    let (x, y) = (b.argument(I32, &[3])?, b.argument(I32, &[3])?);
    let mask = b.constant(&Tensor::from_slice(&[3], &[true, false, true]).unwrap())?;
    let floats = b.constant(&Tensor::from_slice(&[2], &[1.5f32, -2.0]).unwrap())?;
    let results = [b.sub(y, x)?, b.select(mask, y, x)?, floats, b.scalar(-7i64)];
    let text = b.finish(&results)?.to_string();
    assert_holds(&text, "tosa.sub %arg1, %arg0");
    assert_holds(&text, "tosa.select %0, %arg1, %arg0");
    assert_holds(&text, "dense<[true, false, true]> : tensor<3xi1>");
    assert_holds(&text, "dense<[1.500000e+00, -2.000000e+00]> : tensor<2xf32>");
    assert_holds(&text, "dense<-7> : tensor<i64>");
    Ok(())
}

#[test]
fn loops_nest_and_use_outer_values() -> Outcome {
    let b = Builder::new();
    let (limit, x) = (b.argument(I32, &[])?, b.argument(I32, &[1])?);
    let [_, x] = b.while_loop(
        [b.scalar(0), x],
        |b, [i, _]| b.greater(limit, i),
        |b, [i, x]| {
            let [x] = b.while_loop([x], |b, [x]| b.greater(i, x), |b, [x]| Ok([b.add(x, i)?]))?;
            Ok([b.add(i, b.scalar(1))?, x])
        },
    )?;
    let text = b.finish(&[x])?.to_string();
    assert_eq!(text.matches("tosa.while_loop").count(), 2, "{text}");
    assert_holds(&text, "tosa.greater %arg0, %arg2");
    assert_holds(&text, "(tensor<1xi1>, !tosa.shape<0>) -> tensor<i1>");
    Ok(())
}

#[test]
fn wrong_types_and_shapes_are_located_errors() -> Outcome {
    let b = Builder::new();
    let (x, y, n) = (b.argument(F32, &[2, 3])?, b.argument(F32, &[2])?, b.argument(I32, &[2, 3])?);
    let (tall, wide) = (b.argument(F32, &[1 << 40, 1])?, b.argument(F32, &[1, 1 << 40])?);
    assert_mistake!(b.add(x, y), "add of tensor<2x3xf32>, tensor<2xf32>: they do not broadcast");
    assert_mistake!(b.mul(x, n), "the element types differ");
    assert_mistake!(b.exp(n), "exp takes elements of f16, bf16, f32, f64, not tensor<2x3xi32>");
    assert_mistake!(b.select(x, x, x), "select's condition takes elements of i1");
    assert_mistake!(b.matmul(x, x), "must be [m, k] and [k, n]");
    assert_mistake!(b.reshape(x, &[5]), "the element counts differ");
    assert_mistake!(b.transpose(x, &[0, 0]), "does not name each dimension once");
    assert_mistake!(b.reduce_sum(x, 2), "it has no axis 2");
    assert_mistake!(b.argument(F32, &[2, 0]), "a dimension of size 0");
    assert_mistake!(b.argument(I8, &[1 << 63]), "overflows");
    assert_mistake!(b.add(tall, wide), "overflows");
    assert_mistake!(b.matmul(tall, wide), "overflows");
    assert_mistake!(b.finish(&[]), "at least one result");
    Ok(())
}

#[test]
fn wrong_loops_are_located_errors_that_leave_nothing_behind() -> Outcome {
    let b = Builder::new();
    let (x, yes) = (b.argument(F32, &[2])?, b.scalar(true));
    let keep = |_: &Builder, carried| Ok(carried);
    let go_on = |_: &Builder, _| Ok(yes);
    assert_mistake!(b.while_loop([x], |_, [x]| Ok(x), keep), "single i1, not tensor<2xf32>");
    assert_mistake!(b.while_loop([x], |b, [x]| b.equal(x, x), keep), "not tensor<2xi1>");
    assert_mistake!(b.while_loop([x], go_on, |_, _| Ok([yes])), "tensor<2xf32> into tensor<i1>");
    assert_mistake!(b.while_loop([x], |b, [x]| b.logical_not(x), keep), "logical_not takes");
    assert_mistake!(b.while_loop([], |_, []| Ok(yes), |_, []| Ok([])), "at least one carried");
    let result = b.abs(x)?;
    let text = b.finish(&[result])?.to_string();
    assert!(!text.contains("while_loop") && !text.contains("equal"), "{text}");
    Ok(())
}

#[test]
fn values_cannot_leave_their_region_or_builder() -> Outcome {
    let (b, other) = (Builder::new(), Builder::new());
    let (x, foreign) = (b.argument(I1, &[])?, other.argument(I1, &[])?);
    let mut escaped = x;
    b.while_loop(
        [x],
        |_, [x]| Ok(x),
        |b, [x]| {
            escaped = b.logical_not(x)?;
            Ok([escaped])
        },
    )?;
    assert_mistake!(b.logical_and(x, foreign), "another builder");
    assert_mistake!(b.logical_not(escaped), "a region that has ended");
    assert_mistake!(b.while_loop([x], |_, _| Ok(escaped), |_, x| Ok(x)), "a region that has ended");
    assert_mistake!(b.finish(&[escaped]), "a region that has ended");
    Ok(())
}

#[test]
fn what_only_mlir_refuses_is_reported_at_its_call() -> Outcome {
    use melior::dialect::ods::tosa::AbsOperationBuilder;

    let b = Builder::new();
    let (x, wrong_type) = (b.argument(F32, &[2])?, super::types::Shaped::new(F32, &[3])?);
    let line = line!() + 1;
    let y = b.operation(&[x], wrong_type, |site| {
        let op = AbsOperationBuilder::new(site.context, site.location);
        op.output(site.result).input_1(site.operands[0]).build().into()
    });
    let error = b.finish(&[y]).expect_err("the shapes differ").to_string();
    assert_holds(&error, &format!("{}:{line}:", file!()));
    assert_holds(&error, "tosa.abs");
    Ok(())
}
