//! Lowers and fuses a copy of the program, and notes which operations are left along the way.
//!
//! A place does not tell operations apart: a function may be inlined twice, and bytecode may have no
//! places. So in the copy an operation's line is its number. Places decide nothing but names, so the
//! copy gets the same launches.

use std::collections::{HashMap, HashSet};

use melior::ir::{Location, Module};

use crate::error::{Error, ErrorKind, Result};
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::Operation;
use crate::graph::scalar::{ElementExt, ScalarOp};
use crate::graph::{Graph, Origin};
use crate::mlir::Op;
use crate::mlir::read::{entry, read_function};
use crate::plan::Plan;
use crate::session::Session;
use crate::{generate, pipeline};

/// What an operation asks of the device.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    Moves,
    /// So little that every user does it again: a widening cast, or arithmetic on single integers.
    Slight,
    Real,
}

pub struct Trace {
    /// Of the operations that were lowered to any.
    pub efforts: HashMap<usize, Effort>,
    /// Those that are not constants after folding.
    pub unfolded: HashSet<usize>,
    /// Those of real effort that still have some to make after simplifying.
    pub needed: HashSet<usize>,
    /// Those that attention is made of.
    pub attended: HashSet<usize>,
    /// The fused entry function.
    pub main: Graph,
    pub plans: HashMap<String, Plan>,
}

/// A copy in which each of the module's descendants has its owner's number, plus one, as its line.
pub fn numbered<'c>(
    session: &Session<'c>,
    module: &Module<'c>,
    owners: &[Option<usize>],
) -> Result<Module<'c>> {
    let copy = Module::from_operation(melior::ir::Operation::clone(&module.as_operation()));
    let copy = copy.ok_or_else(|| Error::internal("a module's copy is no module"))?;
    for (op, owner) in Op::of(&copy).descendants().into_iter().zip(owners) {
        let place = Location::new(session.context, "operation", owner.map_or(0, |it| it + 1), 0);
        // Kernels are named for the calls that were inlined.
        let origin = op.origin().operation;
        op.set_location(match *origin == op.name() {
            true => place,
            false => Location::call_site(place, Location::name(session.context, &origin, place)),
        });
    }
    Ok(copy)
}

/// The operations that the origins of a numbered module stand for.
pub fn numbers(origins: &[Origin]) -> impl Iterator<Item = usize> {
    origins.iter().filter_map(|origin| origin.place.as_ref()?.line.checked_sub(1))
}

impl Trace {
    /// `fusion` is the pipeline that follows lowering.
    pub fn take<'c>(session: &Session<'c>, mut module: Module<'c>, fusion: &str) -> Result<Trace> {
        let notes = session.notes.take();
        let read = |module: &Module| read_function(entry(Op::of(module))?);
        pipeline::run_stage(session, &mut module, "lower")?;
        let efforts = efforts(&read(&module)?);
        let mut unfolded: HashSet<usize> = efforts.keys().copied().collect();
        let (mut needed, mut attended) = (unfolded.clone(), HashSet::new());
        for pass in
            pipeline::listed(session, fusion).ok_or_else(|| Error::internal("no such pipeline"))?
        {
            pipeline::run(session, &mut module, &pass, ErrorKind::Internal)?;
            match pass.as_str() {
                "tosac-fold-constants" => {
                    unfolded = self::efforts(&read(&module)?).into_keys().collect();
                }
                "tosac-simplify" => needed = own_operations(&read(&module)?, &efforts),
                "tosac-find-attention" => attended = in_attention(&read(&module)?),
                _ => {}
            }
        }
        session.notes.replace(notes);

        let (mut main, plans) = (read(&module)?, generate::plans(session, Op::of(&module))?);
        main.prune();
        let plans = plans.into_iter().map(|(function, plan)| (function.symbol(), plan)).collect();
        Ok(Trace { efforts, unfolded, needed, attended, main, plans })
    }
}

/// The effort and the origins of each step that computes something.
fn computations(graph: &Graph) -> Vec<(Effort, &[Origin])> {
    let mut found = Vec::new();
    graph.body.walk(&mut |step| {
        let effort = step.as_nest().and_then(|id| effort(&graph.tensors.nest(id)));
        found.extend(effort.map(|effort| (effort, &graph.tensors[step.results[0]].origins[..])));
    });
    found
}

fn effort(nest: &Nest) -> Option<Effort> {
    let is_single_integer = nest.shape.iter().all(|size| *size == 1)
        && nest.terms.iter().all(|(_, element)| !element.is_float());
    let of_term = |(term, _): &(Term, _)| match term {
        _ if !nest.is_map() => Effort::Real,
        Term::Apply { op, .. } if is_single_integer || op.widens() || *op == ScalarOp::TruncI => {
            Effort::Slight
        }
        Term::Apply { .. } => Effort::Real,
        _ => Effort::Moves,
    };
    nest.terms.iter().map(of_term).max().filter(|_| nest.as_splat().is_none())
}

fn efforts(graph: &Graph) -> HashMap<usize, Effort> {
    let mut efforts = HashMap::new();
    for (effort, origins) in computations(graph) {
        for number in numbers(origins) {
            let known = efforts.entry(number).or_insert(effort);
            *known = effort.max(*known);
        }
    }
    efforts
}

/// An operation that repeats another or changes nothing is dissolved into its users like a reshape.
/// So of the operations of real effort that a simplified nest names, only the last is computed.
fn own_operations(graph: &Graph, efforts: &HashMap<usize, Effort>) -> HashSet<usize> {
    let is_real = |number: &usize| efforts.get(number) == Some(&Effort::Real);
    let own = |(effort, origins)| {
        numbers(origins).filter(is_real).max().filter(|_| effort != Effort::Moves)
    };
    computations(graph).into_iter().filter_map(own).collect()
}

fn in_attention(Graph { tensors, body }: &Graph) -> HashSet<usize> {
    let results = body
        .nests()
        .into_iter()
        .filter(|&id| matches!(tensors.nest(id).operation, Operation::Attention(_)));
    results.flat_map(|id| numbers(&tensors[id].origins)).collect()
}
