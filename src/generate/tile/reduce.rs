//! Reduces the rows of a tile over the threads that share them: by shuffles within a subgroup, and
//! then through shared memory.

use std::cell::RefCell;

use crate::generate::kernel::Kernel;
use crate::generate::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::{Element, ScalarOp};
use crate::layout::{COLUMN, Digit, Layout};
use crate::mlir::Value;

/// Joins two partial results, each of which has a value of every one of its types.
pub trait Combine {
    fn elements(&self) -> Vec<Element>;

    /// What people call the result.
    fn name(&self) -> &'static str;

    fn combine<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        own: &[Value<'c>],
        other: &[Value<'c>],
    ) -> Vec<Value<'c>>;
}

/// One operation on one value.
#[derive(Clone, Copy)]
pub struct Simple(pub ScalarOp, pub Element);

impl Combine for Simple {
    fn elements(&self) -> Vec<Element> {
        vec![self.1]
    }

    fn name(&self) -> &'static str {
        match self.0 {
            ScalarOp::AddF | ScalarOp::AddI => "row_sum",
            ScalarOp::Maximum | ScalarOp::MaxNum | ScalarOp::MaxSI => "row_max",
            ScalarOp::Minimum | ScalarOp::MinNum | ScalarOp::MinSI => "row_min",
            _ => "row_result",
        }
    }

    fn combine<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        own: &[Value<'c>],
        other: &[Value<'c>],
    ) -> Vec<Value<'c>> {
        let both = k.apply(self.0, &[own[0], other[0]], self.1);
        vec![k.update(own[0], both, self.name())]
    }
}

/// The threads that have the same rows as this one.
pub struct Team<'c> {
    layout: Layout,
    thread: Index,
    /// The shared memory of the reduction before.
    exchange: RefCell<Vec<Buffer<'c>>>,
}

impl<'c> Team<'c> {
    pub fn new(layout: Layout, thread: &Index) -> Self {
        Team { layout, thread: thread.clone(), exchange: RefCell::default() }
    }

    pub fn alone() -> Self {
        Team::new(Layout::single(), &0.into())
    }

    /// Of a single row.
    pub fn reduce(&self, k: &mut Kernel<'_, 'c>, value: Value<'c>, combiner: Simple) -> Value<'c> {
        self.reduce_rows(k, vec![vec![value]], &combiner)[0][0]
    }

    /// This thread's number among those of its team and subgroup, and that subgroup's among so many.
    pub fn place(&self, k: &Kernel) -> (Index, (Index, i64)) {
        let [near, far] = [true, false].map(|is_near| {
            self.layout.thread_part(&self.thread, |place, digit| {
                digit.moves_along(COLUMN) && (place < k.machine.subgroup_size) == is_near
            })
        });
        (near.0, far)
    }

    /// From this thread's partial result for each of its rows, that of its subgroup's part of the team.
    pub fn reduce_in_subgroup(
        &self,
        k: &mut Kernel<'_, 'c>,
        mut rows: Vec<Vec<Value<'c>>>,
        combiner: &impl Combine,
    ) -> Vec<Vec<Value<'c>>> {
        let (elements, subgroup) = (combiner.elements(), k.machine.subgroup_size);
        let is_near = |place: i64, digit: Digit| digit.moves_along(COLUMN) && place < subgroup;
        for (mask, _) in self.layout.thread_digits().filter(|&(place, digit)| is_near(place, digit))
        {
            for own in &mut rows {
                let other: Vec<Value> =
                    own.iter().zip(&elements).map(|(&it, &ty)| k.shuffle(it, ty, mask)).collect();
                *own = combiner.combine(k, own, &other);
            }
        }
        rows
    }

    /// Likewise the whole team's. If that is larger than a subgroup, this has a barrier and must be outside all
    /// loops and branches.
    pub fn reduce_rows(
        &self,
        k: &mut Kernel<'_, 'c>,
        rows: Vec<Vec<Value<'c>>>,
        combiner: &impl Combine,
    ) -> Vec<Vec<Value<'c>>> {
        let (rows, elements) = (self.reduce_in_subgroup(k, rows, combiner), combiner.elements());
        let (near, (far, subgroups)) = self.place(k);
        if subgroups == 1 {
            return rows;
        }

        let (team, teams) = self.layout.thread_part(&self.thread, |_, it| !it.moves_along(COLUMN));
        let count = rows.len() as i64 * subgroups * teams;
        let buffers: Vec<Buffer> =
            elements.iter().map(|&ty| k.shared("partials", ty, count, 1)).collect();
        let slot = |row: i64, subgroup: Index| (subgroup + row * subgroups) * teams + &team;
        k.when(&[near * -1], |k| {
            for (row, values) in (0..).zip(&rows) {
                for (&buffer, &value) in buffers.iter().zip(values) {
                    k.write(buffer, &slot(row, far.clone()), &[value]);
                }
            }
        });
        k.comment("Combine the partial results of the subgroups that share a row.");
        k.barrier();
        self.exchange.replace(buffers.clone()).into_iter().for_each(|previous| k.release(previous));
        let read = |k: &mut Kernel<'_, 'c>, row: i64, subgroup: Index, name| -> Vec<Value<'c>> {
            let values: Vec<Value> = buffers
                .iter()
                .flat_map(|&it| k.read(it, &slot(row, subgroup.clone()), 1))
                .collect();
            values.iter().for_each(|&value| k.name_value(value, name));
            values
        };
        let total = |row: i64| {
            let first = read(k, row, 0.into(), combiner.name());
            if k.machine.keeps_loops && elements.len() > 1 {
                return k.fold(subgroups - 1, first, |k, before, total| {
                    let other = read(k, row, before + 1, "other");
                    combiner.combine(k, &total, &other)
                });
            }
            (1..subgroups).fold(first, |total, subgroup| {
                let other = read(k, row, subgroup.into(), "other");
                combiner.combine(k, &total, &other)
            })
        };
        (0..rows.len() as i64).map(total).collect()
    }
}
