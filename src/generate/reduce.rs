//! The generator of Reduce: reductions of rows, with what comes before and after them. Softmax, the
//! norms, GEMV and most pools are all this.

use itertools::iproduct;

use super::combiner::{State, states};
use super::kernel::{Condition, Kernel};
use super::site::Site;
use super::summand::Summand;
use super::tile::reduce::{Combine, Team};
use crate::graph::TensorId;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::nest::Nest;
use crate::graph::scalar::ScalarOp;
use crate::graph::size::Size;
use crate::layout::{COLUMN, ROW};
use crate::mlir::Value;
use crate::plan::function::Function;
use crate::plan::reduce::{Schedule, domain};

pub fn generate(k: &mut Kernel, f: &Function, schedule: Schedule) {
    let ([rows, columns], layout) = (domain(f), schedule.layout());
    let (group, thread) =
        k.launch(rows.ceil_div(layout.shape[ROW]), schedule.teams * schedule.parts);
    if schedule.resident {
        k.allow_registers(128);
    }
    let row_lanes = layout.run(ROW, schedule.width);
    let [team, part] =
        [ROW, COLUMN].map(|axis| layout.thread_part(&thread, |_, it| it.moves_along(axis)).0);
    // Threads past the last row stay, for the shuffles and barriers.
    let (unit, mask) = k.clamp(group * schedule.teams + &team, rows.floor_div(row_lanes));
    k.define(&[(&team, "team"), (&part, "part"), (&unit, "row")]);
    let row = Site { mask, ..Site::new((0..row_lanes).map(|lane| vec![&unit * row_lanes + lane])) };
    let team = Team::new(layout, &thread);
    let mut rows = Rows { f, schedule, columns, team, part, row, resident: Vec::new() };
    if schedule.resident {
        rows.resident = (0..schedule.steps.fixed()).map(|step| rows.site(k, step.into())).collect();
    }

    let mut aggregates: Vec<(&Nest, Vec<State>)> = Vec::new();
    for (id, nest) in f.members.iter().filter(|(_, nest)| nest.shape.len() == 1) {
        let values = match nest.operation.combined() {
            Some((combiner, result)) => {
                let known = aggregates.iter().find(|(other, _)| nest.is_sibling(other));
                let states =
                    known.map_or_else(|| rows.aggregate(k, nest, combiner), |it| it.1.clone());
                let values = states.iter().map(|state| state[result]).collect();
                aggregates.push((nest, states));
                values
            }
            None if nest.is_map() => {
                f.compute(k, &mut rows.row, *id);
                continue;
            }
            None => rows.reduce(k, nest),
        };
        rows.row.members.insert(*id, values);
    }
    let first_of_team = [&rows.row.mask[..], &[&rows.part * -1]].concat();
    f.store(k, &mut rows.row, 1, &first_of_team);
    if f.stores.iter().any(|store| k.tensors.shape(store.member).len() == 2) {
        rows.sweep(k, Vec::new(), |k, site, _, _| {
            f.store(k, site, 2, &site.mask.clone());
            Vec::new()
        });
    }
}

/// One thread's view of its rows.
struct Rows<'f, 'c> {
    f: &'f Function,
    schedule: Schedule,
    columns: Size,
    team: Team<'c>,
    part: Index,
    /// Holds the values that are one to a row.
    row: Site<'c>,
    /// The thread's sites, each with the condition that its column exists.
    resident: Vec<(Site<'c>, Condition)>,
}

impl<'c> Rows<'_, 'c> {
    /// The columns that a thread takes in a step.
    fn lanes(&self) -> i64 {
        if self.schedule.across_rows { 1 } else { self.schedule.width }
    }

    /// Of several whole steps, whose loads are all under way before the first is used.
    fn batch(&self, round: &Index) -> Site<'c> {
        let (Schedule { batch, parts, width, .. }, lanes) = (self.schedule, self.lanes());
        let point = |(step, row, lane): (i64, &Vec<Index>, i64)| {
            vec![row[0].clone(), ((round * batch + step) * parts + &self.part) * lanes + lane]
        };
        let points = iproduct!(0..batch, &self.row.points, 0..lanes).map(point);
        let mut site = Site { mask: self.row.mask.clone(), ..Site::new(points) };
        site.members.extend(self.known(batch * width));
        site
    }

    fn site(&self, k: &mut Kernel<'_, 'c>, step: Index) -> (Site<'c>, Condition) {
        let lanes = self.lanes();
        let (unit, inside) =
            k.clamp(step * self.schedule.parts + &self.part, self.columns.floor_div(lanes));
        k.name(&unit, "column");
        let unit = &unit;
        let points =
            self.row.points.iter().flat_map(|row| {
                (0..lanes).map(move |lane| vec![row[0].clone(), unit * lanes + lane])
            });
        (Site { mask: [&self.row.mask[..], &inside].concat(), ..Site::new(points) }, inside)
    }

    /// The values that are one to a row, for a site with so many lanes.
    fn known(&self, lanes: i64) -> Vec<(TensorId, Vec<Value<'c>>)> {
        let spread =
            |values: &[Value<'c>]| values.iter().copied().cycle().take(lanes as usize).collect();
        self.row.members.iter().map(|(id, values)| (*id, spread(values))).collect()
    }

    /// Visits the thread's share of its rows, carrying values along.
    fn sweep(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        mut carried: Vec<Value<'c>>,
        visit: impl Fn(&mut Kernel<'_, 'c>, &mut Site<'c>, &Condition, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let known = self.known(self.schedule.width);
        if !self.schedule.resident {
            let (batch, mut done) = (self.schedule.batch, Size::Fixed(0));
            if batch > 1 {
                let rounds = self.columns.floor_div(batch * self.schedule.parts * self.lanes());
                carried = k.fold(rounds, carried, |k, round, carried| {
                    visit(k, &mut self.batch(&round), &Vec::new(), carried)
                });
                done = rounds * batch;
            }
            let left = self.schedule.steps - done;
            if left == 0 {
                return carried;
            }
            return k.fold(left, carried, |k, step, carried| {
                let (mut site, inside) = self.site(k, step + done);
                site.members.extend(known);
                visit(k, &mut site, &inside, carried)
            });
        }
        for (site, inside) in &mut self.resident {
            site.members.extend(known.iter().cloned());
            carried = visit(k, site, inside, carried);
        }
        carried
    }

    /// The reduction of each of the thread's rows, known to every thread of the team.
    fn reduce(&mut self, k: &mut Kernel<'_, 'c>, nest: &Nest) -> Vec<Value<'c>> {
        let (f, element, summand) = (self.f, nest.element(), Summand::of(nest));
        let (combiner, identity) = (summand.combiner, summand.identity(k));
        let partial =
            self.sweep(k, vec![identity; self.row.points.len()], |k, site, inside, before| {
                f.prepare(k, site, nest);
                let factors = summand.factors(k, site);
                let mut after = before.clone();
                for lane in 0..site.points.len() {
                    let sum = &mut after[lane % before.len()];
                    let new = summand.add(k, *sum, &factors, lane);
                    let is_final = inside.is_empty() || site.points.len() > before.len();
                    *sum = if is_final { k.update(*sum, new, combiner.name()) } else { new };
                }
                let Some(test) = k.test(inside) else { return after };
                after
                    .iter()
                    .zip(before)
                    .map(|(&new, old)| {
                        let chosen = k.apply(ScalarOp::Select, &[test, new, old], element);
                        k.update(old, chosen, combiner.name())
                    })
                    .collect()
            });
        self.team
            .reduce_rows(k, partial.into_iter().map(|it| vec![it]).collect(), &combiner)
            .concat()
    }

    /// Likewise for several values.
    fn aggregate(
        &mut self,
        k: &mut Kernel<'_, 'c>,
        nest: &Nest,
        combiner: &Combiner,
    ) -> Vec<State<'c>> {
        let (f, rows, start) = (self.f, self.row.points.len(), combiner.start(k));
        let visit =
            |k: &mut Kernel<'_, 'c>, site: &mut Site<'c>, inside: &Condition, before: Vec<_>| {
                f.prepare(k, site, nest);
                let mut new = states(k, site, nest);
                // A row's lanes meet first, in a tree: those steps do not wait for the running values.
                while new.len() > rows {
                    new =
                        new.chunks(2).map(|pair| combiner.combine(k, &pair[0], &pair[1])).collect();
                }
                let test = k.test(inside);
                let next = |(old, new): (&[Value<'c>], State<'c>)| {
                    let both = combiner.combine(k, old, &new);
                    test.map_or(both.clone(), |test| combiner.select(k, test, &both, old))
                };
                before.chunks(start.len()).zip(new).flat_map(next).collect()
            };
        let partial = self.sweep(k, start.repeat(rows), visit);
        self.team.reduce_rows(k, partial.chunks(start.len()).map(Vec::from).collect(), combiner)
    }
}
