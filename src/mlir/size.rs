//! Sizes as values of type `index`. Each is computed by plain `arith`, and the last operation
//! carries the expression as text, which is all that our passes read.

use std::collections::HashMap;
use std::rc::Rc;

use melior::ir::Attribute;

use super::{Attr, Builder, Op, Ty, Value};
use crate::graph::index::{Atom, Index, Var};
use crate::graph::size::{Factor, Operator, Size};

pub const SIZE: &str = "tosac.size";

/// The sizes that have a value at some place in a function.
#[derive(Clone, Default)]
pub struct Sizes<'c> {
    /// Each region takes a copy, which shares these, since a function may have thousands.
    shared: Rc<HashMap<Size, Value<'c>>>,
    /// Those that were named while the others were shared.
    own: HashMap<Size, Value<'c>>,
}

impl<'c> Sizes<'c> {
    /// Those of the dimensions, which a function names before anything else.
    pub fn of_dimensions(function: Op<'c>) -> Sizes<'c> {
        let dimension = |op: Op<'c>| {
            let size = op.attr(SIZE)?.size()?;
            matches!(size.as_factor()?, Factor::Dimension(..)).then(|| (size, op.result()))
        };
        let shared = Rc::new(function.children().into_iter().filter_map(dimension).collect());
        Sizes { shared, own: HashMap::new() }
    }

    /// Says that `value` is this dimension or register.
    pub fn define(&mut self, b: Builder<'c>, leaf: Factor, value: Value<'c>) {
        let named = match value
            .defining_op()
            .filter(|op| op.results().len() == 1 && op.blocks().is_empty())
        {
            Some(_) => value,
            None => {
                let itself = Index::from(Atom::Var(Var::Loop(0), Size::Fixed(0)));
                let map = b.affine_map(&[Var::Loop(0)], &[itself]);
                b.op("affine.apply").attr("map", map).operands(&[value]).value(Ty::Index)
            }
        };
        self.name(b, leaf.into(), named);
    }

    fn name(&mut self, b: Builder<'c>, size: Size, value: Value<'c>) -> Value<'c> {
        value.defining_op().into_iter().for_each(|op| op.set_attr(SIZE, b.size_attr(size)));
        let shared = Rc::get_mut(&mut self.shared).filter(|_| !self.own.contains_key(&size));
        shared.unwrap_or(&mut self.own).insert(size, value);
        value
    }

    /// The values of those sizes that a type leaves open.
    pub fn dynamic(&mut self, b: Builder<'c>, shape: &[Size]) -> Vec<Value<'c>> {
        shape.iter().filter(|size| !size.is_fixed()).map(|&size| self.value(b, size)).collect()
    }

    pub fn value(&mut self, b: Builder<'c>, size: Size) -> Value<'c> {
        let known = self.own.get(&size).or_else(|| self.shared.get(&size)).copied();
        if let Some(value) = size.as_fixed().map(|n| b.index(n)).or(known) {
            return value;
        }
        let op = |name, operands: &[Value<'c>]| b.op(name).operands(operands).value(Ty::Index);
        let value = match size.as_factor() {
            Some(Factor::Apply(operator, first, second)) => {
                let x = self.value(b, first);
                match operator {
                    Operator::FloorDiv => op("arith.floordivsi", &[x, self.value(b, second)]),
                    Operator::Min => op("arith.minsi", &[x, self.value(b, second)]),
                    Operator::Max => op("arith.maxsi", &[x, self.value(b, second)]),
                    Operator::Exp2 => op("arith.shli", &[b.index(1), x]),
                    Operator::Log2 => op("arith.subi", &[b.index(63), op("math.ctlz", &[x])]),
                    Operator::Broadcast => {
                        let both = [x, self.value(b, second)];
                        op("arith.minsi", &[op("arith.maxsi", &both), op("arith.muli", &both)])
                    }
                    _ => op("arith.maxsi", &[x, b.index(0)]),
                }
            }
            Some(_) => unreachable!("{size} is defined before it is used"),
            None => {
                let mut terms = Vec::new();
                for (factors, scale) in size.terms() {
                    let scale = (scale != 1 || factors.is_empty()).then_some(Size::Fixed(scale));
                    let parts = factors.into_iter().map(Size::from).chain(scale);
                    let parts = parts.map(|part| self.value(b, part));
                    terms.extend(parts.reduce(|x, y| op("arith.muli", &[x, y])));
                }
                terms.into_iter().reduce(|x, y| op("arith.addi", &[x, y])).expect("it is not 0")
            }
        };
        self.name(b, size, value)
    }
}

impl<'c> Builder<'c> {
    pub fn size_attr(self, size: Size) -> Attribute<'c> {
        self.string(&size.text())
    }
}

impl Attr<'_> {
    pub fn size(self) -> Option<Size> {
        Size::parse(&self.string()?)
    }
}

impl Value<'_> {
    /// The size that a constant, or a value from [`Sizes`], stands for.
    pub fn size(self) -> Option<Size> {
        let op = self.defining_op()?;
        match op.attr(SIZE) {
            Some(text) => text.size(),
            None => op.attr("value").filter(|_| op.is("arith.constant"))?.int().map(Size::Fixed),
        }
    }
}
