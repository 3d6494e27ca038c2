//! Loops and branches. What passes through them keeps its shape, and loses its known numbers.

use super::{Tensor, Writer};
use crate::builder::Value;
use crate::error::Result;
use crate::graph::size::{Factor, Size};
use crate::runtime::ElementType::{I1, I64};

type Tensors<'a> = Vec<Tensor<'a>>;

fn values(tensors: &[Tensor]) -> Result<Vec<Value>> {
    tensors.iter().map(|it| it.value()).collect()
}

fn like<'a>(tensors: &[Tensor<'a>], values: &[Value]) -> Result<Tensors<'a>> {
    tensors.iter().zip(values).map(|(tensor, &value)| tensor.like(value)).collect()
}

/// Of dimensions and positive numbers alone.
fn is_sum(size: Size) -> bool {
    let is_dimension = |it: Factor| matches!(it.measured().unwrap_or(it), Factor::Dimension(..));
    size.factors().all(is_dimension) && size.terms().iter().all(|it| it.1 > 0)
}

fn conformed(given: &[Tensor], wanted: &[Tensor], between: &str) -> Result<Vec<Value>> {
    ensure!(given.len() == wanted.len(), "the number of values differs between its {between}");
    let own = |(given, wanted): (&Tensor, &Tensor)| {
        let (shape, other) = (given.shape(), wanted.shape());
        ensure!(given.element() == wanted.element(), "a type differs between its {between}");
        // One that has grown by a dimension, such as a cache's, is equal only if that is empty.
        let is_more = |more: Size| more.as_fixed().map_or_else(|| is_sum(more), |it| it > 0);
        let differs = |(a, b): (&Size, &Size)| is_more(*a - b) || is_more(*b - a);
        if shape.len() != other.len() || shape.iter().zip(&other).any(differs) {
            unsupported!("a shape that differs between its {between}: {other:?} and {shape:?}")
        }
        given.conformed(&other, &format!("a shape differs between its {between}"))?.value()
    };
    given.iter().zip(wanted).map(own).collect()
}

impl Writer {
    /// `body` gets the round's number and what the loop carries.
    pub fn counted<'a>(
        &'a self,
        count: Tensor<'a>,
        start: Tensors<'a>,
        body: impl FnOnce(Tensor<'a>, Tensors<'a>) -> Result<Tensors<'a>>,
    ) -> Result<Tensors<'a>> {
        if count.as_fixed().is_some_and(|count| count <= 0) || start.is_empty() {
            return Ok(start);
        }
        let (b, end) = (&self.b, count.cast(I64)?.value()?);
        let last = b.scf_for(
            b.scalar(0i64),
            end,
            b.scalar(1i64),
            values(&start)?,
            |_, round, carried| {
                self.in_region(|| {
                    let round = self.made(I64, Vec::new(), || Ok(round))?;
                    conformed(&body(round, like(&start, &carried)?)?, &start, "rounds")
                })
            },
        )?;
        like(&start, &last)
    }

    /// Goes on while the first of the carried values is true.
    pub fn repeated<'a>(
        &'a self,
        start: Tensors<'a>,
        body: impl FnOnce(Tensors<'a>) -> Result<Tensors<'a>>,
    ) -> Result<Tensors<'a>> {
        let round = |_: &_, carried: Vec<Value>| {
            self.in_region(|| conformed(&body(like(&start, &carried)?)?, &start, "rounds"))
        };
        let last =
            self.b.scf_while(values(&start)?, |_, carried| Ok((carried[0], carried)), round)?;
        like(&start, &last)
    }

    /// A constant condition leaves the other branch out.
    pub fn chosen<'a>(
        &'a self,
        test: Tensor<'a>,
        branch: impl Fn(bool) -> Result<Tensors<'a>>,
    ) -> Result<Tensors<'a>> {
        ensure!(test.element() == I1, "its condition is {}", test.element());
        if let Some(holds) = test.as_fixed() {
            return branch(holds != 0);
        }
        let first = std::cell::OnceCell::new();
        let results = self.b.scf_if(
            test.reshape(&[])?.value()?,
            |_| {
                self.in_region(|| {
                    let results = branch(true)?;
                    values(first.get_or_init(|| results))
                })
            },
            |_| {
                self.in_region(|| {
                    conformed(&branch(false)?, first.get_or_init(Vec::new), "branches")
                })
            },
        )?;
        like(first.get_or_init(Vec::new), &results)
    }

    /// What `build` gives, of which only types and known numbers may be used.
    pub fn rehearsed<T>(&self, build: impl FnOnce() -> T) -> T {
        self.b.rehearse(|| self.in_region(build))
    }
}

impl Tensor<'_> {
    /// With no known numbers, as in a later round of a loop.
    pub fn unknown(self) -> Result<Self> {
        self.like(self.value()?)
    }
}
