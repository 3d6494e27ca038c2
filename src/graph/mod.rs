//! A function of `linalg` and `scf` on tensors, as plain data.
//!
//! Passes read a function into a [`Graph`], work on that, and write it back. Nothing but the MLIR
//! passes from one pass to the next.

pub mod attention;
pub mod body;
pub mod combiner;
mod compare;
pub mod condition;
pub mod contraction;
pub mod digits;
mod expand;
pub mod gemv;
pub mod index;
pub mod meaning;
pub mod nest;
pub mod operation;
pub mod range;
pub mod respell;
pub mod scalar;
pub mod size;
mod slope;
pub mod sweep;
pub mod weights;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::{fmt, ops};

use crate::error::Place;
use body::Body;
use index::Index;
use nest::{Nest, TermId};
use operation::Operation;
use scalar::{Element, Scalar};
use size::{Factor, Size};
use weights::{Bytes, Weights};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TensorId(usize);

impl TensorId {
    pub fn number(self) -> usize {
        self.0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    pub element: Element,
    pub shape: Vec<Size>,
}

impl TensorType {
    pub fn count(&self) -> Size {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> Size {
        self.count() * self.element.bytes() as i64
    }
}

/// As MLIR writes it: `tensor<?x3xf32>`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = self.shape.iter().map(|size| size.expression()).collect();
        tosac_runtime::manifest::TensorType { element: self.element, shape }.fmt(f)
    }
}

/// An operation of the source program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    pub place: Option<Place>,
    pub operation: Rc<str>,
}

impl Origin {
    /// Of the operation. A named call goes on to say where that is in the model.
    pub fn name(&self) -> &str {
        self.operation.split(' ').next().unwrap_or_default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    /// A block's argument, or a result of a call or of control flow.
    Given,
    /// A constant small enough to stand in the IR.
    Literal(Bytes),
    /// A constant in the table of weights, by name.
    Weight(String),
    Nest(Rc<Nest>),
}

#[derive(Clone, Debug)]
pub struct Tensor {
    pub ty: TensorType,
    pub definition: Definition,
    pub origins: Vec<Origin>,
}

/// Straight-line code. It may use the tensors of the blocks around it, and any constant.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub args: Vec<TensorId>,
    pub steps: Vec<Step>,
    pub results: Vec<TensorId>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    /// Tensors that it needs whole, in memory. A nest's loads are not among them.
    pub operands: Vec<TensorId>,
    pub results: Vec<TensorId>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    /// Computes its one result, which is defined by a nest.
    Nest,
    /// Runs the kernel of that name, which needs these dimensions and registers.
    Call(String, Vec<Factor>),
    /// The operands start the loop. The first block yields its condition, the second the next values.
    /// The register, if there is one, counts the rounds that are done.
    While(Option<usize>),
    /// The operand chooses the first block or the second.
    If,
}

impl Step {
    pub fn nest(result: TensorId) -> Step {
        Step { kind: StepKind::Nest, operands: vec![], results: vec![result], blocks: vec![] }
    }

    /// Everything that it reads, in its inner blocks too.
    pub fn inputs(&self, tensors: &Tensors) -> BTreeSet<TensorId> {
        let mut found: BTreeSet<TensorId> = self.operands.iter().copied().collect();
        if let Some(id) = self.as_nest() {
            found.extend(tensors.nest(id).loads().map(|(tensor, _)| tensor));
        }
        for block in &self.blocks {
            found.extend(&block.results);
            block.steps.iter().for_each(|inner| found.extend(inner.inputs(tensors)));
        }
        found
    }

    /// The counters of loops that it reads itself.
    pub fn registers(&self, tensors: &Tensors) -> Vec<usize> {
        let leaves = match (&self.kind, self.as_nest().and_then(|id| tensors.try_nest(id))) {
            (StepKind::Call(_, leaves), _) => leaves.clone(),
            (_, Some(nest)) => {
                let indices = nest.terms.iter().flat_map(|(term, _)| term.indices());
                indices.flat_map(|index| index.offset().leaves()).collect()
            }
            _ => Vec::new(),
        };
        let number = |leaf| if let Factor::Register(number) = leaf { Some(number) } else { None };
        leaves.into_iter().filter_map(number).collect()
    }

    /// The register that counts its rounds.
    pub fn counter(&self) -> Option<usize> {
        if let StepKind::While(counter) = self.kind { counter } else { None }
    }

    pub fn as_nest(&self) -> Option<TensorId> {
        (self.kind == StepKind::Nest).then(|| self.results[0])
    }
}

impl Block {
    /// Calls `visit` on the steps in order, those of inner blocks before the step that holds them.
    pub fn walk<'b>(&'b self, visit: &mut impl FnMut(&'b Step)) {
        for step in &self.steps {
            step.blocks.iter().for_each(|block| block.walk(visit));
            visit(step);
        }
    }

    /// Calls `change` on the inner blocks and then on this one.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Block)) {
        for step in &mut self.steps {
            step.blocks.iter_mut().for_each(|block| block.rewrite(change));
        }
        change(self);
    }

    /// Puts steps for the nests that `new` gives before each of its own.
    pub fn put_before_nests<I: IntoIterator<Item = TensorId>>(
        &mut self,
        mut new: impl FnMut(TensorId) -> Option<I>,
    ) {
        for step in std::mem::take(&mut self.steps) {
            let nests = step.as_nest().and_then(&mut new).into_iter().flatten();
            self.steps.extend(nests.map(Step::nest).chain([step]));
        }
    }

    /// The tensors that nests compute, here or further in, producers first.
    pub fn nests(&self) -> Vec<TensorId> {
        let mut nests = Vec::new();
        self.walk(&mut |step| nests.extend(step.as_nest()));
        nests
    }

    /// The tensors that must be in memory in their own layout, here or further in.
    pub fn pinned(&self) -> HashSet<TensorId> {
        let mut pinned: HashSet<TensorId> = self.results.iter().copied().collect();
        self.walk(&mut |step| {
            pinned.extend(&step.operands);
            pinned.extend(step.blocks.iter().flat_map(|block| &block.results));
        });
        pinned
    }
}

/// All tensors of a function, whichever block they belong to.
#[derive(Clone, Debug, Default)]
pub struct Tensors(Vec<Tensor>);

impl Tensors {
    pub fn add(
        &mut self,
        ty: TensorType,
        definition: Definition,
        origins: Vec<Origin>,
    ) -> TensorId {
        self.0.push(Tensor { ty, definition, origins });
        TensorId(self.0.len() - 1)
    }

    pub fn add_nest(&mut self, nest: Nest, origins: Vec<Origin>) -> TensorId {
        let ty = TensorType { element: nest.element(), shape: nest.shape.clone() };
        self.add(ty, Definition::Nest(Rc::new(nest)), origins)
    }

    pub fn ids(&self) -> impl Iterator<Item = TensorId> + use<> {
        (0..self.0.len()).map(TensorId)
    }

    pub fn shape(&self, id: TensorId) -> &[Size] {
        &self[id].ty.shape
    }

    pub fn try_nest(&self, id: TensorId) -> Option<Rc<Nest>> {
        match &self[id].definition {
            Definition::Nest(nest) => Some(nest.clone()),
            _ => None,
        }
    }

    /// The nest of a tensor that a nest step computes.
    pub fn nest(&self, id: TensorId) -> Rc<Nest> {
        self.try_nest(id).expect("a nest step's result is defined by a nest")
    }

    pub fn set_nest(&mut self, id: TensorId, nest: Nest) {
        self[id].ty.element = nest.element();
        self[id].definition = Definition::Nest(Rc::new(nest));
    }

    /// The values of a constant, if they are known.
    pub fn data(&self, id: TensorId, weights: &Weights) -> Option<Bytes> {
        match &self[id].definition {
            Definition::Literal(data) => Some(data.clone()),
            Definition::Weight(name) => weights.get(name),
            _ => None,
        }
    }

    /// Records that `id` now does the work of `other` too.
    pub fn absorb_origins(&mut self, id: TensorId, other: TensorId) {
        let mut origins = [&self[id].origins[..], &self[other].origins[..]].concat();
        origins.sort();
        origins.dedup();
        // Long chains of reshapes would otherwise take quadratic space.
        origins.drain(..origins.len().saturating_sub(64));
        self[id].origins = origins;
    }

    /// The row-major position of `at` in a tensor.
    pub fn position(&self, id: TensorId, at: &[Index]) -> Index {
        Index::flatten(at, self.shape(id))
    }

    /// The element at `at`: a constant if the IR shows its value, else a load.
    pub fn load(&self, body: &mut Body, id: TensorId, at: Vec<Index>) -> TermId {
        let Tensor { ty, definition, .. } = &self[id];
        let known = match definition {
            Definition::Nest(nest) => nest.as_splat(),
            Definition::Literal(data) => (self.position(id, &at).as_constant())
                .filter(|position| (0..ty.count().fixed()).contains(position))
                .map(|position| Scalar::read(ty.element, data, position as usize)),
            _ => None,
        };
        match known {
            Some(value) => body.constant(value),
            None => body.load(id, at, ty.element),
        }
    }

    /// A nest of this shape that loads `source` at `at`.
    pub fn view(&self, source: TensorId, at: Vec<Index>, shape: &[Size]) -> Nest {
        build(shape, Operation::Map, |body, _| body.load(source, at, self[source].ty.element))
    }
}

/// Makes a nest from a function of its loop variables.
pub fn build(
    shape: &[Size],
    operation: Operation,
    value: impl FnOnce(&mut Body, &[Index]) -> TermId,
) -> Nest {
    let reduced = operation.inner_extents();
    let mut body = Body::default();
    let root = value(&mut body, &Index::loops(&[shape, reduced].concat()));
    body.finish(root, shape.to_vec(), operation)
}

impl ops::Index<TensorId> for Tensors {
    type Output = Tensor;
    fn index(&self, id: TensorId) -> &Tensor {
        &self.0[id.0]
    }
}

impl ops::IndexMut<TensorId> for Tensors {
    fn index_mut(&mut self, id: TensorId) -> &mut Tensor {
        &mut self.0[id.0]
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub tensors: Tensors,
    pub body: Block,
}

impl Graph {
    /// The dimensions and registers that its types and nests depend on.
    pub fn leaves(&self) -> Vec<Factor> {
        let nests = self.body.nests().into_iter().flat_map(|id| self.tensors.nest(id).sizes());
        let shapes = self.tensors.0.iter().flat_map(|tensor| tensor.ty.shape.iter().copied());
        nests.chain(shapes).flat_map(Size::leaves).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// For each tensor, the nests that load it.
    pub fn readers(&self) -> HashMap<TensorId, Vec<TensorId>> {
        let mut readers: HashMap<TensorId, Vec<TensorId>> = HashMap::new();
        for id in self.body.nests() {
            for (tensor, _) in self.tensors.nest(id).loads() {
                let known = readers.entry(tensor).or_default();
                known.extend((known.last() != Some(&id)).then_some(id));
            }
        }
        readers
    }

    /// The first register that no loop has.
    pub fn register_count(&self) -> usize {
        let mut count = 0;
        self.body.walk(&mut |step| count = count.max(step.counter().map_or(0, |last| last + 1)));
        count
    }

    /// Drops the steps whose results nothing needs, and returns the tensors that are still used.
    pub fn prune(&mut self) -> HashSet<TensorId> {
        let mut live = HashSet::new();
        prune_block(&mut self.body, &self.tensors, &mut live, &mut HashSet::new());
        live
    }
}

fn prune_block(
    block: &mut Block,
    tensors: &Tensors,
    live: &mut HashSet<TensorId>,
    counters: &mut HashSet<usize>,
) {
    live.extend(&block.results);
    block.steps.reverse();
    block.steps.retain_mut(|step| {
        let is_counted = step.counter().is_some_and(|counter| counters.contains(&counter));
        if !is_counted && !step.results.iter().any(|result| live.contains(result)) {
            return false;
        }
        if let Some(id) = step.as_nest() {
            // Folding turns a nest into a constant, which needs no step.
            let Some(nest) = tensors.try_nest(id) else { return false };
            live.extend(nest.loads().map(|(tensor, _)| tensor));
        }
        live.extend(&step.operands);
        counters.extend(step.registers(tensors));
        step.blocks.iter_mut().for_each(|inner| prune_block(inner, tensors, live, counters));
        true
    });
    block.steps.reverse();
}
