//! What the builder has beyond TOSA, but for scans, sorts and updates.

use super::custom::{X, run};
use super::*;

#[test]
fn products_and_reductions_compute() -> Outcome {
    let got = run(X, |b, x| {
        let column = b.constant(&tensor(&[2, 1], &[2f32, 10.]))?;
        let positive = b.greater(x, b.scalar(0f32))?;
        Ok(vec![
            b.einsum("ik,jk->ij", &[x, x])?,
            b.einsum("ij,ij->j", &[x, column])?,
            b.einsum("ii->", &[b.einsum("ik,jk->ij", &[x, x])?])?,
            b.reduce(x, &[1, 0], Combiner::Max)?,
            b.reduce(positive, &[1], Combiner::Min)?,
        ])
    })?;
    let wanted: [&[f32]; 5] =
        [&[23., 11., 11., 42.], &[-4., 42., 6., 54.], &[65.], &[5.], &[1., 0.]];
    assert_eq!(got, wanted);
    Ok(())
}

#[test]
fn windows_and_look_ups_compute() -> Outcome {
    let got = run(X, |b, x| {
        let (rows, columns) =
            (b.constant(&tensor(&[2], &[1, 0]))?, b.constant(&tensor(&[2], &[3, 1]))?);
        Ok(vec![
            b.windows(x, 1, 2, 1, 2)?,
            b.take(x, columns, 1)?,
            b.take_nd(x, &[rows, columns], 0, 0)?,
            b.take_nd(x, &[columns], 1, 1)?,
            b.take_along_axis(x, b.reshape(columns, &[2, 1])?, 1)?,
            b.add(b.iota(b.dim(x, 1)?)?, b.size(x, 1)?)?,
            b.broadcast(rows, &[2, 1])?,
            b.full(&[2, 0], b.scalar(1))?,
        ])
    })?;
    let wanted: [&[f32]; 8] = [
        &[3., 3., 1., 2., -1., 0., 4., 5.],
        &[2., 1., 5., 4.],
        &[5., 1.],
        &[2., 4.],
        &[2., 4.],
        &[4., 5., 6., 7.],
        &[1., 0., 1., 0.],
        &[],
    ];
    assert_eq!(got, wanted);
    Ok(())
}

#[test]
fn a_division_is_rounded_once() -> Outcome {
    let got = run([[41.; 4]; 2], |b, x| {
        Ok(vec![b.div(x, b.scalar(41f32))?, b.fmod(b.scalar(1e10f32), x)?])
    })?;
    assert_eq!(got, [[1.; 8], [1e10 % 41.; 8]]);
    Ok(())
}

#[test]
fn checks_and_names_reach_the_call() -> Outcome {
    let b = Builder::new();
    let (x, y) = (b.argument(F32, &[DYNAMIC])?, b.argument(F32, &[DYNAMIC])?);
    b.set_names(&["left", "right"], &["root"]);
    b.set_origin(Some("the last layer"));
    b.assert_same_size(b.dim(x, 0)?, b.dim(y, 0)?, "the lengths differ")?;
    b.assert(b.greater_equal(x, y)?, "a difference is negative")?;
    let root = b.sqrt(b.sub(x, y)?)?;
    let mut program = load(&b.finish(&[root])?)?;
    assert_eq!(program.manifest().input_names, ["left", "right"]);
    let (five, one, two) =
        (tensor(&[1], &[5f32]), tensor(&[1], &[1f32]), tensor(&[2], &[1f32, 1.]));
    assert_eq!(
        program.run(&[five.clone(), one.clone()]).unwrap()[0].to_vec::<f32>().unwrap(),
        [2.]
    );
    assert!(program.run(&[five.clone(), two]).is_err());
    assert_holds(
        &program.run(&[one, five]).unwrap_err().to_string(),
        "the last layer: a difference is negative",
    );
    Ok(())
}

#[test]
fn mistakes_are_found_at_the_call() -> Outcome {
    let b = Builder::new();
    let x = b.argument(F32, &[2, 3])?;
    assert_mistake!(b.einsum("ij,jk->ik", &[x, x]), "the sizes of j differ");
    assert_mistake!(b.einsum("ij->k", &[x]), "must be an operand's");
    assert_mistake!(b.reduce(x, &[1, 1], Combiner::Add), "not distinct axes");
    assert_mistake!(b.windows(x, 1, 3, 1, 2), "spans 5");
    assert_mistake!(b.take(x, x, 0), "take's indices");
    assert_mistake!(b.bitcast(x, I16), "cannot give i16");
    assert_mistake!(b.with_shape(x, &[DYNAMIC, 4]), "cannot be tensor<?x4xf32>");
    Ok(())
}
