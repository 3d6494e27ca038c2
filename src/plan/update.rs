//! Plans of Update. The result starts as the old tensor, and one launch writes rows over it.
//!
//! Indices that may repeat are first sorted, stably, so that equal ones are a run in the order of their
//! updates. A segmented scan combines each run, and only its last member is written. So there are no
//! atomics, every run of the program gives the same bits, and an index that has all updates costs no more.

use std::fmt;

use super::context::Context;
use super::cost::Usage;
use super::function::{Function, Store};
use super::split::Stage;
use crate::graph::body::Body;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::{Nest, Term, TermId, inside};
use crate::graph::operation::{Operation, Repeats, Scan, Sort, Update};
use crate::graph::scalar::Element::{I1, I32};
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, Scalar};
use crate::graph::size::Size;
use crate::graph::{Definition, TensorId, TensorType, Tensors, build};

pub const THREADS: i64 = 256;

#[derive(Clone, Copy)]
pub struct Schedule {
    /// Neighbouring updates that have one index, and so one thread.
    pub width: i64,
}

pub fn operation(nest: &Nest) -> Update {
    let Operation::Update(update) = nest.operation else { unreachable!("it is an update") };
    update
}

/// The shape of the updates.
pub fn domain(nest: &Nest) -> Vec<Size> {
    operation(nest).domain(&nest.shape)
}

/// The argument that the host copies to the result of an Update, unless a launch computes the old values.
pub fn copied(tensors: &Tensors, nest: &Nest) -> Option<TensorId> {
    matches!(nest.operation, Operation::Update(_)).then_some(())?;
    let Term::Load { tensor, at } = nest.term(nest.parts()[0]) else { return None };
    tensors.is_own_point(nest, *tensor, at).then_some(*tensor)
}

impl Schedule {
    pub fn of(cx: Context, f: &Function) -> Schedule {
        let (nest, last) = (f.main(), f.main().shape.len() - 1);
        let shares_index = last != operation(nest).axis && !nest.depends_on(nest.parts()[1], last);
        let widest = if shares_index { cx.machine.vector_width(nest.element()) } else { 1 };
        Schedule { width: nest.shape[last].alignment(widest) }
    }
}

pub fn usage(cx: Context, f: &Function) -> Usage {
    let (points, in_group) = (cx.guess.of(domain(f.main()).iter().product()), (4 * THREADS) as f64);
    let bytes = in_group * 2.0 * f.main().element().bytes() as f64;
    Usage { groups: points as f64 / in_group, steps: 1.0, bytes, ..Usage::default() }
}

/// The operations that it is made of. The last is an Update whose indices do not repeat.
pub fn steps(tensors: &mut Tensors, f: &Function) -> Vec<Stage> {
    let (nest, result) = (&**f.main(), f.results[0]);
    let ([_, index, update], own) = (nest.named_parts(), operation(nest));
    let is_copied = copied(tensors, nest).is_some();
    let mut steps = Steps { tensors, nest, own, stages: Vec::new() };
    let runs = (own.repeats != Repeats::Absent).then(|| steps.sort_indices());
    let combined = match (&runs, own.repeats) {
        (Some(runs), Repeats::Combined(op)) => Some(steps.combine_runs(runs, op)),
        _ => None,
    };
    let stored = |member: TensorId| {
        vec![Store { result, member, at: Index::loops(&nest.shape), is_piece: false, rest: None }]
    };
    if !is_copied {
        let start = steps.tensors.add_nest(nest.of_nothing(), Vec::new());
        steps.push("_start", &[start], stored(start));
    }
    let distinct = Operation::Update(Update { repeats: Repeats::Absent, ..own });
    let last = steps.add(&nest.shape, distinct, |body, loops| {
        let mut at = loops.to_vec();
        at.swap_remove(own.axis);
        let (index, update) = match (&runs, combined) {
            (Some(runs), Some(new)) => {
                (runs.index_if_last(body, &at), body.load(new, at, nest.element()))
            }
            (Some(runs), None) => (runs.index_if_last(body, &at), runs.update(body, nest, &at)),
            (None, _) => (body.copy_term(nest, index, loops), body.copy_term(nest, update, loops)),
        };
        let unread = body.number(nest.element(), 0);
        body.tuple(vec![unread, index, update], nest.element())
    });
    steps.push("", &[last], stored(last));
    steps.stages
}

struct Steps<'a> {
    tensors: &'a mut Tensors,
    nest: &'a Nest,
    own: Update,
    stages: Vec<Stage>,
}

/// The sorted indices. One that is out of range has become `limit`.
struct Runs {
    /// Of `shape` by 2: an index, and which update has it.
    sorted: TensorId,
    /// The updates', with 1 where the indices do not change.
    shape: Vec<Size>,
    axis: usize,
    limit: Size,
}

impl Steps<'_> {
    fn add(
        &mut self,
        shape: &[Size],
        operation: Operation,
        value: impl FnOnce(&mut Body, &[Index]) -> TermId,
    ) -> TensorId {
        self.tensors.add_nest(build(shape, operation, value), Vec::new())
    }

    fn push(&mut self, suffix: &str, members: &[TensorId], stores: Vec<Store>) {
        self.stages.push(Stage::new(suffix, Function::new(self.tensors, members, stores)));
    }

    fn sort_indices(&mut self) -> Runs {
        let (nest, Update { axis, count, .. }, index) = (self.nest, self.own, self.nest.parts()[1]);
        let size = |(own, size): (usize, Size)| {
            if own == axis || nest.depends_on(index, own) { size } else { 1.into() }
        };
        let (shape, limit): (Vec<Size>, _) =
            (domain(nest).into_iter().enumerate().map(size).collect(), nest.shape[axis]);
        let members = [0, 1].map(|field| {
            self.add(
                &shape,
                Operation::Sort(Sort { axis, length: count, is_descending: false }),
                |body, loops| {
                    let given = body.copy_term(nest, index, loops);
                    let key = body.index(given, limit + 1);
                    let fields = [key, loops[shape.len()].clone()].map(|it| body.position(it));
                    body.tuple(vec![fields[0], fields[field]], I32)
                },
            )
        });
        let ty = TensorType { element: I32, shape: [&shape[..], &[2.into()]].concat() };
        let sorted = self.tensors.add(ty, Definition::Given, Vec::new());
        let store = |(field, member): (i64, TensorId)| {
            let at = [Index::loops(&shape), vec![field.into()]].concat();
            Store { result: sorted, member, at, is_piece: false, rest: None }
        };
        self.push("_sort", &members, (0..).zip(members).map(store).collect());
        Runs { sorted, shape, axis, limit }
    }

    /// For each update in sorted order, the new element if its run ended there.
    fn combine_runs(&mut self, runs: &Runs, op: ScalarOp) -> TensorId {
        let (nest, Update { axis, repeats, .. }, [old, _, update]) =
            (self.nest, self.own, self.nest.named_parts());
        let (shape, wide) = (domain(nest), nest.terms[update].1);
        let scan = Scan { axis, combiner: segmented(op, wide), result: 1 };
        let totals = self.add(&shape, Operation::Scan(scan), |body, at| {
            let parts = vec![runs.differs(body, at, -1), runs.update(body, nest, at)];
            body.tuple(parts, wide)
        });
        let new = self.add(&shape, Operation::Map, |body, at| {
            let (index, mut point) = (runs.field(body, at, 0, 0), operation(nest).loops_at(at));
            point[axis] = body.index(index, runs.limit);
            let (old, total) =
                (body.copy_term(nest, old, &point), body.load(totals, at.to_vec(), wide));
            repeats.updated(body, old, total)
        });
        self.push("_scan", &[totals, new], vec![Store::whole(self.tensors, new)]);
        new
    }
}

/// Of whether a run starts among some elements, and of their total since it did.
fn segmented(op: ScalarOp, element: Element) -> Combiner {
    let identity =
        vec![Scalar::int(I1, 0), op.identity(element).expect("an update's combiner has one")];
    Combiner::new(identity, |body, earlier, later| {
        let both = body.apply(op, &[earlier[1], later[1]]);
        vec![
            body.apply(Or, &[earlier[0], later[0]]),
            body.apply(Select, &[later[0], later[1], both]),
        ]
    })
}

impl Runs {
    /// Of the entry that is `step` from a point of the updates.
    fn field(&self, body: &mut Body, at: &[Index], step: i64, field: i64) -> TermId {
        let own =
            |(index, size): (&Index, &Size)| if *size == 1 { 0.into() } else { index.clone() };
        let mut at: Vec<Index> =
            at.iter().zip(&self.shape).map(own).chain([field.into()]).collect();
        at[self.axis] = &at[self.axis] + step;
        body.load(self.sorted, at, I32)
    }

    /// Whether that entry is in another run, or there is none.
    fn differs(&self, body: &mut Body, at: &[Index], step: i64) -> TermId {
        let (other, none) = (self.field(body, at, step, 0), body.number(I32, -1));
        let exists = inside(&[&at[self.axis] + step], &[self.shape[self.axis]]);
        let indices = [self.field(body, at, 0, 0), body.choose(exists, other, none)];
        body.apply(NeI, &indices)
    }

    /// Out of range, but at the end of a run.
    fn index_if_last(&self, body: &mut Body, at: &[Index]) -> TermId {
        let choices = [self.differs(body, at, 1), self.field(body, at, 0, 0), body.number(I32, -1)];
        body.apply(Select, &choices)
    }

    fn update(&self, body: &mut Body, nest: &Nest, at: &[Index]) -> TermId {
        let (number, mut point) = (self.field(body, at, 0, 1), at.to_vec());
        point[self.axis] = body.index_below(number, self.shape[self.axis]);
        body.copy_term(nest, nest.parts()[2], &operation(nest).loops_at(&point))
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "update, {} wide", self.width)
    }
}
