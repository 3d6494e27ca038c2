//! The kernel layer: the size of a launch, and a thread's place in it.

use super::kernel::{INDEX, Kernel};
use crate::graph::index::Index;
use crate::graph::scalar::ScalarOp;
use crate::graph::size::{Size, div_ceil};
use crate::mlir::{Ty, Value};
use crate::target::Occupancy;

/// A kernel's attribute that says that it is right on a grid of any size.
pub const PERSISTENT: &str = "tosac.persistent";

/// A kernel's attribute that has the shape of its clusters.
pub const CLUSTER: &str = "nvvm.cluster_dim";

/// A kernel's attribute that has the second of its launch bounds in source.
pub const OCCUPANCY: &str = "tosac.occupancy";

/// A processor of NVIDIA's has four partitions, each with so many registers for a lane of its warps.
const PARTITIONS: i64 = 4;
const REGISTERS: i64 = 512;

const BAND: i64 = 8;

impl<'c> Kernel<'_, 'c> {
    /// Sets the launch's size, and returns the number of this workgroup and of this thread in it.
    pub fn launch(&mut self, groups: Size, threads: i64) -> (Index, Index) {
        let [across, down] = self.set_grid(groups, threads);
        let mut group = self.id("gpu.block_id", "x");
        if down != 1 {
            // The few that fill the last row repeat the last workgroup, so all reach the barriers.
            group = self.in_rows(group, across, groups - 1);
        }
        let thread = self.id("gpu.thread_id", "x");
        self.name_value(group, "group_id");
        self.name_value(thread, "thread_id");
        (self.register(group, groups), self.register(thread, threads.into()))
    }

    /// For threads that do not work together: the number of this one among all. Where the size of a
    /// workgroup can be changed later, any further threads get the number after the last.
    pub fn launch_threads(&mut self, groups: Size, threads: i64) -> Index {
        if !self.machine.specializes() {
            let (group, thread) = self.launch(groups, threads);
            return group * threads + thread;
        }
        let ([across, down], count) = (self.set_grid(groups, threads), groups * threads);
        let id = self.id("gpu.global_id", "x");
        let id = if down == 1 {
            self.at_most(id, count)
        } else {
            self.in_rows(id, across * threads, count)
        };
        self.register(id, count + 1)
    }

    /// Goes through the numbers of the launch's workgroups from this `group` on, a grid apart. So the
    /// runtime may launch only as many as the GPU holds.
    pub fn each_turn(
        &mut self,
        group: &Index,
        start: Vec<Value<'c>>,
        body: impl FnOnce(&mut Self, Index, Vec<Value<'c>>) -> Vec<Value<'c>>,
    ) {
        self.function.set_attr(PERSISTENT, self.b.unit());
        let groups = self.launch.1[0];
        // The last step goes past the end.
        self.must_fit(&(groups * 2).into());
        let bounds = [self.index(group), self.index(&groups.into()), self.id("gpu.grid_dim", "x")];
        self.fold_between(bounds, groups, start, body);
    }

    /// The row and the column that have this `number`, where numbers go down a band of rows before they
    /// move across. Workgroups that run together then share what they load.
    pub fn in_bands(&mut self, number: &Index, [rows, columns]: [Size; 2]) -> [Index; 2] {
        let even = rows.as_fixed().filter(|&it| it < 2 * BAND).unwrap_or(rows.alignment(BAND));
        if even >= BAND / 2 || rows == even || columns.is_at_most(BAND / 2) || self.machine.is_read
        {
            let place = number.unflatten(&[rows.floor_div(even), columns, even.into()]);
            return [&place[0] * even + &place[2], place[1].clone()];
        }
        let (top, within) =
            (number.quotient(columns * BAND) * BAND, number.remainder(columns * BAND));
        let of_height = |height: Size| {
            let place = [&top + within.remainder(height), within.quotient(height)];
            move |k: &mut Self| place.iter().map(|it| k.index(it)).collect()
        };
        let (is_whole, last) = (Index::from(rows - BAND) - &top, rows.modulo(BAND).max(1).extent());
        let place = self.choose(&[is_whole], &[INDEX; 2], of_height(BAND.into()), of_height(last));
        [self.register(place[0], rows), self.register(place[1], columns)]
    }

    /// Makes so many neighbouring workgroups run together, and reach each other's shared memory.
    pub fn form_clusters(&mut self, groups: i64) {
        self.function.set_attr(CLUSTER, self.b.i32_array(&[groups as i32, 1, 1]));
    }

    /// Lets a thread have this many registers. `ptxas` would rather spill a few, to fit more workgroups.
    pub fn allow_registers(&mut self, count: i64) {
        let warps = div_ceil(self.launch.0, self.machine.subgroup_size);
        let least = match self.machine.processor.occupancy {
            Some(Occupancy::Workgroups) => (REGISTERS / count * PARTITIONS / warps).clamp(1, 16),
            // With room for one, LLVM keeps sums apart from other registers, and copies them to and fro.
            Some(Occupancy::Subgroups) => 2,
            None => return,
        };
        let name = if self.machine.keeps_loops { OCCUPANCY } else { "nvvm.minctasm" };
        self.function.set_attr(name, self.b.int(INDEX, least));
    }

    fn set_grid(&mut self, groups: Size, threads: i64) -> [Size; 2] {
        if self.machine.counts_threads {
            self.must_fit(&(groups * threads).into());
        } else if self.may_be_long {
            self.must_fit(&groups.into());
        }
        let down = match self.machine.max_groups {
            Some(most) if !groups.is_at_most(most) => groups.ceil_div(most).max(1),
            _ => 1.into(),
        };
        self.launch = (threads, [groups.ceil_div(down), down]);
        self.launch.1
    }

    fn id(&self, name: &'static str, axis: &str) -> Value<'c> {
        let axis = self.b.keyword(if axis == "x" { "#gpu<dim x>" } else { "#gpu<dim y>" });
        let value = self.b.op(name).attr("dimension", axis).value(Ty::Index);
        self.b.op("arith.index_cast").operands(&[value]).value(INDEX)
    }

    /// The number of what is at `x` in this workgroup's row of the grid, held to `last`.
    fn in_rows(&mut self, x: Value<'c>, in_row: Size, last: Size) -> Value<'c> {
        let factors = [self.id("gpu.block_id", "y"), self.parameter(in_row)];
        let before = self.apply(ScalarOp::MulI, &factors, INDEX);
        let number = self.apply(ScalarOp::AddI, &[before, x], INDEX);
        self.at_most(number, last)
    }

    fn at_most(&mut self, value: Value<'c>, last: Size) -> Value<'c> {
        let operands = [value, self.index(&last.into())];
        self.apply(ScalarOp::MinUI, &operands, INDEX)
    }
}
