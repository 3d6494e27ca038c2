//! The generator of GEMVs, with the norm of their vector and their tails.

use std::collections::HashMap;

use itertools::{Itertools, iproduct};

use super::kernel::{Condition, Kernel};
use super::memory::Buffer;
use super::site::Site;
use super::summand::Summand;
use super::tile::reduce::{Simple, Team};
use super::update::row_of;
use crate::graph::TensorId;
use crate::graph::gemv::point;
use crate::graph::index::{Index, compose};
use crate::graph::nest::TermId;
use crate::graph::scalar::{Element, ElementExt, ScalarOp};
use crate::graph::size::{Size, div_ceil, gcd};
use crate::layout::{COLUMN, Layout, ROW};
use crate::mlir::Value;
use crate::plan::gemv::{Matrix, Part, Schedule, Tail};

/// A pass over the vector of so few steps is written out, so that the next one loads nothing again.
const MOST_UNROLLED: i64 = 4;

/// A thread's view of what its workgroup shares.
struct Shared<'s, 'c> {
    schedule: &'s Schedule,
    thread: Index,
    scalars: HashMap<TensorId, Value<'c>>,
    vector: Option<Buffer<'c>>,
    tables: HashMap<TensorId, Buffer<'c>>,
}

/// A scale of a workgroup's rows: its term, the columns that have one value, and those values.
type Scale<'c> = (TermId, i64, Buffer<'c>);

pub fn generate(k: &mut Kernel, schedule: &Schedule) {
    let work = &*schedule.work;
    let groups = schedule.all_groups();
    let (group, thread) = k.launch(groups.into(), schedule.threads());
    let mut shared =
        Shared { schedule, thread, scalars: HashMap::new(), vector: None, tables: HashMap::new() };
    shared.compute_scalars(k);
    shared.stage_vector(k);
    shared.stage_tables(k);
    let mut first = 0;
    for part in &work.parts {
        let count = schedule.groups(part);
        k.when(&[&group - first, Index::from(first + count - 1) - &group], |k| {
            let own =
                if count == groups { group.clone() } else { within(k, &(&group - first), count) };
            shared.part(k, part, &own);
        });
        first += count;
    }
}

/// An index that a branch has shown to be below `extent`.
fn within(k: &mut Kernel, index: &Index, extent: i64) -> Index {
    let value = k.index(index);
    k.register(value, extent.into())
}

impl<'c> Shared<'_, 'c> {
    fn site(&self, points: impl IntoIterator<Item = Vec<Index>>) -> Site<'c> {
        let mut site = Site { tables: self.tables.clone(), ..Site::new(points) };
        site.members
            .extend(self.scalars.iter().map(|(&id, &it)| (id, vec![it; site.points.len()])));
        site
    }

    /// The workgroup goes through `0..count`. A thread gets neighbours, and the condition that they exist.
    fn sweep<'a>(
        &self,
        k: &mut Kernel<'a, 'c>,
        (count, lanes): (i64, i64),
        start: Vec<Value<'c>>,
        visit: impl Fn(&mut Kernel<'a, 'c>, &[Index], Condition, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let (threads, runs) = (self.schedule.threads(), count / lanes);
        let step = |k: &mut Kernel<'a, 'c>, step: Index, carried| {
            let (run, exists) = k.clamp(step * threads + &self.thread, runs.into());
            visit(k, &(0..lanes).map(|lane| &run * lanes + lane).collect_vec(), exists, carried)
        };
        match div_ceil(runs, threads) {
            steps @ ..=MOST_UNROLLED => {
                (0..steps).fold(start, |carried, it| step(k, it.into(), carried))
            }
            steps => k.fold(steps, start, step),
        }
    }

    /// The neighbours of a thread in a pass over a vector.
    fn run(&self, k: &Kernel, count: i64) -> (i64, i64) {
        (count, gcd(count, k.vector_width(Element::F16)))
    }

    fn compute_scalars(&mut self, k: &mut Kernel<'_, 'c>) {
        let team =
            Team::new(Layout::single().spread(COLUMN, self.schedule.threads()), &self.thread);
        for (id, nest) in &self.schedule.work.scalars {
            let at = |column: &Index| point(nest, &0.into(), column);
            let value = if nest.is_map() {
                self.site([at(&0.into())]).evaluate(k, nest, nest.root())[0]
            } else {
                let summand = Summand::of(nest);
                let (run, start) = (
                    self.run(k, nest.reduced().iter().product::<Size>().fixed()),
                    summand.identity(k),
                );
                let own = self.sweep(k, run, vec![start], |k, columns, mask, before| {
                    let site = Site { mask, ..self.site(columns.iter().map(at)) };
                    let factors = summand.factors(k, &site);
                    let sum = (0..columns.len())
                        .fold(before[0], |sum, lane| summand.add(k, sum, &factors, lane));
                    let test = k.test(&site.mask);
                    vec![test.map_or(sum, |it| {
                        k.apply(ScalarOp::Select, &[it, sum, before[0]], nest.element())
                    })]
                });
                team.reduce(k, own[0], summand.combiner)
            };
            self.scalars.insert(*id, value);
        }
    }

    /// Where a column of the vector is in shared memory. Neighbouring threads read neighbouring pieces.
    fn slot(&self, buffer: Buffer, column: &Index) -> Index {
        let (lanes, piece) = (self.schedule.lanes[COLUMN], buffer.ty.width);
        let runs = self.schedule.work.columns / lanes;
        (column.remainder(lanes).quotient(piece) * runs + column.quotient(lanes)) * piece
    }

    fn stage_vector(&mut self, k: &mut Kernel<'_, 'c>) {
        let (work, Some(term)) = (&*self.schedule.work, self.schedule.staged_vector) else {
            return;
        };
        let (element, run) = (work.vector.terms[term].1, self.run(k, work.columns));
        let piece = k.vector_width(element).min(self.schedule.lanes[COLUMN]).min(run.1);
        let buffer = k.shared("vector", element, work.columns, piece);
        self.sweep(k, run, Vec::new(), |k, columns, mask, _| {
            let site = Site { mask, ..self.site(columns.iter().map(|it| vec![it.clone()])) };
            let values = site.evaluate(k, &work.vector, term);
            k.when(&site.mask, |k| {
                for (columns, values) in
                    columns.chunks(piece as usize).zip(values.chunks(piece as usize))
                {
                    k.write(buffer, &self.slot(buffer, &columns[0]), values);
                }
            });
            Vec::new()
        });
        self.vector = Some(buffer);
    }

    fn stage_tables(&mut self, k: &mut Kernel<'_, 'c>) {
        for &id in &self.schedule.work.tables {
            let (element, count) = (k.tensors[id].ty.element, k.tensors[id].ty.count().fixed());
            let buffer = k.shared("table", element, count, 1);
            self.sweep(k, (count, 1), Vec::new(), |k, at, exists, _| {
                k.when(&exists, |k| {
                    let entry = k.load(id, at, &Vec::new());
                    k.write(buffer, &at[0], &entry);
                });
                Vec::new()
            });
            self.tables.insert(id, buffer);
        }
    }

    /// For the workgroup's units, from `top` on.
    fn stage_scales(
        &self,
        k: &mut Kernel<'_, 'c>,
        part: &Part,
        matrix: &Matrix,
        top: &Index,
    ) -> Vec<Scale<'c>> {
        let (schedule, twins) = (self.schedule, part.twins.count());
        let stage = |(term, length): (TermId, i64)| {
            let shape =
                [twins, schedule.teams * schedule.units(part), schedule.work.columns / length];
            let (count, element) = (shape.iter().product(), matrix.nest.terms[term].1);
            let buffer = k.shared("scales", element, count, 1);
            self.sweep(k, (count, 1), Vec::new(), |k, number, exists, _| {
                // Scales lie as their weights do.
                let mut order = [0, 1, 2];
                order.swap(2, if schedule.across_rows { 1 } else { 2 });
                let digits = number[0].unflatten(&order.map(|it| shape[it]));
                let [twin, unit, group] = order.map(|it| digits[it].clone());
                let (own, is_row) = k.clamp(top + &unit, part.units.into());
                k.when(&[exists, is_row].concat(), |k| {
                    let row = part.twins.row(&own, 0);
                    let apart = part.twins.row(&0.into(), 1).offset();
                    let at = vec![row + &twin * apart, &group * length];
                    let value = Site::new([at]).evaluate(k, &matrix.nest, term);
                    k.write(buffer, &((&twin * shape[1] + &unit) * shape[2] + &group), &value);
                });
                Vec::new()
            });
            (term, length, buffer)
        };
        schedule.scales(matrix).map(stage).collect()
    }

    /// The vector's elements in these runs of columns.
    fn vector(&self, k: &mut Kernel<'_, 'c>, columns: &[Index]) -> Vec<Value<'c>> {
        let (vector, mut site) =
            (&self.schedule.work.vector, self.site(columns.iter().map(|it| vec![it.clone()])));
        if let Some((buffer, term)) = self.vector.zip(self.schedule.staged_vector) {
            let pieces = columns.iter().step_by(buffer.ty.width as usize);
            let values =
                pieces.flat_map(|it| k.read(buffer, &self.slot(buffer, it), buffer.ty.width));
            site.terms.insert(term, values.collect());
        }
        site.evaluate(k, vector, vector.root())
    }

    /// Has a thread `add` its share of the runs of columns to its `sums`.
    fn stream<'a>(
        &self,
        k: &mut Kernel<'a, 'c>,
        sharer: &Index,
        mut sums: Vec<Value<'c>>,
        add: impl Fn(&mut Kernel<'a, 'c>, &[Index], Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let &Schedule { sharers, batch, lanes, ref work, .. } = self.schedule;
        let runs = work.columns / lanes[COLUMN];
        let (rounds, elements) =
            (runs / (batch * sharers), vec![work.vector.element(); sums.len()]);
        if rounds > 0 {
            k.comment("Stream the weights past the vector.");
            sums = k.fold(rounds, sums, |k, round, sums| {
                k.keep_rolled(&round);
                let runs = (0..batch).map(|step| (&round * batch + step) * sharers + sharer);
                add(k, &runs.collect_vec(), sums)
            });
        }
        let done = rounds * batch * sharers;
        if done == runs {
            return sums;
        }
        k.fold(div_ceil(runs - done, sharers), sums, |k, step, sums| {
            let (run, exists) = k.clamp(step * sharers + sharer + done, runs.into());
            k.choose(&exists, &elements, |k| add(k, &[run], sums.clone()), |_| sums.clone())
        })
    }

    fn part(&self, k: &mut Kernel<'_, 'c>, part: &Part, group: &Index) {
        let schedule @ &Schedule { teams, .. } = self.schedule;
        let (layout, element) = (schedule.layout(), schedule.work.vector.element());
        let [team, sharer] = [ROW, COLUMN]
            .map(|axis| layout.thread_part(&self.thread, |_, it| it.moves_along(axis)).0);
        let (units, twins, lanes) =
            (schedule.units(part), part.twins.count(), schedule.lanes[COLUMN]);
        let (in_group, groups_of) = (teams * units, |length: i64| schedule.work.columns / length);
        let top = group * in_group;
        let scales =
            part.matrices.iter().map(|it| self.stage_scales(k, part, it, &top)).collect_vec();
        k.barrier();

        // Threads past the last row stay, for the shuffles and barriers.
        let (own, has_rows) = k.clamp(group * teams + &team, (part.units / units).into());
        k.define(&[(&team, "team"), (&sharer, "part"), (&own, "row")]);
        let rows = iproduct!(0..twins, 0..units).collect_vec();
        // Adds the products in these runs of columns to a sum for each row of each matrix.
        let add = |k: &mut Kernel<'_, 'c>, runs: &[Index], mut sums: Vec<Value<'c>>| {
            let columns =
                iproduct!(runs, 0..lanes).map(|(run, lane)| run * lanes + lane).collect_vec();
            let cells = iproduct!(0..rows.len(), 0..columns.len()).collect_vec();
            let point = |&(row, column): &(usize, usize)| {
                let (twin, unit) = rows[row];
                vec![part.twins.row(&(&own * units + unit), twin), columns[column].clone()]
            };
            let mut weights = Vec::new();
            for (matrix, scales) in part.matrices.iter().zip(&scales) {
                let mut site = self.site(cells.iter().map(point));
                for &(term, length, buffer) in scales {
                    let read = |(&(twin, unit), run): (&(i64, i64), &Index)| {
                        let row = &team * units + (twin * in_group + unit);
                        let value = k.read(
                            buffer,
                            &(row * groups_of(length) + (run * lanes).quotient(length)),
                            1,
                        );
                        value.repeat(lanes as usize)
                    };
                    site.terms.insert(term, iproduct!(&rows, runs).flat_map(read).collect());
                }
                weights.push(site.evaluate(k, &matrix.nest, matrix.nest.root()));
            }
            let vector = self.vector(k, &columns);
            for (sum, weights) in sums.iter_mut().zip(weights.concat().chunks(columns.len())) {
                for (&weight, &value) in weights.iter().zip(&vector) {
                    let new = k.multiply_add(weight, value, *sum, element);
                    *sum = k.update(*sum, new, "row_sum");
                }
            }
            sums
        };
        let count = (units * part.sums()) as usize;
        let sums = k.or_zeros(&has_rows, element, count, |k| {
            let zeros = k.zeros(element, count);
            self.stream(k, &sharer, zeros, add)
        });

        self.finish(k, part, [&top, &team], sums);
    }

    /// Adds up the threads' `sums`, for the units from `top` on, and hands each unit to one thread.
    fn finish(
        &self,
        k: &mut Kernel<'_, 'c>,
        part: &Part,
        [top, team]: [&Index; 2],
        sums: Vec<Value<'c>>,
    ) {
        let (layout, element) = (self.schedule.layout(), self.schedule.work.vector.element());
        let units = self.schedule.units(part);
        let in_group = self.schedule.teams * units;
        let combiner =
            Simple(if element.is_float() { ScalarOp::AddF } else { ScalarOp::AddI }, element);
        let sharing = Team::new(layout, &self.thread);
        let sums =
            sharing.reduce_in_subgroup(k, sums.into_iter().map(|it| vec![it]).collect(), &combiner);
        let (lane, (subgroup, subgroups)) = sharing.place(k);
        let partials = k.shared("sums", element, subgroups * part.sums() * in_group, 1);
        let slot = |subgroup: Index, sum: i64, unit: Index| {
            (subgroup * part.sums() + sum) * in_group + unit
        };
        k.when(&[lane * -1], |k| {
            for ((sum, unit), value) in iproduct!(0..part.sums(), 0..units).zip(&sums) {
                k.write(partials, &slot(subgroup.clone(), sum, team * units + unit), value);
            }
        });
        k.comment("A thread finishes each row.");
        k.barrier();
        self.sweep(k, (in_group, 1), Vec::new(), |k, local, exists, _| {
            let (unit, is_row) = k.clamp(top + &local[0], part.units.into());
            k.when(&[exists, is_row].concat(), |k| {
                let total = |sum: i64| {
                    let all = (0..subgroups)
                        .map(|it| k.read(partials, &slot(it.into(), sum, local[0].clone()), 1)[0]);
                    Vec::from_iter(
                        all.collect_vec()
                            .into_iter()
                            .reduce(|a, b| k.apply(combiner.0, &[a, b], element)),
                    )
                };
                let site = Site {
                    arguments: (0..part.sums()).map(total).collect(),
                    ..Site::new([vec![unit]])
                };
                part.tails.iter().for_each(|tail| store(k, &site, tail));
            });
            Vec::new()
        });
    }
}

fn store<'c>(k: &mut Kernel<'_, 'c>, site: &Site<'c>, tail: &Tail) {
    for (nest, at) in &tail.twins {
        let (parts, mut at, mut exists) = (nest.parts(), compose(at, &site.points[0]), Vec::new());
        let value = site.evaluate(k, nest, parts[0]);
        if let Some(axis) = tail.axis {
            let (index, rows) =
                (site.evaluate(k, nest, parts[1])[0], k.tensors.shape(tail.result)[axis]);
            (at[axis], exists) = row_of(k, index, nest.terms[parts[1]].1, rows);
        }
        let position = k.tensors.position(tail.result, &at);
        k.when(&exists, |k| k.store(tail.result, &[position], &value));
    }
}
