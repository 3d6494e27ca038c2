use super::*;

/// The results of a program of one f32 matrix, as f32.
pub(super) fn run(
    values: [[f32; 4]; 2],
    build: impl FnOnce(&Builder, Value) -> Outcome<Vec<Value>>,
) -> Outcome<Vec<Vec<f32>>> {
    let b = Builder::new();
    let results = build(&b, b.argument(F32, &[2, DYNAMIC])?)?;
    let results: Vec<Value> =
        results.into_iter().map(|it| b.cast(it, F32)).collect::<Outcome<_>>()?;
    let outputs =
        load(&b.finish(&results)?)?.run(&[tensor(&[2, 4], &values.concat())]).expect("it runs");
    Ok(outputs.iter().map(|it| it.to_vec().expect("they are f32")).collect())
}

pub(super) const X: [[f32; 4]; 2] = [[3.0, 1.0, 3.0, 2.0], [-1.0, 4.0, 0.0, 5.0]];

#[test]
fn scans_and_reductions_compute() -> Outcome {
    let got = run(X, |b, x| {
        let (zero, one) = (b.scalar(0f32), b.scalar(1f32));
        let recurrence = |b: &Builder, [a0, h0]: [Value; 2], [a1, h1]: [Value; 2]| {
            Ok([b.mul(a0, a1)?, b.add(b.mul(h0, a1)?, h1)?])
        };
        let [_, states] = b.scan_by([x, x], [one, zero], 1, &Scan::new(), recurrence)?;
        let [sum, product] = b.reduce_by([x, x], [zero, one], 1, |b, x, y| {
            Ok([b.add(x[0], y[0])?, b.mul(x[1], y[1])?])
        })?;
        let later = b.scan(x, 1, Combiner::Add, &Scan::new().reverse(true).exclusive(true))?;
        Ok(vec![
            b.cumsum(x, 1)?,
            b.cumprod(x, 0)?,
            b.cummax(x, 1)?,
            b.cummin(x, 1)?,
            later,
            states,
            sum,
            product,
        ])
    })?;
    let wanted: [&[f32]; 8] = [
        &[3., 4., 7., 9., -1., 3., 3., 8.],
        &[3., 1., 3., 2., -3., 4., 0., 10.],
        &[3., 3., 3., 3., -1., 4., 4., 5.],
        &[3., 1., 1., 1., -1., -1., -1., -1.],
        &[6., 5., 2., 0., 9., 5., 5., 0.],
        &[3., 4., 15., 32., -1., 0., 0., 5.],
        &[9., 8.],
        &[18., 0.],
    ];
    assert_eq!(got, wanted);
    Ok(())
}

#[test]
fn sorts_and_updates_compute() -> Outcome {
    let got = run(X, |b, x| {
        let [_, following] = b.sort_by_first([x, b.cumsum(x, 1)?], 1, Order::Ascending)?;
        let indices = b.constant(&tensor(&[4], &[2, 0, 2, 9]))?;
        let updates =
            [b.update(x, 1, indices, x, None)?, b.update(x, 1, indices, x, Some(Combiner::Add))?];
        Ok([
            &b.sort(x, 1, Order::Ascending)?[..],
            &b.topk(x, 2, 1, Order::Descending)?,
            &[following],
            &updates,
        ]
        .concat())
    })?;
    let wanted: [&[f32]; 7] = [
        &[1., 2., 3., 3., -1., 0., 4., 5.],
        &[1., 3., 0., 2., 0., 2., 1., 3.],
        &[3., 3., 5., 4.],
        &[0., 2., 3., 1.],
        &[4., 9., 3., 7., -1., 3., 3., 8.],
        &[1., 1., 3., 2., 4., 4., 0., 5.],
        &[4., 1., 9., 2., 3., 4., -1., 5.],
    ];
    assert_eq!(got, wanted);
    Ok(())
}

#[test]
fn mistakes_are_located_errors() -> Outcome {
    let b = Builder::new();
    let (x, y, n) = (b.argument(F32, &[2, 3])?, b.argument(F32, &[2, 4])?, b.argument(I32, &[3])?);
    let (zero, add) =
        (b.scalar(0f32), |b: &Builder, [x]: [Value; 1], [y]: [Value; 1]| Ok([b.add(x, y)?]));
    assert_mistake!(b.cumsum(x, 2), "it has no axis 2");
    assert_mistake!(b.cumsum(b.argument(I48, &[2])?, 0), "has no sums or products");
    assert_mistake!(b.topk(x, 4, 1, Order::Ascending), "axis 1 has no 4 elements");
    assert_mistake!(b.sort_by_first([x, y], 1, Order::Ascending), "their shapes differ");
    assert_mistake!(b.update(x, 0, n, y, None), "they differ outside axis 0");
    assert_mistake!(b.update(x, 1, n, y, None), "is no index for each of");
    assert_mistake!(b.update(x, 1, x, x, None), "indices takes elements of i32, i64");
    assert_mistake!(b.reduce_by([x], [x], 1, add), "must be a constant of one f32");
    assert_mistake!(b.reduce_by([x], [zero], 1, |b, _, _| Ok([b.scalar(0)])), "(tensor<i32>)");
    assert_mistake!(b.reduce_by([x], [zero], 1, |_, _, _| Ok([zero])), "cannot use outer values");
    b.reduce_by([x], [zero], 1, add).map(drop)
}
