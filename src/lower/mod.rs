//! The lower stage: every operation becomes one or a few nests, written from the TOSA 1.0 text.
//! Upstream's lowerings, folders and shape inference are not used; several give wrong values.

mod arithmetic;
mod assertions;
mod block_scaled;
mod combiner;
mod contraction;
mod control;
mod custom;
mod dimensions;
mod elementwise;
mod empty;
mod fourier;
mod functions;
mod indices;
mod integers;
mod layout;
mod linalg;
mod linalg_in_order;
mod marked;
mod minifloat;
mod narrow;
mod quantized;
mod reduction;
mod region;
mod resize;
mod scalars;
mod scan;
mod shapes;
mod sort;
mod symbolic;
mod tensor;
mod transposed;
mod update;
mod variables;

use std::collections::{BTreeMap, HashMap, HashSet};

use tosac_text::limits::MAX_ELEMENTS;

use crate::error::{Error, Result};
use crate::graph::body::Body;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::graph::size::{Factor, Ratio, Size};
use crate::graph::{Block, Graph, Origin, Step, TensorId, TensorType, Tensors};
use crate::mlir::read::{Reader, entry, only_block, signless_type};
use crate::mlir::write::{NARROWED, REQUIREMENTS, SIGNATURE, STATE, replace_entry};
use crate::mlir::{Attr, BlockRef, Builder, Op, Value, declared};
use crate::session::Session;
use assertions::Assertions;
pub use combiner::COMBINER;
pub use control::OPERATIONS as CONTROL_FLOW;
pub use custom::is_ours;
use dimensions::Demands;
pub use marked::is_marked;
use variables::Variable;

/// Lowers the current operation, and returns its result.
type Rule = fn(&mut Lowering) -> Result<TensorId>;

fn rule(name: &str) -> Option<Rule> {
    if let Some(name) = name.strip_prefix("tensor.") {
        return tensor::rule(name);
    }
    let Some(name) = name.strip_prefix("tosa.") else {
        return match name {
            "linalg.softmax" => Some(reduction::softmax),
            layout::CONVERSION => Some(|l| layout::check_conversion(l.op).map(|()| l.inputs[0])),
            _ => scalars::rule(name),
        };
    };
    Some(match name {
        "identity" => layout::identity,
        "reshape" => layout::reshape,
        "transpose" => layout::transpose,
        "slice" => layout::slice,
        "reverse" => layout::reverse,
        "tile" => layout::tile,
        "pad" => layout::pad,
        "concat" => layout::concat,
        "gather" => layout::gather,
        "scatter" => update::scatter,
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
        "transpose_conv2d" => transposed::convolution,
        _ => return elementwise::formula(name).map(|_| elementwise::lower as Rule),
    })
}

const CONSTANTS: [&str; 3] = ["tosa.const", "arith.constant", "ml_program.global_load_const"];
const TERMINATORS: [&str; 4] = ["func.return", "tosa.yield", "scf.yield", "scf.condition"];
const TRANSFORMS: [&str; 2] = ["tosa.fft2d", "tosa.rfft2d"];

/// Operations that say how they read unsigned values.
const TAKE_UNSIGNED: [&str; 4] = ["equal", "cast", "clamp", "rescale"];

pub fn handles(name: &str) -> bool {
    let listed = [
        &CONSTANTS[..],
        &TERMINATORS,
        &TRANSFORMS,
        &block_scaled::OPERATIONS,
        &control::OPERATIONS,
        &variables::OPERATIONS,
        &region::OPERATIONS,
        &["cf.assert"],
    ];
    rule(name).is_some()
        || shapes::handles(name)
        || listed.iter().any(|names| names.contains(&name))
}

pub fn tosa_to_linalg<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let source = only_block(function)?;
    let declarations = module.children_named("tosa.variable");
    let fixed = dimensions::fixed_by(session.options, &source.args());
    let mut known = fixed.map_err(|error| error.or_at(function.place()))?;
    let (mut asserted, mut narrowed) = (HashSet::new(), Vec::new());
    // Dimensions that turn out to be equal share a symbol from the start of the next attempt, and
    // loops carry the outcome of the assertions that turn out to be in them.
    let (lowering, body) = loop {
        let mut lowering = Lowering::new(session, function, known.clone(), asserted.clone());
        let body = lowering.function(source, &declarations);
        narrowed.append(&mut lowering.demands.narrowed);
        if lowering.demands.known == known && lowering.assertions.conditions == asserted {
            break (lowering, body.map_err(|error| error.or_at(function.place()))?);
        }
        (known, asserted) = (lowering.demands.known, lowering.assertions.conditions);
    };
    let tensors = lowering.reader.tensors;

    let b = Builder::before(session.context, function);
    let returned = source.ops().last().map(|op| op.operands()).unwrap_or_default();
    let [inputs, outputs] =
        [(source.args(), &body.args), (returned, &body.results)].map(|(values, ids)| {
            let ty = |(value, &id): (Value, &TensorId)| {
                let element = declared(value.ty()).map_or(tensors[id].ty.element, |ty| ty.element);
                b.ty(&TensorType { element, shape: tensors.shape(id).to_vec() })
            };
            values.into_iter().zip(ids).map(ty).collect::<Vec<_>>()
        });
    function.remove_attr(REQUIREMENTS);
    crate::mlir::write::add_requirements(b, function, &lowering.demands.requirements);
    if !narrowed.is_empty() {
        function.set_attr(
            NARROWED,
            b.list(&narrowed.iter().map(|it| b.string(it)).collect::<Vec<_>>()),
        );
    }
    function.set_attr(SIGNATURE, b.function_type(&inputs, &outputs));
    if !lowering.variables.is_empty() {
        let initial =
            |variable: &Variable| variable.initial.as_ref().map_or(b.unit(), |name| b.string(name));
        let mut state: Vec<_> = lowering.variables.iter().map(initial).collect();
        if let Some(variable) = lowering.assertions.variable {
            let messages = lowering.assertions.messages.iter().map(|message| b.string(message));
            state[variable] = b.list(&messages.collect::<Vec<_>>());
        }
        function.set_attr(STATE, b.list(&state));
    }
    let combiners = combiner::named_in(function);
    replace_entry(b, module, function, Graph { tensors, body });
    declarations.into_iter().chain(combiners).for_each(Op::erase);
    Ok(())
}

/// What a rule needs: the current operation, and a place for new nests.
struct Lowering<'a, 'c> {
    reader: Reader<'c>,
    session: &'a Session<'c>,
    variables: Vec<Variable>,
    demands: Demands,
    assertions: Assertions<'c>,
    /// Whether every call runs the current operation.
    is_always_reached: bool,
    shapes: HashMap<Value<'c>, Vec<Size>>,
    /// The elements of the integer tensors that are known to depend on shapes alone.
    sizes: HashMap<TensorId, Vec<Size>>,
    /// Those among them whose values may differ from their sizes, which do not wrap.
    wrapping: HashSet<TensorId>,
    /// Likewise for floats of rank 0.
    ratios: HashMap<TensorId, Ratio>,
    op: Op<'c>,
    /// The operation's operands, but for those of shape type.
    inputs: Vec<TensorId>,
    origins: Vec<Origin>,
    steps: Vec<Step>,
}

impl<'a, 'c> Lowering<'a, 'c> {
    fn new(
        session: &'a Session<'c>,
        function: Op<'c>,
        known: BTreeMap<Factor, Size>,
        conditions: HashSet<Value<'c>>,
    ) -> Self {
        Lowering {
            reader: Reader::default(),
            session,
            variables: Vec::new(),
            demands: Demands::knowing(known),
            assertions: Assertions { conditions, ..Assertions::default() },
            is_always_reached: true,
            shapes: HashMap::new(),
            sizes: HashMap::new(),
            wrapping: HashSet::new(),
            ratios: HashMap::new(),
            op: function,
            inputs: Vec::new(),
            origins: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// Lowers the entry function's block. The variables follow its arguments and its results.
    fn function(&mut self, source: BlockRef<'c>, variables: &[Op<'c>]) -> Result<Block> {
        for &op in variables {
            self.declare_variable(op).map_err(|error| error.or_at(op.place()))?;
        }
        if !self.assertions.conditions.is_empty() {
            self.assertions.variable = Some(self.variables.len());
            self.add_variable(
                None,
                TensorType { element: Element::I32, shape: Vec::new() },
                None,
                0,
            );
        }
        let args = source.args().into_iter().enumerate().map(|(i, arg)| self.argument(i, arg));
        let mut args: Vec<TensorId> = args.collect::<Result<_>>()?;
        let mut results = self.inline(source, &args)?;
        args.extend(self.variables.iter().map(|variable| variable.argument));
        for position in 0..self.variables.len() {
            results.push(self.reshaped_last(self.variables[position].current));
        }
        Ok(Block { args, steps: std::mem::take(&mut self.steps), results })
    }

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
        Ok(yielded.into_iter().map(|id| self.reshaped_last(id)).collect())
    }

    fn bind(&mut self, values: &[Value<'c>], ids: &[TensorId]) -> Result<()> {
        self.require(values.len() == ids.len(), "a region has the wrong number of arguments")?;
        for (&value, &id) in values.iter().zip(ids) {
            let id = self.as_declared(id, value, None)?;
            self.reader.ids.insert(value, id);
        }
        Ok(())
    }

    fn operation(&mut self, op: Op<'c>) -> Result<()> {
        let (name, mut operands) = (op.name(), op.operands());
        operands.retain(|value| !self.shapes.contains_key(value));
        let origins = vec![op.origin()];
        (self.op, self.inputs, self.origins) = (op, self.reader.ids(&operands)?, origins);
        if CONSTANTS.contains(&name.as_str()) {
            signless_type(op.result())?;
            // A splat dissolves into its users, and should not show among their sources.
            let from = if name == "ml_program.global_load_const" { &self.origins[..] } else { &[] };
            self.steps.extend(self.reader.constant(op, from)?);
            return Ok(());
        }
        if name == "cf.assert" {
            return self.assertion();
        }
        if control::OPERATIONS.contains(&name.as_str()) {
            let results = self.control_flow()?;
            return self.bind(&op.results(), &results);
        }
        if shapes::handles(&name) {
            let values = self.evaluate_shape()?;
            self.shapes.insert(op.result(), values);
            return Ok(());
        }
        let results = if name.starts_with("tosa.variable_") {
            self.access_variable()?
        } else if op.indexing_maps().is_some() {
            linalg::structured(self)?
        } else if block_scaled::OPERATIONS.contains(&name.as_str()) {
            block_scaled::lower(self)?
        } else if is_ours(op) {
            self.admit_narrow_types()?;
            custom::lower(self)?
        } else if is_marked(op) {
            self.admit_narrow_types()?;
            vec![marked::lower(self)?]
        } else if arithmetic::WITH_TWO_RESULTS.contains(&name.as_str()) {
            vec![scalars::result(self, 0)?, scalars::result(self, 1)?]
        } else if TRANSFORMS.contains(&name.as_str()) {
            self.admit_narrow_types()?;
            fourier::transform(self)?
        } else {
            let rule =
                rule(&name).ok_or_else(|| Error::unsupported(format!("operation '{name}'")))?;
            if let Some(own) = name.strip_prefix("tosa.") {
                if (0..op.operands().len()).any(|i| self.is_unsigned(i))
                    && !TAKE_UNSIGNED.contains(&own)
                    && !narrow::MOVES.contains(&own)
                {
                    return Err(Error::unsupported(format!("'{name}' on unsigned integers")));
                }
                self.admit_narrow_types()?;
            }
            let result = rule(self)?;
            vec![self.wrapped_if_i48(result)?]
        };
        self.bind(&op.results(), &results)
    }

    /// An i48 is held in an i64, so what may outgrow it is wrapped.
    fn wrapped_if_i48(&mut self, result: TensorId) -> Result<TensorId> {
        if !declared(self.op.result().ty()).is_ok_and(|ty| ty.element == Element::I48) {
            return Ok(result);
        }
        match self.name().as_str() {
            "clz" | "logical_right_shift" => {
                Err(Error::unsupported(format!("'{}' on i48", self.op.name())))
            }
            "abs" | "add" | "cast" | "conv2d" | "conv3d" | "depthwise_conv2d" | "intdiv"
            | "logical_left_shift" | "matmul" | "mul" | "negate" | "reduce_product"
            | "reduce_sum" | "sub" | "transpose_conv2d" => {
                self.map(&self.shape(result), |l, b, at| {
                    let value = l.load(b, result, at);
                    let raised = b.apply_number(ScalarOp::Shl, value, 16);
                    b.apply_number(ScalarOp::ShrSI, raised, 16)
                })
            }
            _ => Ok(result),
        }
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

    fn shape(&self, id: TensorId) -> Vec<Size> {
        self.tensors().shape(id).to_vec()
    }

    fn element(&self, id: TensorId) -> Element {
        self.tensors()[id].ty.element
    }

    fn result_element(&self) -> Result<Element> {
        Ok(declared(self.op.result().ty())?.element.signless())
    }

    fn is_unsigned(&self, operand: usize) -> bool {
        let ty = declared(self.op.operand(operand).ty());
        ty.is_ok_and(|ty| matches!(ty.element, Element::Ui8 | Element::Ui16))
    }

    fn ints(&self, attribute: &str) -> Result<Vec<i64>> {
        self.op.get(attribute, Attr::ints)
    }

    /// An attribute that names an axis, checked against the first operand.
    fn axis(&self, attribute: &str) -> Result<usize> {
        let axis = self.op.get(attribute, Attr::int)?;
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
        match self.tensors()[id].ty.count() == 0 {
            // Even a splat has no value to give.
            true => body.load(id, at.to_vec(), self.element(id)),
            false => self.tensors().load(body, id, at.to_vec()),
        }
    }

    /// Loads with broadcasting: dimensions align at the end, and those of size 1 repeat.
    /// The shapes must have been checked.
    fn broadcast(&self, body: &mut Body, id: TensorId, at: &[Index]) -> TermId {
        let shape = self.shape(id);
        let index = |axis: usize| match (at.len() + axis).checked_sub(shape.len()) {
            Some(outer) => at[outer].remainder(shape[axis]),
            None => Index::from(0),
        };
        self.load(body, id, &(0..shape.len()).map(index).collect::<Vec<_>>())
    }

    /// The value of a tensor of one element, such as a zero point.
    fn only_value(&self, body: &mut Body, id: TensorId) -> TermId {
        self.broadcast(body, id, &[])
    }

    fn map(
        &mut self,
        shape: &[Size],
        value: impl FnOnce(&Self, &mut Body, &[Index]) -> TermId,
    ) -> Result<TensorId> {
        self.try_nest(shape, Operation::Map, |l, body, at| Ok(value(l, body, at)))
    }

    /// `value` takes the result's indices, then those of `extents`.
    fn reduce(
        &mut self,
        shape: &[Size],
        extents: &[Size],
        combiner: ScalarOp,
        value: impl FnOnce(&Self, &mut Body, &[Index]) -> TermId,
    ) -> Result<TensorId> {
        self.try_nest(shape, Operation::reduce(extents, combiner), |l, body, at| {
            Ok(value(l, body, at))
        })
    }

    fn try_nest(
        &mut self,
        shape: &[Size],
        operation: Operation,
        value: impl FnOnce(&Self, &mut Body, &[Index]) -> Result<TermId>,
    ) -> Result<TensorId> {
        check_count(&TensorType { element: Element::I8, shape: shape.to_vec() })?;
        let reduced = operation.inner_extents();
        let mut body = Body::default();
        let root = value(self, &mut body, &Index::loops(&[shape, reduced].concat()))?;
        let nest = body.finish(root, shape.to_vec(), operation);
        // MLIR's verifiers let some wrong shapes and types through. None may reach a kernel.
        if !nest.extents().contains(&0.into()) {
            self.demand_inside(&nest)?;
        }
        if nest.terms.iter().any(|(term, _)| outgrows_i32(term)) {
            let name = self.op.name();
            let message = format!("'{name}' has positions as values, which do not fit 32 bits");
            return Err(Error::over_limit(message));
        }
        if !nest.is_well_typed() {
            return Err(Error::unsupported(format!("'{}' on these element types", self.op.name())));
        }
        Ok(self.add_unchecked(nest))
    }

    fn add_unchecked(&mut self, nest: Nest) -> TensorId {
        let nest = empty::without_empty_tensors(self.tensors(), nest);
        let id = self.reader.tensors.add_nest(nest, self.origins.clone());
        self.steps.push(Step::nest(id));
        id
    }
}

/// A position that becomes a value is an i32, and so is a value that becomes a position.
fn outgrows_i32(term: &Term) -> bool {
    fn looks_up_too_far(index: &Index) -> bool {
        index.terms().iter().any(|(atom, _)| match atom {
            Atom::Var(var, extent) => matches!(var, Var::Term(_)) && extent.is_at_least(1 << 31),
            Atom::Quotient(of, _) | Atom::Remainder(of, _) => looks_up_too_far(of),
        })
    }
    matches!(term, Term::Position(index) if index.bounds().1.is_at_least(1 << 31))
        || term.indices().iter().any(looks_up_too_far)
}

/// Dynamic sizes are checked against what kernels need, once those are generated.
fn check_count(ty: &TensorType) -> Result<()> {
    if !ty.count().is_at_least(MAX_ELEMENTS + 1) {
        return Ok(());
    }
    let shape = &ty.shape;
    Err(Error::over_limit(format!(
        "a tensor of shape {shape:?} has more than {MAX_ELEMENTS} elements"
    )))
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
