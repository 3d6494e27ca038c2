//! The kernel layer: indices that outgrow 32 bits, in tensors of more than 2^31 elements.
//!
//! Such an index is a base of 64 bits, and the sum in 32 bits of all its terms that fit. Every other
//! index is computed as in any kernel, and a kernel with no such tensor never comes here.

use super::kernel::{INDEX, Kernel, Key};
use crate::graph::Tensors;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::scalar::{Element, Scalar, ScalarOp};
use crate::graph::size::{Factor, Size};
use crate::mlir::Value;
use crate::target::Machine;

const LONG: Element = Element::I64;

/// A parameter has 32 bits, so a long size comes as two digits of this base.
const DIGIT: i64 = 1 << 30;

/// What a dynamic dimension is taken for, if the user expects large tensors.
const LARGE_DIMENSION: i64 = 1 << 32;

/// Whether a kernel on these tensors may need long indices. Tiles reach past a tensor's end.
pub fn may_be_needed(machine: &Machine, tensors: &Tensors) -> bool {
    let is_big = |id| {
        let loops = tensors.try_nest(id).map(|nest| nest.reduced().to_vec()).unwrap_or_default();
        loops.into_iter().chain([tensors[id].ty.count()]).any(|size| size.is_at_least(1 << 29))
    };
    machine.has_long_indices() && (machine.expects_large_tensors || tensors.ids().any(is_big))
}

impl<'c> Kernel<'_, 'c> {
    /// An index for which this is false is checked instead, by `must_fit`.
    fn outgrows(&self, index: &Index) -> bool {
        let is_too_big = |size: Size| {
            let counts = size.leaves().iter().any(|leaf| matches!(leaf, Factor::Register(_)));
            let dimension = if self.machine.expects_large_tensors { LARGE_DIMENSION } else { 1 };
            let value = size.value_at(&|_, _| dimension);
            !counts && value.map_or(dimension > 1, |value| value > i32::MAX.into())
        };
        let (low, high) = index.bounds();
        is_too_big(high) || is_too_big(-low - 1)
    }

    /// Whether the index, or a step on the way to it, needs 64 bits.
    pub(super) fn is_long(&self, index: &Index) -> bool {
        let has_long_step = |(atom, scale): &(Atom, Size)| {
            self.outgrows(&(*scale).into()) || self.is_long_atom(atom)
        };
        self.may_be_long
            && (self.outgrows(index)
                || self.outgrows(&(index - index.offset()))
                || self.outgrows(&index.offset().into())
                || index.terms().iter().any(has_long_step))
    }

    fn is_long_atom(&self, atom: &Atom) -> bool {
        match atom {
            Atom::Var(Var::Register(number), _) => self.registers[*number].ty() != self.b.ty(INDEX),
            Atom::Var(..) => false,
            Atom::Quotient(of, by) | Atom::Remainder(of, by) => {
                self.is_long(&of.lifted(*by).0) || self.outgrows(&(*by).into())
            }
        }
    }

    /// The value of an index: an i64 if it needs that, and otherwise an i32.
    pub(super) fn index_of_any_width(&mut self, index: &Index) -> Value<'c> {
        if self.is_long(index) { self.long(index) } else { self.index(index) }
    }

    /// The values of two indices, in one type.
    pub(super) fn indices_alike(&mut self, indices: [&Index; 2]) -> [Value<'c>; 2] {
        let is_long = indices.iter().any(|index| self.is_long(index));
        indices.map(|index| if is_long { self.long(index) } else { self.index(index) })
    }

    /// The lesser of `index` and `extent - 1`. It has 32 bits again if `extent` allows that.
    pub(super) fn long_clamp(&mut self, index: &Index, extent: Size) -> Value<'c> {
        let last = Index::from(extent - 1);
        let operands = [self.long(index), self.long(&last)];
        let least = self.apply_to_longs(ScalarOp::MinUI, operands);
        if self.outgrows(&last) {
            return least;
        }
        self.must_fit(&last);
        self.apply(ScalarOp::TruncI, &[least], INDEX)
    }

    /// The value of an index as an i64.
    pub(super) fn long(&mut self, index: &Index) -> Value<'c> {
        self.cached_one(Key::Long(index.clone()), |k| {
            if !k.is_long(index) {
                let short = k.index(index);
                return k.widen(short);
            }
            let (offset, constant) = (index.offset(), index.offset().constant_part());
            if let Some(size) = index.as_size() {
                return k.long_size(size);
            }
            if let Some(atom) = index.as_atom() {
                return k.long_atom(atom);
            }
            let (name, left, right) = match index.terms() {
                _ if constant != 0 => ("arith.addi", index - constant, constant.into()),
                _ if offset != 0 => ("arith.addi", index - offset, offset.into()),
                [(atom, scale)] => ("arith.muli", atom.clone().into(), Index::from(*scale)),
                _ => {
                    let rest = k.short_part(index);
                    ("arith.addi", index - &rest, rest)
                }
            };
            let operands = [k.long(&left), k.long(&right)];
            k.b.op(name).operands(&operands).attr("overflowFlags", k.b.no_signed_wrap()).value(LONG)
        })
    }

    /// The terms of a sum that fit 32 bits together, or else its least one.
    fn short_part(&self, sum: &Index) -> Index {
        let term = |(atom, scale): &(Atom, Size)| Index::from(atom.clone()) * scale;
        let mut terms: Vec<Index> = sum.terms().iter().map(term).collect();
        terms.sort_by_cached_key(|term| {
            let (low, high) = term.bounds();
            (self.is_long(term), (high - low).typical())
        });
        let longer = |part: Index, term: &Index| {
            Some(&part + term).filter(|more| !self.is_long(more)).unwrap_or(part)
        };
        terms[1..terms.len() - 1].iter().fold(terms[0].clone(), longer)
    }

    fn long_atom(&mut self, atom: &Atom) -> Value<'c> {
        let (of, by) = match atom {
            Atom::Var(Var::Register(number), _) => return self.widen(self.registers[*number]),
            Atom::Var(..) => {
                unreachable!("a nest's variables are substituted before they get here")
            }
            Atom::Quotient(of, by) | Atom::Remainder(of, by) => (of, *by),
        };
        if !self.is_long_atom(atom) {
            let short = self.index_as_it_is(&atom.clone().into());
            return self.widen(short);
        }
        let (dividend, lift) = of.lifted(by);
        // The divisor is 0 only for a tensor that is empty, and so not loaded.
        let by = if by.is_fixed() { by } else { by.length().max(1) };
        let operands = [self.long(&dividend), self.long(&by.into())];
        if matches!(atom, Atom::Remainder(..)) {
            return self.apply_to_longs(ScalarOp::RemUI, operands);
        }
        let quotient = self.apply_to_longs(ScalarOp::DivUI, operands);
        if lift == 0 {
            return quotient;
        }
        let operands = [quotient, self.long(&lift.into())];
        self.apply_to_longs(ScalarOp::SubI, operands)
    }

    fn long_size(&mut self, size: Size) -> Value<'c> {
        if let Some(value) = size.as_fixed() {
            return self.scalar(Scalar::int(LONG, value));
        }
        let [high, base, low] =
            [size.floor_div(DIGIT), DIGIT.into(), size.modulo(DIGIT)].map(|digit| {
                let digit = self.parameter(digit);
                self.widen(digit)
            });
        let raised = self.apply(ScalarOp::MulI, &[high, base], LONG);
        self.apply(ScalarOp::AddI, &[raised, low], LONG)
    }

    fn widen(&mut self, value: Value<'c>) -> Value<'c> {
        match value.size().and_then(Size::as_fixed) {
            Some(constant) => self.scalar(Scalar::int(LONG, constant)),
            None if value.ty() == self.b.ty(LONG) => value,
            None => self.apply(ScalarOp::ExtSI, &[value], LONG),
        }
    }

    fn apply_to_longs(&mut self, op: ScalarOp, args: [Value<'c>; 2]) -> Value<'c> {
        let value = self.apply(op, &args, LONG);
        self.mark_as_index(value)
    }
}
