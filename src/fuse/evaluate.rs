//! Computes a nest whose inputs are constants and whose sizes are fixed, a batch of points at a time.

use std::collections::HashMap;
use std::ops::Range;

use super::rearrange::rearranged;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::nest::{Nest, Term};
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::size::Size;
use crate::graph::weights::Bytes;
use crate::graph::{TensorId, Tensors};

const BATCH: i64 = 1024;

/// Whether `nest` is its source's bytes under another shape.
pub fn is_reshape(tensors: &Tensors, nest: &Nest) -> bool {
    nest.as_view().is_some_and(|(source, at)| tensors.is_own_point(nest, source, at))
}

pub fn evaluate(tensors: &Tensors, nest: &Nest, inputs: &HashMap<TensorId, Bytes>) -> Bytes {
    if let Some((source, _)) = nest.as_view().filter(|_| is_reshape(tensors, nest)) {
        return inputs[&source].clone();
    }
    if let Some(data) = rearranged(tensors, nest, inputs) {
        return data.into();
    }
    let (extents, element) =
        (nest.extents().into_iter().map(Size::fixed).collect::<Vec<_>>(), nest.element());
    let (count, run) =
        (extents.iter().product::<i64>(), nest.reduced().iter().product::<Size>().fixed());
    let mut data = Vec::with_capacity((count / run) as usize * element.bytes());
    // Floats are combined in f64, so that a long sum loses nothing to its order.
    let wide = if element.is_float() { Element::F64 } else { element };
    let (mut partial, mut combined) = (None, 0);
    for start in (0..count).step_by(BATCH as usize) {
        let batch = Batch::new(&extents, start..count.min(start + BATCH));
        if let Some((source, at)) = nest.as_view() {
            let (size, source_data) = (element.bytes(), &inputs[&source]);
            for position in batch.positions(tensors, source, at) {
                data.extend_from_slice(&source_data[position * size..][..size]);
            }
            continue;
        }
        for mut value in batch.run(tensors, nest, inputs) {
            if let Some(reduction) = nest.reduction() {
                value =
                    partial.map_or(value, |sum| reduction.combiner.evaluate(wide, &[sum, value]));
                combined = (combined + 1) % run;
                partial = (combined != 0).then_some(value);
                value.element = element;
            }
            if partial.is_none() {
                value.append_to(&mut data);
            }
        }
    }
    data.into()
}

/// Columns with a value for each point of the batch.
struct Batch {
    length: usize,
    loops: Vec<Vec<i64>>,
    terms: Vec<Vec<Scalar>>,
}

impl Batch {
    fn new(extents: &[i64], range: Range<i64>) -> Batch {
        let length = (range.end - range.start) as usize;
        let mut point: Vec<i64> = Index::from(range.start)
            .unflatten(extents)
            .iter()
            .map(|index| index.offset().fixed())
            .collect();
        let mut loops = vec![vec![0; length]; extents.len()];
        for lane in 0..length {
            let mut carry = true;
            for (axis, column) in loops.iter_mut().enumerate().rev() {
                column[lane] = point[axis];
                if carry {
                    carry = point[axis] + 1 == extents[axis];
                    point[axis] = if carry { 0 } else { point[axis] + 1 };
                }
            }
        }
        Batch { length, loops, terms: Vec::new() }
    }

    fn run(
        mut self,
        tensors: &Tensors,
        nest: &Nest,
        inputs: &HashMap<TensorId, Bytes>,
    ) -> Vec<Scalar> {
        let lanes = 0..self.length;
        for (term, element) in &nest.terms {
            let column = match term {
                Term::Constant(value) => vec![*value; self.length],
                Term::Position(index) => {
                    self.index(index).into_iter().map(|i| Scalar::int(*element, i)).collect()
                }
                Term::Load { tensor, at } => {
                    let data = &inputs[tensor];
                    self.positions(tensors, *tensor, at)
                        .map(|position| Scalar::read(*element, data, position))
                        .collect()
                }
                Term::Apply { op, args } => {
                    let apply = |lane: usize| {
                        let values =
                            [0, 1, 2].map(|i| self.terms[args[i.min(args.len() - 1)]][lane]);
                        op.evaluate(*element, &values)
                    };
                    lanes.clone().map(apply).collect()
                }
                Term::Choose { when, then, otherwise } => {
                    let tests: Vec<Vec<i64>> = when.iter().map(|index| self.index(index)).collect();
                    let side = |lane: usize| {
                        if tests.iter().all(|test| test[lane] >= 0) { then } else { otherwise }
                    };
                    lanes.clone().map(|lane| self.terms[*side(lane)][lane]).collect()
                }
                Term::Argument(_) | Term::Tuple(_) => {
                    unreachable!("maps and reductions have neither")
                }
            };
            self.terms.push(column);
        }
        self.terms.pop().unwrap_or_default()
    }

    /// Both sides of a choice are computed here, so positions are clamped.
    fn positions(
        &self,
        tensors: &Tensors,
        tensor: TensorId,
        at: &[Index],
    ) -> impl Iterator<Item = usize> + use<> {
        let last = tensors[tensor].ty.count().fixed() - 1;
        self.index(&tensors.position(tensor, at))
            .into_iter()
            .map(move |position| position.clamp(0, last) as usize)
    }

    fn index(&self, index: &Index) -> Vec<i64> {
        let mut sums = vec![index.offset().fixed(); self.length];
        for (atom, scale) in index.terms() {
            let values: Vec<i64> = match atom {
                Atom::Var(Var::Loop(axis), _) => self.loops[*axis].clone(),
                Atom::Var(Var::Term(id), _) => {
                    self.terms[*id].iter().map(|value| value.as_int()).collect()
                }
                Atom::Var(Var::Register(_), _) => {
                    unreachable!("registers exist only inside kernels")
                }
                Atom::Quotient(of, by) => {
                    self.index(of).iter().map(|value| value.div_euclid(by.fixed())).collect()
                }
                Atom::Remainder(of, by) => {
                    self.index(of).iter().map(|value| value.rem_euclid(by.fixed())).collect()
                }
            };
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * scale.fixed());
        }
        sums
    }
}
