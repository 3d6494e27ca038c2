//! Counts a kernel's arithmetic and the bytes that it touches, from its nests.
//!
//! A term counts once for each point of the loops that it depends on, where its guards hold. That is
//! the work that the kernel stands for, whichever schedule repeats or skips some of it.

use std::collections::{BTreeSet, HashMap, HashSet};

use tosac_report::Work;

use super::shapes::Shapes;
use crate::graph::attention::{BATCH, COLUMN, DEPTH, KEY, QUERY};
use crate::graph::index::{Atom, Index, Var};
use crate::graph::nest::{Guard, Nest, Term, TermId};
use crate::graph::operation::{Operation, Sort};
use crate::graph::scalar::ScalarOp::{self, *};
use crate::graph::scalar::{Element, ElementExt};
use crate::graph::size::Size;
use crate::graph::{TensorId, Tensors};
use crate::plan::function::{Function, Store};
use crate::plan::update;

/// Guards are tried at this many points at most. With more, they are taken to hold everywhere.
const MOST_TRIES: u64 = 1 << 20;

pub struct Cost {
    pub work: Work,
    /// The bytes of each argument, and of each result.
    pub read: Vec<u64>,
    pub written: Vec<u64>,
}

pub fn cost(tensors: &Tensors, f: &Function, shapes: &Shapes) -> Cost {
    let whole = |id: TensorId| shapes.count(tensors[id].ty.bytes());
    let (mut work, mut loaded) = (Work::default(), HashMap::<TensorId, Reads>::new());
    let mut seen = HashSet::new();
    for (id, nest) in &f.members {
        let mut counter = Counter::new(nest, shapes);
        if nest.is_map() || f.operations().any(|(first, _)| first == id) {
            counter.add_arithmetic(&mut work);
        }
        for (number, (term, _)) in nest.terms.iter().enumerate() {
            if let Term::Load { tensor, at } = term
                && (at.iter().any(Index::is_computed) || seen.insert(term.clone()))
            {
                loaded.entry(*tensor).or_default().add(at, counter.points(number), shapes);
            }
        }
    }
    let read = |id: &TensorId| {
        match loaded.get(id) {
            Some(reads) => {
                reads.count(tensors.shape(*id), shapes) * tensors[*id].ty.element.bytes() as u64
            }
            None if f.stores.iter().any(|it| it.rest == Some(*id)) => 0,
            // The scratch of a scan or a sort.
            None => whole(*id),
        }
    };
    // Of a concatenation, only the piece is written, and of an Update the updates.
    let stored = |store: &Store| match f.nest(store.member) {
        Some(nest) if matches!(nest.operation, Operation::Update(_)) => {
            shapes.count(update::domain(nest).iter().product()) * nest.element().bytes() as u64
        }
        _ => whole(store.member),
    };
    let written = |id: &TensorId| {
        f.stores
            .iter()
            .filter(|it| it.result == *id)
            .map(stored)
            .reduce(|a, b| a + b)
            .unwrap_or(whole(*id))
    };
    Cost {
        work,
        read: f.args.iter().map(read).collect(),
        written: f.results.iter().map(written).collect(),
    }
}

/// The loads of one tensor.
#[derive(Default)]
struct Reads {
    loads: u64,
    /// The least and the greatest index along each axis.
    bounds: Vec<(i64, i64)>,
}

impl Reads {
    fn add(&mut self, at: &[Index], loads: u64, shapes: &Shapes) {
        self.loads = self.loads.saturating_add(loads);
        self.bounds.resize(at.len(), (i64::MAX, i64::MIN));
        for (known, (low, high)) in self.bounds.iter_mut().zip(at.iter().map(Index::bounds)) {
            *known = (known.0.min(shapes.size(low)), known.1.max(shapes.size(high)));
        }
    }

    /// Loads may overlap, as windows do, but stay in the box that their indices span.
    fn count(&self, shape: &[Size], shapes: &Shapes) -> u64 {
        let along = |(&(low, high), &size): (&(i64, i64), &Size)| {
            ((high + 1).min(shapes.size(size)) - low.max(0)).max(0) as u64
        };
        self.loads.min(self.bounds.iter().zip(shape).map(along).product())
    }
}

type Axes = BTreeSet<usize>;

struct Counter<'a> {
    nest: &'a Nest,
    shapes: &'a Shapes,
    extents: Vec<u64>,
    /// For each term, the loops that it depends on, and the sets of choices that lead to it.
    axes: Vec<Axes>,
    ways: Vec<Vec<Vec<Guard>>>,
    /// At how many points of their own loops some such sets were found to hold.
    tried: HashMap<Vec<Vec<Guard>>, u64>,
}

impl<'a> Counter<'a> {
    fn new(nest: &'a Nest, shapes: &'a Shapes) -> Self {
        let mut axes: Vec<Axes> = Vec::new();
        for (term, _) in &nest.terms {
            let mut own = loops_of(term.indices());
            if matches!((term, &nest.operation), (Term::Argument(_), Operation::Attention(_))) {
                own.extend([BATCH, QUERY, KEY]);
            }
            term.operands().into_iter().for_each(|operand| own.extend(&axes[operand]));
            axes.push(own);
        }
        let mut ways = vec![Vec::new(); nest.terms.len()];
        for (term, guards) in nest.reached_from(nest.root()) {
            ways[term].push(guards);
        }
        let extents = nest.extents().into_iter().map(|size| shapes.count(size)).collect();
        Counter { nest, shapes, extents, axes, ways, tried: HashMap::new() }
    }

    fn add_arithmetic(&mut self, work: &mut Work) {
        let nest = self.nest;
        let everywhere = self.volume(0..self.extents.len());
        let mut counted = HashSet::new();
        if let Some(reduction) = nest.reduction() {
            add(work, reduction.combiner, nest.element(), everywhere);
            if let Term::Apply { op: op @ (MulF | MulI), args } = nest.term(nest.root())
                && matches!(reduction.combiner, AddF | AddI)
            {
                add(work, *op, nest.element(), everywhere);
                counted.insert(nest.root());
                work.products.extend(self.product(args[0], args[1]));
            }
        }
        if let Some((combiner, _)) = nest.operation.combined() {
            for (term, _) in &combiner.body.terms {
                if let Term::Apply { op, args } = term {
                    add(work, *op, combiner.body.terms[args[0]].1, everywhere);
                }
            }
        }
        if let Operation::Sort(Sort { axis, .. }) = nest.operation {
            // Each launch compares every key at least once.
            add(
                work,
                GtI,
                Element::I32,
                self.volume((0..self.extents.len()).filter(|&it| it != axis)),
            );
        }
        if let Operation::Attention(_) = nest.operation {
            for axes in [[BATCH, QUERY, KEY, DEPTH], [BATCH, QUERY, COLUMN, KEY]] {
                add(work, Fma, Element::F32, self.volume(axes));
                work.products.push(axes.map(|axis| self.extents[axis]));
            }
            for op in [Maximum, SubF, Exp, AddF] {
                add(work, op, Element::F32, self.volume([BATCH, QUERY, KEY]));
            }
            add(work, DivF, Element::F32, self.volume([BATCH, QUERY, COLUMN]));
        }
        for (number, (term, _)) in nest.terms.iter().enumerate() {
            if let Term::Apply { op, args } = term
                && !counted.contains(&number)
            {
                add(work, *op, nest.terms[args[0]].1, self.points(number));
            }
        }
    }

    /// Batches, rows, columns and depth, unless it is a sum like that of squares.
    fn product(&self, left: TermId, right: TermId) -> Option<[u64; 4]> {
        let rank = self.nest.shape.len();
        let uses = |axis: &usize| [left, right].map(|factor| self.axes[factor].contains(axis));
        let [rows, columns] = [[true, false], [false, true]]
            .map(|wanted| self.volume((0..rank).filter(|axis| uses(axis) == wanted)));
        let batches = self.volume((0..rank).filter(|axis| uses(axis)[0] == uses(axis)[1]));
        let depth = self.volume(rank..self.extents.len());
        (rows > 1 || columns > 1).then_some([batches, rows, columns, depth])
    }

    fn volume(&self, axes: impl IntoIterator<Item = usize>) -> u64 {
        axes.into_iter().fold(1, |volume, axis| volume.saturating_mul(self.extents[axis]))
    }

    /// How often a term is worked out.
    fn points(&mut self, term: TermId) -> u64 {
        let (ways, all) = (&self.ways[term], self.volume(self.axes[term].iter().copied()));
        let tests = || ways.iter().flatten().flat_map(|(when, _)| when);
        let guarded = loops_of(tests());
        let tries = self.volume(guarded.iter().copied());
        if ways.iter().any(Vec::is_empty) || tests().any(Index::is_computed) || tries > MOST_TRIES {
            return all;
        }
        let hits = self.tried.get(ways).copied().unwrap_or_else(|| {
            let mut point = vec![0; self.extents.len()];
            let is_hit = |&number: &u64| {
                guarded.iter().fold(number, |rest, &axis| {
                    point[axis] = (rest % self.extents[axis]) as i64;
                    rest / self.extents[axis]
                });
                let holds = |(when, wanted): &Guard| {
                    when.iter().all(|test| self.value(test, &point) >= 0) == *wanted
                };
                ways.iter().any(|guards| guards.iter().all(holds))
            };
            (0..tries).filter(is_hit).count() as u64
        });
        self.tried.insert(ways.clone(), hits);
        all.min(hits.saturating_mul(self.volume(&self.axes[term] - &guarded)))
    }

    fn value(&self, index: &Index, point: &[i64]) -> i64 {
        let size = |size| self.shapes.size(size);
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(Var::Loop(axis), _) => point[*axis],
            Atom::Var(..) => unreachable!("computed guards are not tried"),
            Atom::Quotient(of, by) => self.value(of, point).div_euclid(size(*by)),
            Atom::Remainder(of, by) => self.value(of, point).rem_euclid(size(*by)),
        };
        let terms = index.terms().iter().map(|(atom, scale)| of_atom(atom) * size(*scale));
        terms.sum::<i64>() + size(index.offset())
    }
}

fn loops_of<'i>(indices: impl IntoIterator<Item = &'i Index>) -> Axes {
    let mut axes = Axes::new();
    for index in indices {
        index.for_each_var(&mut |var| {
            if let Var::Loop(axis) = var {
                axes.insert(axis);
            }
        });
    }
    axes
}

/// Counts an operation on operands of type `element`, so many times.
fn add(work: &mut Work, op: ScalarOp, element: Element, times: u64) {
    let each = match op {
        ExtF | TruncF | ExtSI | ExtUI | TruncI | SIToFP | UIToFP | FPToSI | Bitcast | Select => 0,
        Fma => 2,
        _ => 1,
    };
    let total = if element.is_float() { &mut work.flops } else { &mut work.integer_operations };
    *total = total.saturating_add(times.saturating_mul(each));
}
