//! The lower stage: every TOSA operation becomes one or a few nests, written from the TOSA 1.0
//! text. Upstream's lowerings and folders are not used; several give wrong values.

mod contraction;
mod control;
mod elementwise;
mod fourier;
mod layout;
mod quantized;
mod reduction;
mod resize;
mod scalars;
mod shapes;
mod variables;

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::{Reduction, TermId};
use crate::graph::read::{Reader, entry, only_block, signless_type};
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::graph::write::{SIGNATURE, STATE, replace_entry};
use crate::graph::{Block, Graph, Origin, Step, TensorId, TensorType, Tensors, build};
use crate::mlir::{Attr, BlockRef, Builder, Op, Value, describe_tensor, describe_value};
use crate::session::Session;
use variables::Variable;

/// Lowers the current operation, and returns its result.
type Rule = fn(&mut Lowering) -> Result<TensorId>;

fn rule(name: &str) -> Option<Rule> {
    let Some(name) = name.strip_prefix("tosa.") else { return scalars::rule(name) };
    Some(match name {
        "identity" | "reshape" => layout::reshape,
        "transpose" => layout::transpose,
        "slice" => layout::slice,
        "reverse" => layout::reverse,
        "tile" => layout::tile,
        "pad" => layout::pad,
        "concat" => layout::concat,
        "gather" => layout::gather,
        "scatter" => layout::scatter,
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
const TERMINATORS: [&str; 4] = ["func.return", "tosa.yield", "scf.yield", "scf.condition"];
const TRANSFORMS: [&str; 2] = ["tosa.fft2d", "tosa.rfft2d"];

/// Operations that move unsigned values unchanged, or say how they read them.
const TAKE_UNSIGNED: [&str; 15] = [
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
    "equal",
    "cast",
    "clamp",
    "rescale",
];

pub fn handles(name: &str) -> bool {
    let listed = [
        &CONSTANTS[..],
        &TERMINATORS,
        &TRANSFORMS,
        &control::OPERATIONS,
        &variables::OPERATIONS,
        &["tensor.cast"],
    ];
    rule(name).is_some()
        || shapes::handles(name)
        || listed.iter().any(|names| names.contains(&name))
}

pub fn tosa_to_linalg<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let source = only_block(function)?;
    let mut lowering = Lowering {
        reader: Reader::default(),
        session,
        variables: Vec::new(),
        shapes: HashMap::new(),
        op: function,
        inputs: Vec::new(),
        origins: Vec::new(),
        steps: Vec::new(),
    };
    let declarations = module.children_named("tosa.variable");
    for &op in &declarations {
        lowering.declare_variable(op).map_err(|error| error.or_at(op.place()))?;
    }
    let mut args = lowering
        .reader
        .given(&source.args(), &[])
        .map_err(|error| error.or_at(function.place()))?;
    let mut results =
        lowering.inline(source, &args).map_err(|error| error.or_at(function.place()))?;
    args.extend(lowering.variables.iter().map(|variable| variable.argument));
    results.extend(lowering.variables.iter().map(|variable| variable.current));
    let (tensors, body) = (lowering.reader.tensors, Block { args, steps: lowering.steps, results });

    let b = Builder::before(session.context, function);
    let returned = source.ops().last().map(|op| op.operands()).unwrap_or_default();
    let [inputs, outputs] =
        [(source.args(), &body.args), (returned, &body.results)].map(|(values, ids)| {
            let declared = |(value, &id): (Value, &TensorId)| {
                describe_value(value.ty()).unwrap_or_else(|_| tensors[id].ty.clone())
            };
            values.into_iter().zip(ids).map(|pair| b.ty(&declared(pair))).collect::<Vec<_>>()
        });
    function.set_attr(SIGNATURE, b.function_type(&inputs, &outputs));
    if !lowering.variables.is_empty() {
        let initial =
            |variable: &Variable| variable.initial.as_ref().map_or(b.unit(), |name| b.string(name));
        function
            .set_attr(STATE, b.list(&lowering.variables.iter().map(initial).collect::<Vec<_>>()));
    }
    replace_entry(b, module, function, Graph { tensors, body });
    declarations.into_iter().for_each(Op::erase);
    Ok(())
}

/// What a rule needs: the current operation, and a place for new nests.
struct Lowering<'a, 'c> {
    reader: Reader<'c>,
    session: &'a Session<'c>,
    variables: Vec<Variable>,
    shapes: HashMap<Value<'c>, Vec<i64>>,
    op: Op<'c>,
    /// The operation's operands, but for those of shape type.
    inputs: Vec<TensorId>,
    origins: Vec<Origin>,
    steps: Vec<Step>,
}

impl<'c> Lowering<'_, 'c> {
    /// Lowers a block into the current one, with `args` for its arguments. Returns what it yields.
    fn inline(&mut self, source: BlockRef<'c>, args: &[TensorId]) -> Result<Vec<TensorId>> {
        let (op, origins) = (self.op, self.origins.clone());
        self.bind(&source.args(), &args[..args.len().min(source.args().len())])?;
        let mut yielded = Vec::new();
        for inner in source.ops() {
            if TERMINATORS.contains(&inner.name().as_str()) {
                yielded = self.reader.ids(&inner.operands())?;
            } else {
                self.operation(inner).map_err(|error| error.or_at(inner.place()))?;
            }
        }
        (self.op, self.origins) = (op, origins);
        Ok(yielded)
    }

    fn bind(&mut self, values: &[Value<'c>], ids: &[TensorId]) -> Result<()> {
        let declared: Vec<TensorType> =
            values.iter().map(|&value| signless_type(value)).collect::<Result<_>>()?;
        let agree = declared.iter().eq(ids.iter().map(|&id| &self.tensors()[id].ty));
        self.require(agree, "the result's type does not follow from the operands")?;
        self.reader.ids.extend(values.iter().copied().zip(ids.iter().copied()));
        Ok(())
    }

    fn operation(&mut self, op: Op<'c>) -> Result<()> {
        let (name, mut operands) = (op.name(), op.operands());
        operands.retain(|value| !self.shapes.contains_key(value));
        let origins = vec![Origin { place: op.place(), operation: name.as_str().into() }];
        (self.op, self.inputs, self.origins) = (op, self.reader.ids(&operands)?, origins);
        if CONSTANTS.contains(&name.as_str()) {
            signless_type(op.result())?;
            // A splat dissolves into its users, and should not show among their sources.
            let from = if name == "ml_program.global_load_const" { &self.origins[..] } else { &[] };
            self.steps.extend(self.reader.constant(op, from)?);
            return Ok(());
        }
        if name == "tensor.cast" {
            // Shape inference leaves these where it has found a static shape.
            let agrees =
                self.result().ok().is_none_or(|ty| ty == self.tensors()[self.inputs[0]].ty);
            self.require(agrees, "its operand has another shape")?;
            self.reader.ids.insert(op.result(), self.inputs[0]);
            return Ok(());
        }
        if control::OPERATIONS.contains(&name.as_str()) {
            let results = self.control_flow()?;
            return self.bind(&op.results(), &results);
        }
        // Rules rely on MLIR's verifiers, which check only the shapes that are written down.
        for operand in operands {
            signless_type(operand)?;
        }
        if shapes::handles(&name) {
            self.shapes.insert(op.result(), self.evaluate_shape()?);
            return Ok(());
        }
        let results = if name.starts_with("tosa.variable_") {
            self.access_variable()?
        } else if TRANSFORMS.contains(&name.as_str()) {
            fourier::transform(self)?
        } else {
            let rule =
                rule(&name).ok_or_else(|| Error::unsupported(format!("operation '{name}'")))?;
            if (0..op.operands().len()).any(|i| self.is_unsigned(i))
                && !TAKE_UNSIGNED.contains(&self.name().as_str())
            {
                return Err(Error::unsupported(format!("'{name}' on unsigned integers")));
            }
            vec![rule(self)?]
        };
        self.bind(&op.results(), &results)
    }

    /// The operation's name without `tosa.`.
    fn name(&self) -> String {
        self.op.name().trim_start_matches("tosa.").to_owned()
    }

    fn invalid(&self, message: &str) -> Error {
        Error::invalid(format!("'{}': {message}", self.op.name()))
    }

    fn require(&self, holds: bool, otherwise: &str) -> Result<()> {
        if holds { Ok(()) } else { Err(self.invalid(otherwise)) }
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
        ty.is_ok_and(|ty| matches!(ty.element, Element::Ui8 | Element::Ui16))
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

    /// The operation that takes the greater or lesser of two values, under the `nan_mode`.
    fn extreme(&self, greatest: bool, element: Element) -> ScalarOp {
        let ignores =
            self.op.attr("nan_mode").and_then(Attr::keyword).is_some_and(|mode| mode == "IGNORE");
        let (most, least) = match element.is_float() {
            true if ignores => (ScalarOp::MaxNum, ScalarOp::MinNum),
            true => (ScalarOp::Maximum, ScalarOp::Minimum),
            false if element == Element::I1 => (ScalarOp::Or, ScalarOp::And),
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
        let fits = nest
            .accesses()
            .iter()
            .all(|access| access.stays_within(self.tensors().shape(access.tensor)));
        self.require(fits, "the shapes of its operands and result do not fit together")?;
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

/// The type that sums accumulate in on their way to a result of type `element`.
fn accumulated(element: Element) -> Element {
    if element.is_float() || element == Element::I64 { computed(element) } else { Element::I32 }
}

/// `float` or `int`, by the type.
fn by_type(element: Element, float: ScalarOp, int: ScalarOp) -> ScalarOp {
    if element.is_float() { float } else { int }
}
