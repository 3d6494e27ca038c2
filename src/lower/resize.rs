//! `tosa.resize`.

use super::contraction::sum_type;
use super::dimensions::NO_ELEMENTS;
use super::{Lowering, by_type};
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::scalar::ScalarOp::*;
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::Size;
use crate::mlir::Attr;

/// Output position `i` samples the input at `(i * step + offset) / unit`.
struct Axis {
    unit: Size,
    step: Size,
    offset: Size,
    size: Size,
}

impl Axis {
    /// Axis `i` of the current operation, and the result's size along it.
    fn new(l: &mut Lowering, i: usize) -> Result<(Axis, Size)> {
        let (scale, size) = (l.shape_operand(1, Some(4))?, l.shape(l.inputs[0])[1 + i]);
        let (offset, border) = (l.shape_operand(2, Some(2))?[i], l.shape_operand(3, Some(2))?[i]);
        let (unit, step) = (scale[2 * i], scale[2 * i + 1]);
        l.demand(unit.min(step) - 1, "its scale must be positive")?;
        l.demand(size - 1, NO_ELEMENTS)?;
        let (unit, step) = (unit.to_dimension().length(), step.to_dimension().length());
        l.demand(-unit + 2048, "its scale's numerator must be at most 2048")?;
        l.demand(unit * 16 - step - 1, "it must shrink by less than 16 times")?;
        l.demand((offset + unit).min(unit * 16 - 1 - offset), "its offset is out of range")?;
        l.demand((border + unit * 16).min(unit - 1 - border), "its border is out of range")?;
        let span = (size.length() - 1) * unit - offset + border;
        l.require(
            span.modulo(step).as_fixed().unwrap_or(0) == 0,
            "its result's size is not whole",
        )?;
        let result = l.extent(span.floor_div(step) + 1)?;
        let longest = size.length().max(result.length());
        l.demand(-longest + 16383, "its heights and widths must be below 16384")?;
        Ok((Axis { unit: unit.to_dimension(), step: step.to_dimension(), offset, size }, result))
    }

    fn sample(&self, at: &Index) -> Index {
        at * self.step + self.offset
    }

    fn clamped(&self, b: &mut Body, index: Index) -> Index {
        if index.is_within(self.size) {
            return index;
        }
        let position = b.position(index);
        let position = b.apply_number(MaxSI, position, 0);
        b.index(position, self.size)
    }

    fn nearest(&self, b: &mut Body, at: &Index) -> Index {
        self.clamped(b, (self.sample(at) * 2 + self.unit).quotient(self.unit * 2))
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
                    let parts = [weight, b.size(self.unit, Element::I32)];
                    let parts = parts.map(|part| b.apply_as(SIToFP, &[part], element));
                    weight = b.apply(DivF, &parts);
                }
                (self.clamped(b, index), weight)
            },
        )
    }
}

pub fn resize(l: &mut Lowering) -> Result<TensorId> {
    let (input, element, [batch, _, _, channels]) =
        (l.inputs[0], l.result_element()?, l.dimensions(0)?);
    let ((rows, height), (columns, width)) = (Axis::new(l, 0)?, Axis::new(l, 1)?);
    let bilinear = l.op.get("mode", Attr::keyword)? == "BILINEAR";
    let wide = sum_type(l)?;
    l.map(&[batch, height, width, channels], |l, b, at| {
        let load = |b: &mut Body, y, x| l.load(b, input, &[at[0].clone(), y, x, at[3].clone()]);
        if !bilinear {
            let (y, x) = (rows.nearest(b, &at[1]), columns.nearest(b, &at[2]));
            let value = load(b, y, x);
            return b.convert(value, element);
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
        b.convert(sum.expect("there are four neighbours"), element)
    })
}
