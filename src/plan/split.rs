//! Other ways to do a function's work: split-K, a split reduction, and a matmul as GEMVs.
//!
//! A split has workgroups write partial results to scratch, which a second launch combines in a fixed
//! order. So every run gives the same bits.

use std::collections::HashMap;

use itertools::Itertools;

use super::context::{Context, Guess};
use super::function::{Function, Store};
use super::inliner::Inliner;
use super::reduce::{domain, runs_across};
use super::{Repeat, Schedule};
use crate::graph::contraction::{Contraction, factors, narrow};
use crate::graph::index::{Index, compose};
use crate::graph::nest::{Nest, Term};
use crate::graph::operation::{Aggregate, Operation};
use crate::graph::size::{Size, div_ceil};
use crate::graph::{TensorId, Tensors, build};
use crate::target::Machine;

/// A second launch can pay for a row or a K of this length, and no part is made shorter than this.
const LONG_ROW: i64 = 1 << 16;
const SHORTEST_PART: i64 = 1 << 13;
const LONG_K: i64 = 1 << 14;
const SHORTEST_K: i64 = 1 << 10;

/// A shorter K is split into multiples of this, which no tile's step exceeds.
const K_UNIT: i64 = 256;

/// Likewise a short reduction that runs across its rows, where a workgroup takes so many of those.
const COLUMN_UNIT: i64 = 128;
const ROWS_ACROSS: i64 = 64;

/// With more rows, tiles save more loads than they waste.
const MOST_GEMVS: i64 = 4;

/// A launch's work, and what its kernel's name ends in.
#[derive(Clone)]
pub struct Stage {
    pub suffix: String,
    pub function: Function,
    /// Of a pass of a scan or a sort, which must agree with the other passes.
    pub schedule: Option<Schedule>,
    pub repeat: Option<Repeat>,
}

impl Stage {
    pub fn new(suffix: impl Into<String>, function: Function) -> Stage {
        Stage { suffix: suffix.into(), function, schedule: None, repeat: None }
    }

    pub fn with(self, schedule: Schedule) -> Stage {
        Stage { schedule: Some(schedule), ..self }
    }

    pub fn fits(&self, machine: &Machine) -> bool {
        self.function.args.len() + self.function.results.len() <= machine.max_tensors
    }
}

/// Adds their members and their scratch to `tensors`.
pub fn alternatives(
    machine: &Machine,
    tensors: &mut Tensors,
    guess: Guess,
    f: &Function,
    may_split: bool,
) -> Vec<Vec<Stage>> {
    let (mut splitter, mut all) = (Splitter { tensors, f, guess, machine }, Vec::new());
    match &f.main().operation {
        Operation::Contract(axes) => {
            let parts = splitter.parts_of_k(axes).into_iter().filter(|_| may_split);
            all.extend(parts.filter_map(|part| splitter.split_k(part)));
            all.extend(splitter.gemv());
        }
        Operation::Reduce(_) | Operation::Aggregate(_) if may_split => {
            all.extend(splitter.part_of_row().and_then(|part| splitter.split_rows(part)));
        }
        _ => {}
    }
    all.retain(|stages| stages.iter().all(|stage| stage.fits(machine)));
    all
}

struct Splitter<'a> {
    tensors: &'a mut Tensors,
    f: &'a Function,
    guess: Guess,
    machine: &'a Machine,
}

impl Splitter<'_> {
    fn add(&mut self, nest: Nest) -> TensorId {
        self.tensors.add_nest(nest, Vec::new())
    }

    fn stage(&self, suffix: impl Into<String>, members: &[TensorId], stores: Vec<Store>) -> Stage {
        Stage::new(suffix, Function::new(self.tensors, members, stores))
    }

    /// The lengths into which it may pay to split K, since tiles are few.
    fn parts_of_k(&self, axes: &Contraction) -> Vec<i64> {
        let (nest, processors) = (self.f.main(), self.machine.processors);
        let [batches, m, n, k] =
            [&axes.batch, &axes.m, &axes.n, &axes.k].map(|axes| nest.volume(axes));
        let tiles = |side: i64| self.guess.of(batches * m.ceil_div(side) * n.ceil_div(side));
        let Some(k) = k.as_fixed().filter(|_| self.f.operations().count() == 1) else {
            return Vec::new();
        };
        if k >= LONG_K && tiles(32) <= processors / 4 {
            let units = div_ceil(k, processors / tiles(32) * K_UNIT);
            return vec![(units * K_UNIT).max(SHORTEST_K)];
        }
        // A guard bounds only one size, and the scratch grows with all.
        let is_bounded = [batches, m, n].iter().filter(|it| !it.is_fixed()).count() <= 1;
        let counts = [2, 3, 4, 8, 16]
            .into_iter()
            .filter(|it| is_bounded && it * tiles(128) <= 2 * processors);
        let part = |count: i64| {
            let least = div_ceil(k, count * K_UNIT);
            let even = (least..=least * 3 / 2).find(|units| k % (units * K_UNIT) == 0);
            even.unwrap_or(least) * K_UNIT
        };
        counts.map(part).filter(|&part| part < k).dedup().collect()
    }

    fn split_k(&mut self, part: i64) -> Option<Vec<Stage>> {
        let (nest, wide) = (self.f.main(), factors(self.f.main())?);
        let (Operation::Contract(axes), Term::Apply { op, .. }) =
            (&nest.operation, nest.term(nest.root()))
        else {
            return None;
        };
        let k = nest.volume(&axes.k).fixed();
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
        let has_few = is_few(nest.volume(&axes.m)) || is_few(nest.volume(&axes.n));
        (has_few && self.f.operations().count() == 1).then_some(())?;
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
        Stage::new(suffix, self.f.with_first(self.tensors, first))
    }

    /// The length into which it may pay to split the rows, since they would leave most of the GPU idle.
    fn part_of_row(&self) -> Option<Size> {
        let ([rows, length], processors) = (domain(self.f), self.machine.processors);
        let [count, long] = [rows, length].map(|size| self.guess.of(size));
        if long >= LONG_ROW && 2 * count <= processors {
            let wanted = div_ceil(8 * processors, count);
            return Some(
                (length.ceil_div(wanted * 1024).max(SHORTEST_PART / 1024) * 1024).extent(),
            );
        }
        let wanted = 4 * processors / div_ceil(count, ROWS_ACROSS);
        let suits = wanted >= 4 && long >= 8 * COLUMN_UNIT && rows.is_fixed() && self.runs_across();
        suits.then(|| (length.ceil_div(wanted * COLUMN_UNIT) * COLUMN_UNIT).extent())
    }

    fn runs_across(&self) -> bool {
        runs_across(Context::new(self.machine, self.tensors, self.guess), self.f)
    }

    /// Reductions that need no other of them share two launches, and a last one stores what has a value
    /// for each column.
    fn split_rows(&mut self, part: Size) -> Option<Vec<Stage>> {
        let (f, [rows, length]) = (self.f, domain(self.f));
        let (wide, narrow): (Vec<&Store>, Vec<&Store>) =
            f.stores.iter().partition(|store| self.tensors.shape(store.member).len() == 2);
        let (levels, mut stages, mut loaded) = (levels(f), Vec::new(), HashMap::new());
        for (number, level) in levels.iter().enumerate() {
            let suffix = if levels.len() > 1 { (number + 1).to_string() } else { String::new() };
            let (mut split, mut members) = (Vec::<(&Nest, Vec<TensorId>)>::new(), Vec::new());
            let mut before = Vec::new();
            for &id in level {
                let nest = f.nest(id)?;
                let known = split.iter().find(|(other, _)| nest.is_sibling(other));
                let own = match known {
                    Some((_, own)) => own.clone(),
                    None => self.in_parts(nest, part, &loaded, &mut before)?,
                };
                members.push(self.of_parts(nest, &own, part));
                split.push((nest, own));
            }
            let partials: Vec<TensorId> = split.into_iter().flat_map(|it| it.1).unique().collect();
            loaded.extend(level.iter().copied().zip(members.clone()));
            let whole =
                |ids: &[TensorId]| ids.iter().map(|&id| Store::whole(self.tensors, id)).collect();
            stages.push(self.stage(
                format!("_partial{suffix}"),
                &[&before[..], &partials].concat(),
                whole(&partials),
            ));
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

    /// The reduction of each `part` of every row: a tensor for each of its values. Members that those
    /// need are added to `before`.
    fn in_parts(
        &mut self,
        nest: &Nest,
        part: Size,
        loaded: &HashMap<TensorId, TensorId>,
        before: &mut Vec<TensorId>,
    ) -> Option<Vec<TensorId>> {
        let (f, [rows, length]) = (self.f, domain(self.f));
        let identity = match nest.operation.combined() {
            Some((combiner, _)) => combiner.identity.clone(),
            None => vec![nest.reduction()?.combiner.identity(nest.element())?],
        };
        // What an Aggregate needs of its row is worked out once, and not at every element.
        let (count, mut of_row) = (length.ceil_div(part).extent() * rows, Vec::new());
        let place = Index::loops(&[count])[0]
            .unflatten(&self.in_order([rows, length.ceil_div(part).extent()]));
        let [row, number] = self.in_order([&place[0], &place[1]]);
        for id in nest.loads().map(|(id, _)| id).filter(|_| nest.reduction().is_none()).unique() {
            if f.nest(id).is_some_and(|it| it.is_map() && it.shape.len() == 1) {
                let own = build(&[count], Operation::Map, |body, _| {
                    Inliner::new(f, vec![row.clone()], loaded).member(body, id)
                });
                of_row.push((id, self.add(own)));
            }
        }
        before.extend(of_row.iter().map(|it| it.1));
        let partial = |result: usize| {
            let operation = match nest.operation.over(&[part]) {
                Operation::Aggregate(it) => Operation::Aggregate(Aggregate { result, ..it }),
                other => other,
            };
            self.add(build(&[count], operation, |body, loops| {
                let column = number * part + &loops[1];
                let point = vec![row.clone(), column.clone()];
                let mut inliner = Inliner::new(f, point, loaded);
                for &(id, own) in &of_row {
                    inliner.assume(
                        id,
                        body.load(own, loops[..1].to_vec(), self.tensors[own].ty.element),
                    );
                }
                let root = inliner.root(body, nest);
                let values = if let Term::Tuple(parts) = body.term(root) {
                    parts.clone()
                } else {
                    vec![root]
                };
                let padded = values.into_iter().zip(&identity).map(|(value, &identity)| {
                    let identity = body.constant(identity);
                    body.choose(vec![Index::from(length - 1) - &column], value, identity)
                });
                let padded: Vec<_> = padded.collect();
                if nest.reduction().is_some() {
                    padded[0]
                } else {
                    body.tuple(padded, identity[result].element)
                }
            }))
        };
        Some((0..identity.len()).map(partial).collect())
    }

    /// A row's and a part's, outermost first: partial results lie in the order of the data.
    fn in_order<T>(&self, [row, part]: [T; 2]) -> [T; 2] {
        if self.runs_across() { [part, row] } else { [row, part] }
    }

    /// The same reduction, of those of its parts.
    fn of_parts(&mut self, nest: &Nest, partials: &[TensorId], part: Size) -> TensorId {
        let [rows, length] = domain(self.f);
        let parts = length.ceil_div(part).extent();
        let whole = build(&[rows], nest.operation.over(&[parts]), |body, loops| {
            let at = Index::flatten(
                &self.in_order([loops[0].clone(), loops[1].clone()]),
                &self.in_order([rows, parts]),
            );
            let load =
                |&id: &TensorId| body.load(id, vec![at.clone()], self.tensors[id].ty.element);
            let values: Vec<_> = partials.iter().map(load).collect();
            if nest.reduction().is_some() { values[0] } else { body.tuple(values, nest.element()) }
        });
        self.add(whole)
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
