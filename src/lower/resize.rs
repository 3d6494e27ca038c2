//! `tosa.resize`.

use super::contraction::sum_type;
use super::{Lowering, by_type};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt};
use crate::mlir::Attr;

/// Output position `i` samples the input at `(i * step + offset) / unit`.
struct Axis {
    unit: i64,
    step: i64,
    offset: i64,
    size: i64,
}

impl Axis {
    fn sample(&self, at: &Index) -> Index {
        at * self.step + self.offset
    }

    fn clamped(&self, b: &mut Body, index: Index) -> Index {
        if index.bounds().0 >= 0 && index.bounds().1 < self.size {
            return index;
        }
        let position = b.position(index);
        let position = b.apply_number(MaxSI, position, 0);
        b.index(position, self.size)
    }

    fn nearest(&self, b: &mut Body, at: &Index) -> Index {
        self.clamped(b, (self.sample(at) * 2 + self.unit).quotient(2 * self.unit))
    }

    /// The two neighbours with their weights, which sum to 1 for floats and to `unit` for integers.
    fn neighbours(&self, b: &mut Body, at: &Index, element: Element) -> [(Index, TermId); 2] {
        let (first, past) =
            (self.sample(at).quotient(self.unit), self.sample(at).remainder(self.unit));
        [(first.clone(), Index::from(self.unit) - &past), (first + 1, past)].map(
            |(index, share)| {
                let mut weight = b.position(share);
                if !element.is_float() {
                    weight = b.convert(weight, element);
                } else {
                    weight = b.apply_as(SIToFP, &[weight], element);
                    weight = b.apply_number(DivF, weight, self.unit);
                }
                (self.clamped(b, index), weight)
            },
        )
    }
}

pub fn resize(l: &mut Lowering) -> Result<TensorId> {
    let (input, result) = (l.inputs[0], l.result()?);
    let (scale, offset) = (l.shape_operand(1, 4)?, l.shape_operand(2, 2)?);
    l.require(scale.iter().all(|&part| part > 0), "its scale must be positive")?;
    let [rows, columns] = [0, 1].map(|i| Axis {
        unit: scale[2 * i],
        step: scale[2 * i + 1],
        offset: offset[i],
        size: l.shape(input)[1 + i],
    });
    let bilinear = l.op.get("mode", Attr::keyword)? == "BILINEAR";
    let wide = sum_type(l)?;
    l.map(&result.shape, |l, b, at| {
        let load = |b: &mut Body, y, x| l.load(b, input, &[at[0].clone(), y, x, at[3].clone()]);
        if !bilinear {
            let (y, x) = (rows.nearest(b, &at[1]), columns.nearest(b, &at[2]));
            let value = load(b, y, x);
            return b.convert(value, result.element);
        }
        let mut sum = None;
        for (y, y_weight) in rows.neighbours(b, &at[1], wide) {
            for (x, x_weight) in columns.neighbours(b, &at[2], wide) {
                let value = load(b, y.clone(), x);
                let value = b.convert(value, wide);
                let value = b.apply(by_type(wide, MulF, MulI), &[value, y_weight]);
                let value = b.apply(by_type(wide, MulF, MulI), &[value, x_weight]);
                sum = Some(
                    sum.map_or(value, |sum| b.apply(by_type(wide, AddF, AddI), &[sum, value])),
                );
            }
        }
        b.convert(sum.expect("there are four neighbours"), result.element)
    })
}
