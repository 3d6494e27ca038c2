//! Other ways to do a function's work: split-K, a split reduction, and a matmul as GEMVs.
//!
//! A split has workgroups write partial results to scratch, which a second launch combines in a fixed
//! order. So every run gives the same bits.

use std::collections::HashMap;

use super::context::Guess;
use super::function::{Function, Store};
use super::reduce::domain;
use crate::graph::body::Body;
use crate::graph::contraction::{factors, narrow};
use crate::graph::index::{Index, compose};
use crate::graph::nest::{Nest, Term, TermId};
use crate::graph::operation::Operation;
use crate::graph::size::{Size, div_ceil};
use crate::graph::{TensorId, Tensors, build};
use crate::target::Machine;

/// A second launch can pay for a row or a K of this length, and no part is made shorter than this.
const LONG_ROW: i64 = 1 << 16;
const SHORTEST_PART: i64 = 1 << 13;
const LONG_K: i64 = 1 << 14;
const SHORTEST_K: i64 = 1 << 10;

/// With more rows, tiles save more loads than they waste.
const MOST_GEMVS: i64 = 4;

/// A launch's work, and what its kernel's name ends in.
#[derive(Clone)]
pub struct Stage {
    pub suffix: String,
    pub function: Function,
}

/// Adds their members and their scratch to `tensors`.
pub fn alternatives(
    machine: &Machine,
    tensors: &mut Tensors,
    guess: Guess,
    f: &Function,
) -> Vec<Vec<Stage>> {
    let mut splitter = Splitter { tensors, f, guess, processors: machine.processors };
    let mut all: Vec<Vec<Stage>> = match f.members.first().map(|_| &f.main().operation) {
        Some(Operation::Contract(_)) => {
            splitter.split_k().into_iter().chain(splitter.gemv()).collect()
        }
        Some(Operation::Reduce(_)) => splitter.split_rows().into_iter().collect(),
        _ => Vec::new(),
    };
    let fits = |Stage { function, .. }: &Stage| {
        function.args.len() + function.results.len() <= machine.max_tensors
    };
    all.retain(|stages| stages.iter().all(fits));
    all
}

struct Splitter<'a> {
    tensors: &'a mut Tensors,
    f: &'a Function,
    guess: Guess,
    processors: i64,
}

/// Members' values at one point, each computed once.
struct Inliner<'a> {
    f: &'a Function,
    point: Vec<Index>,
    /// The members that are loaded instead, each from a tensor that has its rows.
    loaded: &'a HashMap<TensorId, TensorId>,
    known: HashMap<TensorId, TermId>,
}

impl<'a> Inliner<'a> {
    fn new(f: &'a Function, point: Vec<Index>, loaded: &'a HashMap<TensorId, TensorId>) -> Self {
        Inliner { f, point, loaded, known: HashMap::new() }
    }

    fn root(&mut self, body: &mut Body, nest: &Nest) -> TermId {
        body.copy(nest, &self.point.clone(), &mut |body, tensor, at, element| match self
            .f
            .nest(tensor)
        {
            Some(_) => self.member(body, tensor),
            None => body.load(tensor, at, element),
        })
    }

    fn member(&mut self, body: &mut Body, id: TensorId) -> TermId {
        let nest = self.f.nest(id).expect("it is a member");
        let value = match (self.known.get(&id), self.loaded.get(&id)) {
            (Some(&known), _) => known,
            (_, Some(&from)) => body.load(from, vec![self.point[0].clone()], nest.element()),
            _ => self.root(body, nest),
        };
        self.known.insert(id, value);
        value
    }
}

impl Splitter<'_> {
    fn add(&mut self, nest: Nest) -> TensorId {
        self.tensors.add_nest(nest, Vec::new())
    }

    fn stage(&self, suffix: impl Into<String>, members: &[TensorId], stores: Vec<Store>) -> Stage {
        Stage { suffix: suffix.into(), function: Function::new(self.tensors, members, stores) }
    }

    /// For a few tiles and a very long K.
    fn split_k(&mut self) -> Option<Vec<Stage>> {
        let (nest, wide) = (self.f.main(), factors(self.f.main())?);
        let (Operation::Contract(axes), Term::Apply { op, .. }) =
            (&nest.operation, nest.term(nest.root()))
        else {
            return None;
        };
        let [batches, m, n, k] =
            [&axes.batch, &axes.m, &axes.n, &axes.k].map(|axes| nest.volume(axes));
        let tiles = self.guess.of(batches * m.ceil_div(32) * n.ceil_div(32));
        let k = k.as_fixed().filter(|&k| k >= LONG_K && tiles <= self.processors / 4)?;
        let part = div_ceil(k, self.processors / tiles * 256).max(SHORTEST_K / 256) * 256;
        let (rank, parts) = (nest.shape.len(), Size::from(div_ceil(k, part)));
        let over = |extent: Size| Operation::reduce(&[extent], axes.reduction.combiner);

        let partial =
            build(&[&[parts], &nest.shape[..]].concat(), over(part.into()), |body, loops| {
                let deep = &loops[0] * part + &loops[rank + 1];
                let point = [&loops[1..=rank], &deep.unflatten(nest.reduced())].concat();
                let sides = narrow(nest, wide).unwrap_or(wide).map(|side| {
                    let value = body.copy_term(nest, side, &point);
                    let nothing = body.number(body.element(value), 0);
                    let value = body.choose(vec![Index::from(k - 1) - &deep], value, nothing);
                    body.convert(value, nest.element())
                });
                body.apply(*op, &sides)
            });
        matches!(partial.operation, Operation::Contract(_)).then_some(())?;
        let partial = self.add(partial);
        let sum = build(&[nest.shape.iter().product()], over(parts), |body, loops| {
            body.load(
                partial,
                [&loops[1..], &loops[0].unflatten(&nest.shape)].concat(),
                nest.element(),
            )
        });
        let first = self.stage("_partial", &[partial], vec![Store::whole(self.tensors, partial)]);
        Some(vec![first, self.flattened("_combine", sum)])
    }

    /// For a dynamic size that may turn out to be a row or two. Lowering makes a fixed one a Reduce.
    fn gemv(&mut self) -> Option<Vec<Stage>> {
        let nest = self.f.main();
        let Operation::Contract(axes) = &nest.operation else { return None };
        let is_few = |size: Size| !size.is_fixed() && self.guess.of(size) <= MOST_GEMVS;
        (is_few(nest.volume(&axes.m)) || is_few(nest.volume(&axes.n))).then_some(())?;
        let over = Operation::reduce(&[nest.volume(&axes.k)], axes.reduction.combiner);
        let sum = build(&[nest.shape.iter().product()], over, |body, loops| {
            let point =
                [loops[0].unflatten(&nest.shape), loops[1].unflatten(nest.reduced())].concat();
            body.copy_term(nest, nest.root(), &point)
        });
        Some(vec![self.flattened("", sum)])
    }

    /// The function with a row for each point, and this reduction in place of its first member.
    fn flattened(&mut self, suffix: &str, first: Nest) -> Stage {
        let (f, rows) = (self.f, first.shape.clone());
        let point = Index::loops(&rows)[0].unflatten(&f.main().shape);
        let mut new = HashMap::from([(f.members[0].0, self.add(first))]);
        for (id, nest) in &f.members[1..] {
            let flat = build(&rows, Operation::Map, |body, row| {
                body.copy(nest, &point, &mut |body, tensor, at, element| match new.get(&tensor) {
                    Some(&member) => body.load(member, row.to_vec(), element),
                    None => body.load(tensor, at, element),
                })
            });
            new.insert(*id, self.add(flat));
        }
        let moved =
            |it: &Store| Store { member: new[&it.member], at: compose(&it.at, &point), ..*it };
        let members: Vec<TensorId> = f.members.iter().map(|(id, _)| new[id]).collect();
        self.stage(suffix, &members, f.stores.iter().map(moved).collect())
    }

    /// A few long rows would leave most of the GPU idle. Reductions that need no other of them share
    /// two launches, and a last one stores what has a value for each column.
    fn split_rows(&mut self) -> Option<Vec<Stage>> {
        let (f, [rows, length]) = (self.f, domain(self.f));
        if self.guess.of(length) < LONG_ROW || 2 * self.guess.of(rows) > self.processors {
            return None;
        }
        let wanted = div_ceil(8 * self.processors, self.guess.of(rows));
        let part = (length.ceil_div(wanted * 1024).max(SHORTEST_PART / 1024) * 1024).extent();
        let (wide, narrow): (Vec<&Store>, Vec<&Store>) =
            f.stores.iter().partition(|store| self.tensors.shape(store.member).len() == 2);
        let (levels, mut stages, mut loaded) = (levels(f), Vec::new(), HashMap::new());
        for (number, level) in levels.iter().enumerate() {
            let suffix = if levels.len() > 1 { (number + 1).to_string() } else { String::new() };
            let (mut partials, mut members) = (Vec::new(), Vec::new());
            for &id in level {
                let [partial, whole] = self.in_parts(f.nest(id)?, part, &loaded)?;
                partials.push(partial);
                members.push(whole);
            }
            loaded.extend(level.iter().copied().zip(members.clone()));
            let whole =
                |ids: &[TensorId]| ids.iter().map(|&id| Store::whole(self.tensors, id)).collect();
            stages.push(self.stage(format!("_partial{suffix}"), &partials, whole(&partials)));
            let is_last = number + 1 == levels.len();
            let mut stores = if is_last && wide.is_empty() { Vec::new() } else { whole(&members) };
            for store in narrow.iter().filter(|_| is_last) {
                stores.push(self.recomputed(store, &[rows], Index::loops(&[rows]), &loaded));
                members.push(stores[stores.len() - 1].member);
            }
            stages.push(self.stage(format!("_combine{suffix}"), &members, stores));
        }
        if let Some(first) = wide.first() {
            // Threads go the way that the result does in memory.
            let turns = usize::from(self.tensors.position(first.result, &first.at).stride(0) == 1);
            let mut shape = [rows, length];
            shape.rotate_left(turns);
            let mut point = Index::loops(&shape);
            point.rotate_left(turns);
            let stores: Vec<Store> = wide
                .iter()
                .map(|store| self.recomputed(store, &shape, point.clone(), &loaded))
                .collect();
            let members: Vec<TensorId> = stores.iter().map(|store| store.member).collect();
            stages.push(self.stage("_finish", &members, stores));
        }
        Some(stages)
    }

    /// The reductions of each `part` of every row, and that of the parts.
    fn in_parts(
        &mut self,
        nest: &Nest,
        part: Size,
        loaded: &HashMap<TensorId, TensorId>,
    ) -> Option<[TensorId; 2]> {
        let ([rows, length], combiner) = (domain(self.f), nest.reduction()?.combiner);
        let (parts, identity) =
            (length.ceil_div(part).extent(), combiner.identity(nest.element())?);
        let partial = self.add(build(
            &[parts * rows],
            Operation::reduce(&[part], combiner),
            |body, loops| {
                let column = loops[0].quotient(rows) * part + &loops[1];
                let point = vec![loops[0].remainder(rows), column.clone()];
                let sides =
                    [Inliner::new(self.f, point, loaded).root(body, nest), body.constant(identity)];
                body.choose(vec![Index::from(length - 1) - column], sides[0], sides[1])
            },
        ));
        let whole =
            self.add(build(&[rows], Operation::reduce(&[parts], combiner), |body, loops| {
                body.load(partial, vec![&loops[1] * rows + &loops[0]], nest.element())
            }));
        Some([partial, whole])
    }

    /// The same store, of a new member of this shape that is the old one at `point`.
    fn recomputed(
        &mut self,
        store: &Store,
        shape: &[Size],
        point: Vec<Index>,
        loaded: &HashMap<TensorId, TensorId>,
    ) -> Store {
        let (at, mut inliner) = (compose(&store.at, &point), Inliner::new(self.f, point, loaded));
        let nest = build(shape, Operation::Map, |body, _| inliner.member(body, store.member));
        Store { member: self.add(nest), at, ..*store }
    }
}

/// The reductions, by how many others must come one after the other before each.
fn levels(f: &Function) -> Vec<Vec<TensorId>> {
    let (mut after, mut levels) = (HashMap::<TensorId, usize>::new(), Vec::<Vec<TensorId>>::new());
    for (id, nest) in &f.members {
        let level =
            nest.loads().filter_map(|(tensor, _)| after.get(&tensor).copied()).max().unwrap_or(0);
        after.insert(*id, level + usize::from(!nest.is_map()));
        if !nest.is_map() {
            levels.resize(levels.len().max(level + 1), Vec::new());
            levels[level].push(*id);
        }
    }
    levels
}
