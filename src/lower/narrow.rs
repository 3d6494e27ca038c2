//! The operations that take int4 and the floats of 8 bits or fewer. Each of those is an i8 in the
//! graph, so an operation that knows nothing of them must not see them.

use super::{Lowering, is_ours, minifloat};
use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::nest::TermId;
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::mlir::{Attr, Op, Value, declared};

pub const MOVES: [&str; 11] = [
    "identity",
    "reshape",
    "transpose",
    "slice",
    "reverse",
    "tile",
    "pad",
    "concat",
    "gather",
    "scatter",
    "select",
];
const PRODUCTS: [&str; 5] = ["matmul", "conv2d", "conv3d", "depthwise_conv2d", "transpose_conv2d"];
const POOLS: [&str; 2] = ["avg_pool2d", "max_pool2d"];

/// The element type that the source gives a value, if it has one of ours.
pub fn element_of(value: Value) -> Option<Element> {
    declared(value.ty()).ok().map(|ty| ty.element)
}

fn elements(op: Op) -> impl Iterator<Item = Element> {
    op.operands().into_iter().chain(op.results()).filter_map(element_of)
}

/// The first narrow type among an operation's operands and results.
pub fn used_by(op: Op) -> Option<Element> {
    elements(op).find(|element| element.is_narrow())
}

/// The low four bits of an integer, as an i8 with their sign.
pub fn to_i4(b: &mut Body, value: TermId) -> TermId {
    let byte = b.convert(value, Element::I8);
    let raised = b.apply_number(ScalarOp::Shl, byte, 4);
    b.apply_number(ScalarOp::ShrSI, raised, 4)
}

impl Lowering<'_, '_> {
    /// Refuses narrow types that the current TOSA operation does not take, and decodes the floats
    /// that it computes with.
    pub(super) fn admit_narrow_types(&mut self) -> Result<()> {
        let (op, name) = (self.op, self.name());
        let (Some(narrow), name) = (used_by(op), name.as_str()) else { return Ok(()) };
        let is_uniform = elements(op).all(|it| it.signless() != Element::I8 || it == narrow);
        let result = op.results().first().and_then(|&result| element_of(result));
        let is_narrow = |element: Option<Element>| element.is_some_and(Element::is_narrow);
        let (is_taken, computes) = match name {
            "cast" => (true, false),
            _ if MOVES.contains(&name) || only_overwrites(op) => (is_uniform, false),
            _ if POOLS.contains(&name) => {
                (narrow != Element::I4 && elements(op).all(|it| it == narrow), true)
            }
            "argmax" | "matmul" => (!is_narrow(result), true),
            _ if PRODUCTS.contains(&name) => {
                (!is_narrow(result) && !is_narrow(element_of(op.operand(2))), true)
            }
            _ => (false, false),
        };
        if !is_taken {
            let name = op.name();
            return Err(Error::unsupported(format!("'{name}' with {narrow} here; cast it first")));
        }
        for (position, operand) in op.operands().into_iter().enumerate() {
            let Some(from) = element_of(operand).filter(|it| computes && it.minifloat().is_some())
            else {
                continue;
            };
            let codes = self.inputs[position];
            self.inputs[position] = self.map(&self.shape(codes), |l, b, at| {
                let code = l.load(b, codes, at);
                minifloat::decode(b, code, from, minifloat::holder(from))
            })?;
        }
        Ok(())
    }

    /// Converts a value to the type of the current operation's result, which has been read.
    pub(super) fn as_result(&self, b: &mut Body, value: TermId) -> TermId {
        match element_of(self.op.result()).expect("the result's type has been read") {
            to if to.minifloat().is_some() => minifloat::encode(b, value, to),
            to => b.convert(value, to.signless()),
        }
    }
}

/// Whether it is an update with no combiner.
fn only_overwrites(op: Op) -> bool {
    let text = |name| op.attr(name).and_then(Attr::string).unwrap_or_default();
    is_ours(op)
        && text("operator_name") == "update"
        && !text("implementation_attrs").contains("combiner=")
}
