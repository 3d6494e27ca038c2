//! Computes a value inside its consumer, where each element is wanted at most once.
//!
//! A value that is wanted at several indices stays a tensor: recomputing it would make the code
//! grow exponentially along a chain.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::graph::attention;
use crate::graph::body::Body;
use crate::graph::index::{Atom, Index, Var, compose};
use crate::graph::nest::{Access, Guard, Nest, TermId};
use crate::graph::operation::{Kind, Operation, Sort, Update};
use crate::graph::scalar::ElementExt;
use crate::graph::size::Size;
use crate::graph::{Block, Graph, TensorId, Tensors, build};
use crate::mlir::Op;
use crate::session::Session;

/// Keeps compile time linear, and recursion over terms shallow.
const NEST_SIZE_LIMIT: usize = 400;
const INDEX_SIZE_LIMIT: usize = 64;

/// Where a tensor is wanted, in the loop variables of the nest `root` that will compute it.
#[derive(Clone, PartialEq)]
struct Want {
    root: TensorId,
    at: Vec<Index>,
    guards: Vec<Guard>,
}

pub fn inline_producers<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    session.rewrite(module, |graph| {
        let roots = choose(graph, session.machine.max_tensors / 2);
        let (nests, tensors) = (graph.body.nests(), &mut graph.tensors);
        for &id in &nests {
            match roots.get(&id) {
                Some(&root) => tensors.absorb_origins(root, id),
                None => {
                    let nest = tensors.nest(id);
                    let mut merger = Merger { tensors, roots: &roots, values: HashMap::new() };
                    let merged = build(&nest.shape, nest.operation.clone(), |body, at| {
                        merger.value(body, &nest, at)
                    });
                    tensors.set_nest(id, merged);
                }
            }
        }
        Ok(())
    })
}

/// For each nest to inline, the nest that it ends up in.
fn choose(graph: &Graph, max_tensors: usize) -> HashMap<TensorId, TensorId> {
    let (nests, tensors) = (graph.body.nests(), &graph.tensors);
    let (blocks, epilogues) = (block_numbers(&graph.body), narrowing_epilogues(tensors, &nests));
    // `None` once a tensor is wanted in two ways, or in a way that needs it stored.
    let mut wants: HashMap<TensorId, Option<Want>> =
        graph.body.pinned().into_iter().map(|id| (id, None)).collect();
    let mut grown: HashMap<TensorId, (usize, HashSet<TensorId>)> = HashMap::new();
    let mut roots = HashMap::new();
    // The results of one operation compute a producer once, so they count as one nest.
    let mut leader: Option<TensorId> = None;
    for &id in nests.iter().rev() {
        let nest = tensors.nest(id);
        let fits = |want: &Want| {
            let (size, loaded) = &grown[&want.root];
            size + nest.size() <= NEST_SIZE_LIMIT
                && loaded.len() + nest.loads().count() <= max_tensors
                && want.at.iter().all(|index| index.size() <= INDEX_SIZE_LIMIT)
                && blocks[&want.root] == blocks[&id]
        };
        let inlined = wants
            .remove(&id)
            .flatten()
            .filter(|want| nest.is_map() && !epilogues.contains(&id) && fits(want));
        roots.extend(inlined.as_ref().map(|want| (id, want.root)));
        let sibling =
            leader.filter(|&it| blocks[&it] == blocks[&id] && tensors.nest(it).is_sibling(&nest));
        if !nest.is_map() {
            leader = sibling.or(Some(id));
        }
        let here = inlined.unwrap_or_else(|| Want {
            root: sibling.unwrap_or(id),
            at: Index::loops(&nest.extents()),
            guards: Vec::new(),
        });

        let (size, loaded) = grown.entry(here.root).or_default();
        *size += nest.size();
        loaded.remove(&id);
        for access in nest.accesses() {
            loaded.insert(access.tensor);
            let guards =
                access.guards.iter().map(|(when, holds)| (compose(when, &here.at), *holds));
            let want = is_read_once(tensors, &nest, &access).then(|| Want {
                root: here.root,
                at: compose(access.at, &here.at),
                guards: here.guards.iter().cloned().chain(guards).collect(),
            });
            let known = wants.entry(access.tensor).or_insert_with(|| want.clone());
            if *known != want {
                *known = None;
            }
        }
    }
    roots
}

/// Whether the nest makes this load about as often as the tensor has elements, or less.
fn is_read_once(tensors: &Tensors, nest: &Nest, access: &Access) -> bool {
    let tests = access.guards.iter().flat_map(|(when, _)| when);
    if access.at.iter().chain(tests).any(Index::is_computed) {
        return false;
    }
    // A concat or a pad loads in only part of a loop's range.
    let mut ranges: Vec<(i64, i64)> =
        nest.extents().iter().map(|extent| (0, extent.typical() - 1)).collect();
    // Each part of these operations has only one of two loops, or neither.
    let alternatives = match &nest.operation {
        Operation::Attention(_) => vec![attention::COLUMN, attention::DEPTH],
        Operation::Sort(Sort { axis, .. }) | Operation::Update(Update { axis, .. }) => {
            vec![*axis, nest.shape.len()]
        }
        _ => Vec::new(),
    };
    let is_used =
        |axis: usize| access.at.iter().any(|index| index.uses(|var| var == Var::Loop(axis)));
    if matches!(nest.operation, Operation::Attention(_))
        || alternatives.iter().any(|&it| is_used(it))
    {
        alternatives
            .into_iter()
            .filter(|&axis| !is_used(axis))
            .for_each(|axis| ranges[axis] = (0, 0));
    }
    for (when, holds) in access.guards.iter().filter(|(when, holds)| *holds || when.len() == 1) {
        for test in when {
            let test = if *holds { test.clone() } else { Index::from(-1) - test };
            match test.terms() {
                [(Atom::Var(Var::Loop(axis), _), Size::Fixed(1))] => {
                    ranges[*axis].0 = ranges[*axis].0.max(-test.offset().typical())
                }
                [(Atom::Var(Var::Loop(axis), _), Size::Fixed(-1))] => {
                    ranges[*axis].1 = ranges[*axis].1.min(test.offset().typical())
                }
                _ => {}
            }
        }
    }
    let loads = ranges
        .iter()
        .fold(1i64, |count, (low, high)| count.saturating_mul((high - low + 1).max(0)));
    let count = tensors[access.tensor].ty.count().typical();
    loads <= count + count / 8
}

/// Nests that narrow the result of a contraction or a scan. They stay with it, so that less is stored.
fn narrowing_epilogues(tensors: &Tensors, nests: &[TensorId]) -> HashSet<TensorId> {
    let (mut wide, mut narrowing) = (HashSet::new(), HashSet::new());
    for &id in nests {
        let (nest, ty) = (tensors.nest(id), &tensors[id].ty);
        let follows = nest
            .loads()
            .any(|(tensor, _)| wide.contains(&tensor) && tensors[tensor].ty.count() == ty.count());
        let accumulates =
            matches!(nest.operation.kind(), Kind::Contract | Kind::Attention | Kind::Scan);
        if accumulates || (follows && nest.is_map()) {
            match ty.element.bits() {
                // A test of the result does not replace it.
                1 => false,
                ..32 => narrowing.insert(id),
                _ => wide.insert(id),
            };
        }
    }
    narrowing
}

fn block_numbers(body: &Block) -> HashMap<TensorId, usize> {
    let mut blocks = vec![body];
    body.walk(&mut |step| blocks.extend(&step.blocks));
    let numbered = blocks.into_iter().enumerate();
    numbered
        .flat_map(|(number, block)| {
            block.steps.iter().filter_map(move |step| Some((step.as_nest()?, number)))
        })
        .collect()
}

struct Merger<'a> {
    tensors: &'a Tensors,
    roots: &'a HashMap<TensorId, TensorId>,
    /// Each inlined tensor is wanted at one index, so it has one value.
    values: HashMap<TensorId, TermId>,
}

impl Merger<'_> {
    fn value(&mut self, body: &mut Body, nest: &Nest, point: &[Index]) -> TermId {
        body.copy(nest, point, &mut |body, tensor, at, element| {
            if !self.roots.contains_key(&tensor) {
                return body.load(tensor, at, element);
            }
            if let Some(value) = self.values.get(&tensor) {
                return *value;
            }
            let value = self.value(body, &self.tensors.nest(tensor), &at);
            self.values.insert(tensor, value);
            value
        })
    }
}
