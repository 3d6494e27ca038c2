//! The lower stage: every TOSA operation becomes one or a few nests, written from the TOSA 1.0
//! text. Upstream's lowerings and folders are not used; several give wrong values.

mod contraction;
mod elementwise;
mod layout;
mod quantized;
mod reduction;
mod resize;

use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Reduction, TermId};
use crate::graph::read::{Reader, entry, only_block, signless_type};
use crate::graph::scalar::{Element, ElementExt, Scalar, ScalarOp};
use crate::graph::write::{SIGNATURE, replace_entry};
use crate::graph::{Block, Graph, Origin, Step, StepKind, TensorId, TensorType, Tensors, build};
use crate::mlir::{Attr, BlockRef, Builder, Dense, Op, describe_tensor};
use crate::session::Session;

/// Lowers the current operation, and returns its result.
type Rule = fn(&mut Lowering) -> Result<TensorId>;

fn rule(name: &str) -> Option<Rule> {
    let name = name.strip_prefix("tosa.")?;
    Some(match name {
        "identity" | "reshape" => layout::reshape,
        "transpose" => layout::transpose,
        "slice" => layout::slice,
        "reverse" => layout::reverse,
        "tile" => layout::tile,
        "pad" => layout::pad,
        "concat" => layout::concat,
        "gather" => layout::gather,
        "resize" => resize::resize,
        "rescale" => quantized::rescale,
        "table" => quantized::table,
        "argmax" => reduction::argmax,
        "reduce_all" | "reduce_any" | "reduce_max" | "reduce_min" | "reduce_product"
        | "reduce_sum" => reduction::reduce,
        "max_pool2d" => reduction::max_pool,
        "avg_pool2d" => reduction::average_pool,
        "matmul" => contraction::matmul,
        "conv2d" | "conv3d" => contraction::convolution,
        "depthwise_conv2d" => contraction::depthwise,
        "transpose_conv2d" => contraction::transposed,
        _ => return elementwise::formula(name).map(|_| elementwise::lower as Rule),
    })
}

const CONSTANTS: [&str; 3] = ["tosa.const", "arith.constant", "ml_program.global_load_const"];
const STRUCTURE: [&str; 6] = [
    "tosa.const_shape",
    "tosa.while_loop",
    "tosa.cond_if",
    "tosa.yield",
    "func.return",
    "tensor.cast",
];

/// Operations that move unsigned values unchanged, or say how they read them.
const TAKE_UNSIGNED: [&str; 14] = [
    "identity",
    "reshape",
    "transpose",
    "slice",
    "reverse",
    "tile",
    "pad",
    "concat",
    "gather",
    "select",
    "equal",
    "cast",
    "clamp",
    "rescale",
];

pub fn handles(name: &str) -> bool {
    rule(name).is_some() || CONSTANTS.contains(&name) || STRUCTURE.contains(&name)
}

pub fn tosa_to_linalg<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let source = only_block(function)?;
    let mut lowering = Lowering {
        reader: Reader::default(),
        op: function,
        inputs: vec![],
        origins: vec![],
        steps: vec![],
    };
    let body = lowering.block(source, None).map_err(|error| error.or_at(function.place()))?;

    let b = Builder::before(session.context, function);
    let returned = source.ops().last().map(|op| op.operands()).unwrap_or_default();
    let types = |values: &[crate::mlir::Value<'c>], ids: &[TensorId]| -> Vec<_> {
        let declared = |(value, id): (&crate::mlir::Value, &TensorId)| {
            describe_tensor(value.ty()).unwrap_or_else(|_| lowering.tensors()[*id].ty.clone())
        };
        values.iter().zip(ids).map(declared).map(|ty| b.ty(&ty)).collect()
    };
    let signature =
        b.function_type(&types(&source.args(), &body.args), &types(&returned, &body.results));
    function.set_attr(SIGNATURE, signature);
    replace_entry(b, module, function, Graph { tensors: lowering.reader.tensors, body });
    Ok(())
}

/// What a rule needs: the current operation, and a place for new nests.
struct Lowering<'c> {
    reader: Reader<'c>,
    op: Op<'c>,
    /// The operation's tensor operands, in order.
    inputs: Vec<TensorId>,
    origins: Vec<Origin>,
    steps: Vec<Step>,
}

impl<'c> Lowering<'c> {
    /// `bound` gives the block's arguments their values, where they are only other names.
    fn block(&mut self, source: BlockRef<'c>, bound: Option<&[TensorId]>) -> Result<Block> {
        let mut block = Block::default();
        match bound {
            Some(ids) => self.reader.ids.extend(source.args().into_iter().zip(ids.iter().copied())),
            None => block.args = self.reader.given(&source.args(), &[])?,
        }
        let outer = std::mem::take(&mut self.steps);
        for op in source.ops() {
            match op.name().as_str() {
                "func.return" | "tosa.yield" => block.results = self.reader.ids(&op.operands())?,
                "tosa.const_shape" => {}
                _ => self.operation(op).map_err(|error| error.or_at(op.place()))?,
            }
        }
        block.steps = std::mem::replace(&mut self.steps, outer);
        Ok(block)
    }

    fn operation(&mut self, op: Op<'c>) -> Result<()> {
        let name = op.name();
        let origins = vec![Origin { place: op.place(), operation: name.as_str().into() }];
        let mut operands = op.operands();
        operands.retain(|value| !value.defining_op().is_some_and(|op| op.is("tosa.const_shape")));
        let inputs = self.reader.ids(&operands)?;
        if CONSTANTS.contains(&name.as_str()) {
            signless_type(op.result())?;
            // A splat dissolves into its users, and should not show among their sources.
            let from = if name != "ml_program.global_load_const" { &[][..] } else { &origins };
            self.steps.extend(self.reader.constant(op, from)?);
            return Ok(());
        }
        if name == "tosa.while_loop" || name == "tosa.cond_if" {
            return self.control_flow(op, inputs, &origins);
        }
        if name == "tensor.cast" {
            // Shape inference leaves these where it has found a static shape.
            self.op = op;
            let agrees = self.result().ok().is_none_or(|ty| ty == self.tensors()[inputs[0]].ty);
            self.require(agrees, "its operand has another shape")?;
            self.reader.ids.insert(op.result(), inputs[0]);
            return Ok(());
        }
        // Rules rely on MLIR's verifiers, which check only the shapes that are written down.
        for operand in operands {
            signless_type(operand)?;
        }
        let rule = rule(&name).ok_or_else(|| Error::unsupported(format!("operation '{name}'")))?;
        (self.op, self.inputs, self.origins) = (op, inputs, origins);
        if (0..op.operands().len()).any(|i| self.is_unsigned(i))
            && !TAKE_UNSIGNED.contains(&self.name().as_str())
        {
            return Err(Error::unsupported(format!("'{name}' on unsigned integers")));
        }
        let result = rule(self)?;
        self.require(
            self.tensors()[result].ty == self.result()?,
            "the result's type does not follow from the operands",
        )?;
        self.reader.ids.insert(op.result(), result);
        Ok(())
    }

    fn control_flow(
        &mut self,
        op: Op<'c>,
        mut operands: Vec<TensorId>,
        from: &[Origin],
    ) -> Result<()> {
        let is_loop = op.is("tosa.while_loop");
        let bound = (!is_loop).then(|| operands.split_off(1));
        let blocks = op.blocks().into_iter().map(|inner| self.block(inner, bound.as_deref()));
        let blocks: Vec<Block> = blocks.collect::<Result<_>>()?;
        let results = self.reader.given(&op.results(), from)?;
        self.op = op;
        self.require(blocks.len() == 2, "it needs two regions of one block each")?;

        let types =
            |ids: &[TensorId]| ids.iter().map(|&id| &self.tensors()[id].ty).collect::<Vec<_>>();
        let (test, carried) = match is_loop {
            true => (
                &blocks[0].results,
                vec![&operands, &blocks[0].args, &blocks[1].args, &blocks[1].results],
            ),
            false => (&operands, vec![&blocks[0].results, &blocks[1].results]),
        };
        let is_bool =
            matches!(types(test)[..], [ty] if ty.element == Element::I1 && ty.count() == 1);
        self.require(is_bool, "the condition must be one i1")?;
        let agree = carried.iter().all(|ids| types(ids) == types(&results));
        self.require(agree, "its regions must yield the types of its results")?;
        let kind = if is_loop { StepKind::While } else { StepKind::If };
        self.steps.push(Step { kind, operands, results, blocks });
        Ok(())
    }

    /// The operation's name without `tosa.`.
    fn name(&self) -> String {
        self.op.name().trim_start_matches("tosa.").to_owned()
    }

    fn require(&self, holds: bool, otherwise: &str) -> Result<()> {
        if holds {
            Ok(())
        } else {
            Err(Error::invalid(format!("'{}': {otherwise}", self.op.name())))
        }
    }

    fn tensors(&self) -> &Tensors {
        &self.reader.tensors
    }

    fn shape(&self, id: TensorId) -> Vec<i64> {
        self.tensors().shape(id).to_vec()
    }

    fn element(&self, id: TensorId) -> Element {
        self.tensors()[id].ty.element
    }

    fn result(&self) -> Result<TensorType> {
        signless_type(self.op.result())
    }

    fn is_unsigned(&self, operand: usize) -> bool {
        let ty = describe_tensor(self.op.operands()[operand].ty());
        ty.is_ok_and(|ty| ty.element != ty.element.signless())
    }

    fn ints(&self, attribute: &str) -> Result<Vec<i64>> {
        self.op.get(attribute, Attr::ints)
    }

    /// The `axis` attribute, checked against the first operand.
    fn axis(&self) -> Result<usize> {
        let axis = self.op.get("axis", Attr::int)?;
        self.require((0..self.shape(self.inputs[0]).len() as i64).contains(&axis), "no such axis")?;
        Ok(axis as usize)
    }

    /// The `length` values of an operand of shape type.
    fn shape_operand(&self, operand: usize, length: usize) -> Result<Vec<i64>> {
        let values = self.op.operands()[operand].defining_op().and_then(|op| op.attr("values"));
        let values: Vec<i64> = match values.and_then(Attr::dense) {
            Some(Dense::Splat(value)) => vec![value.as_int(); length],
            Some(Dense::Bytes(data)) => {
                (0..data.len() / 8).map(|i| Scalar::read(Element::I64, &data, i).as_int()).collect()
            }
            _ => Vec::new(),
        };
        let fits = values.iter().all(|&value| i32::try_from(value).is_ok());
        self.require(
            values.len() == length && fits,
            "a shape operand has the wrong length or range",
        )?;
        Ok(values)
    }

    /// The operation that takes the greater or lesser of two values, under the `nan_mode`.
    fn extreme(&self, greatest: bool, element: Element) -> ScalarOp {
        let ignores =
            self.op.attr("nan_mode").and_then(Attr::keyword).is_some_and(|mode| mode == "IGNORE");
        let (most, least) = match element.is_float() {
            true if ignores => (ScalarOp::MaxNum, ScalarOp::MinNum),
            true => (ScalarOp::Maximum, ScalarOp::Minimum),
            false if self.is_unsigned(0) => (ScalarOp::MaxUI, ScalarOp::MinUI),
            false => (ScalarOp::MaxSI, ScalarOp::MinSI),
        };
        if greatest { most } else { least }
    }

    fn load(&self, body: &mut Body, id: TensorId, at: &[Index]) -> TermId {
        self.tensors().load(body, id, at.to_vec())
    }

    /// Loads with broadcasting: dimensions align at the end, and those of size 1 repeat.
    fn broadcast(&self, body: &mut Body, id: TensorId, at: &[Index]) -> TermId {
        let shape = self.shape(id);
        let index = |axis: usize| match (at.len() + axis).checked_sub(shape.len()) {
            Some(outer) if shape[axis] != 1 => at[outer].clone(),
            _ => Index::from(0),
        };
        self.load(body, id, &(0..shape.len()).map(index).collect::<Vec<_>>())
    }

    /// The value of a tensor of one element, such as a zero point.
    fn only_value(&self, body: &mut Body, id: TensorId) -> TermId {
        self.broadcast(body, id, &[])
    }

    fn map(
        &mut self,
        shape: &[i64],
        value: impl FnOnce(&Self, &mut Body, &[Index]) -> TermId,
    ) -> Result<TensorId> {
        self.nest(shape, None, value)
    }

    /// `value` takes the result's indices, then those of `extents`.
    fn reduce(
        &mut self,
        shape: &[i64],
        extents: &[i64],
        combiner: ScalarOp,
        value: impl FnOnce(&Self, &mut Body, &[Index]) -> TermId,
    ) -> Result<TensorId> {
        self.nest(shape, Some(Reduction { extents: extents.to_vec(), combiner }), value)
    }

    fn nest(
        &mut self,
        shape: &[i64],
        reduction: Option<Reduction>,
        value: impl FnOnce(&Self, &mut Body, &[Index]) -> TermId,
    ) -> Result<TensorId> {
        let nest = build(shape, reduction, |body, at| value(self, body, at));
        // MLIR's verifiers let some wrong shapes and types through. None may reach a kernel.
        for access in nest.accesses().iter().filter(|access| access.guards.is_empty()) {
            let sizes = self.tensors().shape(access.tensor);
            let inside =
                |(index, size): (&Index, &i64)| index.bounds().0 >= 0 && index.bounds().1 < *size;
            let fits = access.at.len() == sizes.len() && access.at.iter().zip(sizes).all(inside);
            self.require(fits, "the shapes of its operands and result do not fit together")?;
        }
        if !nest.is_well_typed() {
            return Err(Error::unsupported(format!("'{}' on these element types", self.op.name())));
        }
        let id = self.reader.tensors.add_nest(nest, self.origins.clone());
        self.steps.push(Step::nest(id));
        Ok(id)
    }
}

/// The type to compute in: f32 for 16-bit floats, so that targets need only store and convert them.
fn computed(element: Element) -> Element {
    if element.is_half() { Element::F32 } else { element }
}

fn widen(body: &mut Body, value: TermId) -> TermId {
    body.convert(value, computed(body.element(value)))
}

/// The type that sums of products accumulate in.
fn accumulated(element: Element) -> Element {
    if element.is_float() || element == Element::I64 { computed(element) } else { Element::I32 }
}

/// `float` or `int`, by the type.
fn by_type(element: Element, float: ScalarOp, int: ScalarOp) -> ScalarOp {
    if element.is_float() { float } else { int }
}
