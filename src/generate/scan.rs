//! The generator of Scan. In each tile a thread scans its own neighbouring elements, the team scans the
//! threads' totals, and each thread puts what came before it in front of its own.
//!
//! What lies past a row's end comes after all that is stored, so it may be anything.

use super::combiner::{State, states};
use super::kernel::{Condition, Kernel};
use super::memory::Buffer;
use super::site::Site;
use super::tile::reduce::Combine;
use crate::graph::TensorId;
use crate::graph::combiner::Combiner;
use crate::graph::index::Index;
use crate::graph::size::Size;
use crate::mlir::Value;
use crate::plan::function::Function;
use crate::plan::rows::Rows;
use crate::plan::scan::{Pass, Schedule, combiner};

pub fn generate(k: &mut Kernel, f: &Function, schedule: &Schedule) {
    let (&Schedule { parts, teams, steps, chunks, .. }, rows) = (schedule, Rows::of(f.main()));
    let (lanes, combiner) = (schedule.lanes(), combiner(f));
    let units = rows.count().floor_div(lanes);
    let groups = units.ceil_div(teams).extent();
    let (group, thread) = k.launch(groups * chunks, teams * parts);
    let (team, part, stride) = match schedule.across_rows {
        true => (thread.remainder(teams), thread.quotient(teams), teams),
        false => (thread.quotient(parts), thread.remainder(parts), 1),
    };
    // Threads past the last row stay, for the shuffles and barriers.
    let (chunk, (unit, mask)) =
        (group.quotient(groups), k.clamp(group.remainder(groups) * teams + &team, units));
    k.define(&[(&team, "team"), (&part, "part"), (&unit, "row"), (&chunk, "chunk")]);
    let near = (k.machine.subgroup_size / stride).clamp(1, parts);
    let count = parts / near * teams * lanes;
    let shared = combiner.elements().into_iter().filter(|_| near < parts);
    let shared = shared.map(|element| k.shared("totals", element, count, 1)).collect();
    let own = (0..lanes).map(|lane| &unit * lanes + lane).collect();
    let scan = Scan { f, schedule, combiner, rows, own, mask, team, part, stride, near, shared };

    let mut carried = combiner.start(k).repeat(lanes as usize);
    if let Pass::StartsFromTotals(totals) = &schedule.pass {
        k.comment("Combine the totals of the chunks before this one.");
        carried = scan.along(k, chunks.ceil_div(schedule.tile()), carried, |k, step, carried| {
            let columns = scan.totals_before(k, totals, &step, &chunk);
            scan.tile(k, columns, carried, false).after
        });
    }
    let stores = !matches!(schedule.pass, Pass::FindsTotals(_));
    let carried = scan.along(k, steps, carried, |k, step, carried| {
        let mut sites = scan.sites(k, &chunk * steps + step);
        let loaded: Vec<State> = sites.iter().flat_map(|site| states(k, site, f.main())).collect();
        let tile =
            scan.tile(k, loaded.chunks(lanes as usize).map(Vec::from).collect(), carried, stores);
        for (site, results) in sites.iter_mut().zip(tile.results.chunks(schedule.width as usize)) {
            scan.store(k, site, results);
        }
        tile.after
    });
    if let Pass::FindsTotals(totals) = &schedule.pass {
        k.when(&[&scan.mask[..], &[&scan.part * -1]].concat(), |k| {
            for (number, &tensor) in totals.iter().enumerate() {
                let values: Vec<Value> =
                    carried.iter().copied().skip(number).step_by(totals.len()).collect();
                k.store(tensor, &scan.places_of_totals(&chunk), &values);
            }
        });
    }
}

/// One thread's view of its rows.
struct Scan<'f, 'c> {
    f: &'f Function,
    schedule: &'f Schedule,
    combiner: &'f Combiner,
    rows: Rows,
    /// The thread's rows, and the condition that they exist.
    own: Vec<Index>,
    mask: Condition,
    team: Index,
    part: Index,
    /// From a thread to the next of its team, and how many of those one subgroup has.
    stride: i64,
    near: i64,
    /// For the subgroups' totals, if a team has several.
    shared: Vec<Buffer<'c>>,
}

/// A state for each of the thread's rows.
type Column<'c> = Vec<State<'c>>;

struct Scanned<'c> {
    /// Of the thread's elements, column after column.
    results: Vec<State<'c>>,
    /// The rows' totals at the tile's end.
    after: Column<'c>,
}

impl<'c> Scan<'_, 'c> {
    /// A loop over tiles that carries the rows' totals.
    fn along(
        &self,
        k: &mut Kernel<'_, 'c>,
        steps: Size,
        start: Vec<Value<'c>>,
        tile: impl FnOnce(&mut Kernel<'_, 'c>, Index, Column<'c>) -> Column<'c>,
    ) -> Vec<Value<'c>> {
        k.fold(steps, start, |k, step, carried| {
            tile(k, step, carried.chunks(self.combiner.identity.len()).map(Vec::from).collect())
                .concat()
        })
    }

    /// One for each of the thread's accesses to a tile of the row.
    fn sites(&self, k: &mut Kernel<'_, 'c>, tile: Index) -> Vec<Site<'c>> {
        let Schedule { width, depth, parts, .. } = *self.schedule;
        let run = width / self.schedule.lanes();
        let site = |access: i64| {
            let unit = (&tile * parts + &self.part) * (depth / run) + access;
            let (unit, inside) = k.clamp(unit, self.rows.length.floor_div(run));
            let unit = &unit;
            let points = self
                .own
                .iter()
                .flat_map(|row| (0..run).map(move |lane| self.rows.point(row, unit * run + lane)));
            Site { mask: [&self.mask[..], &inside].concat(), ..Site::new(points) }
        };
        (0..depth / run).map(site).collect()
    }

    fn store(&self, k: &mut Kernel<'_, 'c>, site: &mut Site<'c>, results: &[State<'c>]) {
        for (id, nest) in &self.f.members {
            if let Some((_, result)) = nest.operation.combined() {
                site.members.insert(*id, results.iter().map(|state| state[result]).collect());
            }
        }
        self.f.store(k, site, self.f.main().shape.len(), &site.mask.clone());
    }

    fn places_of_totals(&self, chunk: &Index) -> Vec<Index> {
        self.own.iter().map(|row| chunk * self.rows.count() + row).collect()
    }

    /// The thread's columns of a tile of totals, with the identity from `chunk` on.
    fn totals_before(
        &self,
        k: &mut Kernel<'_, 'c>,
        totals: &[TensorId],
        tile: &Index,
        chunk: &Index,
    ) -> Vec<Column<'c>> {
        let (&Schedule { depth, parts, chunks, .. }, identity) =
            (self.schedule, self.combiner.start(k));
        let column = |column: i64| {
            let other = (tile * parts + &self.part) * depth + column;
            let (is_before, (other, _)) = (vec![chunk - &other - 1], k.clamp(other, chunks));
            let places = self.places_of_totals(&other);
            let values: Vec<_> =
                totals.iter().map(|&tensor| k.load(tensor, &places, &is_before)).collect();
            let test = k.test(&is_before);
            let state = |lane: usize| {
                let state: State = values.iter().map(|it| it[lane]).collect();
                test.map_or(state.clone(), |test| self.combiner.select(k, test, &state, &identity))
            };
            (0..self.own.len()).map(state).collect()
        };
        (0..depth).map(column).collect()
    }

    fn join(&self, k: &mut Kernel<'_, 'c>, earlier: &Column<'c>, later: &Column<'c>) -> Column<'c> {
        earlier.iter().zip(later).map(|(a, b)| self.combiner.combine(k, a, b)).collect()
    }

    /// `then` where an index is not negative.
    fn pick(
        &self,
        k: &mut Kernel<'_, 'c>,
        test: Index,
        then: &Column<'c>,
        otherwise: &Column<'c>,
    ) -> Column<'c> {
        let Some(test) = k.test(&[test]) else { return then.clone() };
        then.iter().zip(otherwise).map(|(a, b)| self.combiner.select(k, test, a, b)).collect()
    }

    /// `carried` is the total of all before the tile. There are results only if they are `wanted`.
    fn tile(
        &self,
        k: &mut Kernel<'_, 'c>,
        mut columns: Vec<Column<'c>>,
        carried: Column<'c>,
        wanted: bool,
    ) -> Scanned<'c> {
        for column in 1..columns.len() {
            columns[column] = self.join(k, &columns[column - 1], &columns[column]);
        }
        // In each round, groups of threads meet in pairs, and the later learns what the earlier has.
        let (mut total, elements) = (columns[columns.len() - 1].clone(), self.combiner.elements());
        let mut prefix = vec![self.combiner.start(k); self.own.len()];
        for distance in (0..self.near.ilog2()).map(|round| 1 << round) {
            let shuffled = |state: &State<'c>| {
                state
                    .iter()
                    .zip(&elements)
                    .map(|(&it, &ty)| k.shuffle(it, ty, distance * self.stride))
                    .collect()
            };
            let (other, is_later): (Column, _) = (
                total.iter().map(shuffled).collect(),
                self.part.remainder(2 * distance) - distance,
            );
            if wanted {
                let longer =
                    if distance == 1 { other.clone() } else { self.join(k, &other, &prefix) };
                prefix = self.pick(k, is_later.clone(), &longer, &prefix);
            }
            let [earlier, later] = match self.combiner.is_commutative() {
                true => [total, other],
                false => [
                    self.pick(k, is_later.clone(), &other, &total),
                    self.pick(k, is_later, &total, &other),
                ],
            };
            total = self.join(k, &earlier, &later);
        }

        let (mut before, mut after) = (carried.clone(), carried);
        for (subgroup, total) in (0..).zip(self.of_subgroups(k, total)) {
            if wanted && subgroup > 0 {
                before = self.pick(k, self.part.quotient(self.near) - subgroup, &after, &before);
            }
            after = self.join(k, &after, &total);
        }
        if wanted && self.near > 1 {
            before = self.join(k, &before, &prefix);
        }
        let results = columns
            .iter()
            .filter(|_| wanted)
            .flat_map(|column| self.join(k, &before, column))
            .collect();
        Scanned { results, after }
    }

    /// The total of each subgroup of the team, from that of this one.
    fn of_subgroups(&self, k: &mut Kernel<'_, 'c>, total: Column<'c>) -> Vec<Column<'c>> {
        let (subgroups, lanes) = (self.schedule.parts / self.near, self.own.len() as i64);
        if subgroups == 1 {
            return vec![total];
        }
        let slot = |subgroup: Index, lane: i64| {
            (subgroup * lanes + lane) * self.schedule.teams + &self.team
        };
        k.when(&[self.part.remainder(self.near) * -1], |k| {
            for (lane, state) in (0..).zip(&total) {
                for (&buffer, &value) in self.shared.iter().zip(state) {
                    k.write(buffer, &slot(self.part.quotient(self.near), lane), &[value]);
                }
            }
        });
        k.comment("Each subgroup of a row learns the totals of the others.");
        k.barrier();
        let mut read = |subgroup: i64, lane: i64| -> State<'c> {
            self.shared
                .iter()
                .flat_map(|&buffer| k.read(buffer, &slot(subgroup.into(), lane), 1))
                .collect()
        };
        let totals = (0..subgroups)
            .map(|subgroup| (0..lanes).map(|lane| read(subgroup, lane)).collect())
            .collect();
        if self.schedule.steps != 1 || matches!(self.schedule.pass, Pass::StartsFromTotals(_)) {
            k.barrier();
        }
        totals
    }
}
