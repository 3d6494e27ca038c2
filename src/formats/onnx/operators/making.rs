//! Constants, shapes, and tensors that are made from a shape.

use super::Rule::{self, Many, One};
use super::{Node, Tensor};
use crate::error::{Error, Result};
use crate::formats::onnx::tensor::{ENDLESS, Number};
use crate::graph::size::Size;
use crate::runtime::ElementType::{F32, I1, I64};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "Constant" => One(constant),
        "ConstantOfShape" => One(constant_of_shape),
        "Dropout" => Many(dropout),
        "EyeLike" => One(eye_like),
        "Identity" => One(|n| n.input(0)),
        "OneHot" => One(one_hot),
        "Range" => One(range),
        "Shape" => One(shape),
        "Size" => One(|n| n.w.scalar(I64, n.input(0)?.count())),
        "Trilu" => One(triangle),
        _ => return None,
    })
}

fn constant<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    if let Some(tensor) = n.tensor("value")? {
        Ok(tensor)
    } else if let Some(values) = n.longs("value_ints")? {
        n.w.vector(I64, values)
    } else if let Some(values) = n.floats("value_floats")? {
        n.w.vector(F32, &values)
    } else if let Some(value) = n.long("value_int")? {
        n.w.scalar(I64, value)
    } else if n.has("value_float") {
        n.w.scalar(F32, n.float("value_float", 0.0)?)
    } else {
        unsupported!("a constant that is sparse, is of strings, or has no value")
    }
}

fn constant_of_shape<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let value = n.tensor("value")?.map_or_else(|| n.w.scalar(F32, 0), Ok)?;
    value.reshape(&[])?.broadcast(&n.input(0)?.sizes("shape")?)
}

fn dropout<'a>(n: &Node<'a>) -> Result<Vec<Tensor<'a>>> {
    n.ignore(&["ratio", "seed"]);
    let (x, ratio) = (n.input(0)?, n.optional(1).and_then(|it| it.reals("ratio").ok()));
    if n.optional(2).is_some_and(|it| it.as_fixed() != Some(0)) && ratio != Some(vec![0.0]) {
        unsupported!("training, for which it draws random numbers")
    }
    Ok(vec![x, n.w.full(if n.opset() < 10 { x.element() } else { I1 }, &x.shape(), 1)?])
}

/// For each element of a matrix, its column less its row.
fn diagonals(x: Tensor) -> Result<Tensor> {
    x.w.iota(x.size(-1)?)?.sub(x.w.iota(x.size(-2)?)?.unsqueeze(1)?)
}

fn eye_like<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let x = n.input(0)?;
    x.dimensions::<2>()?;
    diagonals(x)?.equal(n.int("k", 0)?)?.cast(n.element("dtype")?.unwrap_or(x.element()))
}

fn triangle<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (x, first) =
        (n.input(0)?, n.optional(1).map_or_else(|| n.w.scalar(I64, 0), |k| k.reshape(&[]))?);
    let own = diagonals(x)?;
    if n.flag("upper", true)? { own.greater_equal(first) } else { own.less_equal(first) }?
        .select(x, 0)
}

fn one_hot<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let (indices, values) = (n.input(0)?.cast(I64)?, n.input(2)?.reshape(&[Size::Fixed(2)])?);
    let depth = n.input(1)?.cast(I64)?.reshape(&[])?.sizes("depth")?[0];
    let axis = indices.unsqueeze(0)?.axis(n.int("axis", -1)?)?;
    let places = indices.less(0)?.select(indices.add(depth)?, indices)?.unsqueeze(axis)?;
    let is_hot = places.equal(n.w.iota(depth)?.along(axis, places.rank())?)?;
    is_hot.select(values.pick(0, 1)?, values.pick(0, 0)?)
}

fn range<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    n.ignore(&["stash_type"]);
    let element = n.input(0)?.element();
    let single = |number| n.input(number)?.reshape(&[])?.wide();
    let (start, limit, step) = (single(0)?, single(1)?, single(2)?);
    let count = if start.is_float() {
        limit.sub(start)?.div(step)?.ceil()?.cast(I64)?.sizes("length")?[0]
    } else {
        let (length, step) = (limit.sub(start)?.sizes("limit")?[0], step.sizes("delta")?[0]);
        match step {
            Size::Fixed(0) => return Err(Error::invalid("its delta is 0")),
            Size::Fixed(..0) => (-length).ceil_div(-step),
            _ if step.is_at_least(0) => length.ceil_div(step),
            _ => unsupported!("a delta whose sign is not known"),
        }
    };
    let mut places = n.w.iota(count.max(0))?.cast(start.element())?;
    if step.as_fixed() != Some(1) {
        places = places.mul(step)?;
    }
    if start.as_fixed() == Some(0) { places } else { places.add(start)? }.cast(element)
}

fn shape<'a>(n: &Node<'a>) -> Result<Tensor<'a>> {
    let shape = n.input(0)?.shape();
    let rank = shape.len() as i64;
    let place = |given: i64| (if given < 0 { given + rank } else { given }).clamp(0, rank) as usize;
    let (start, end) =
        (place(n.long("start")?.unwrap_or(0)), place(n.long("end")?.unwrap_or(ENDLESS)));
    n.w.vector(
        I64,
        &shape[start..end.max(start)].iter().map(|&it| Number::from(it)).collect::<Vec<_>>(),
    )
}
