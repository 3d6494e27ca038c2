//! The sums that a thread holds, and one round of products added to them.
//!
//! A thread's rows are spread evenly over the tile's slabs, so that the result can leave through
//! shared memory a slab at a time.

use super::schedule::{Schedule, Units};
use super::tile::Tile;
use crate::generate::kernel::Kernel;
use crate::generate::matrix::Side;
use crate::generate::memory::Buffer;
use crate::graph::index::Index;
use crate::graph::scalar::Element;
use crate::mlir::Value;

/// Scalar units work on blocks of this many rows, columns and steps of depth: one vector.
const QUAD: i64 = 4;

pub struct Multiplier {
    schedule: Schedule,
    element: Element,
    /// The side of a block, and how many a thread or subgroup has down and across.
    block: i64,
    blocks: [i64; 2],
    /// Where its first block starts in the tile.
    corner: [Index; 2],
    slice: Index,
    lane: Index,
}

impl Multiplier {
    pub fn new(k: &mut Kernel, schedule: Schedule, element: Element, thread: &Index) -> Multiplier {
        let (subgroup, team) = (k.machine.subgroup_size, schedule.team(k.machine));
        let (slice, thread) = (thread.quotient(team), &thread.remainder(team));
        let (block, owners, owner) = match schedule.units {
            Units::Scalar(share) => {
                (QUAD, [0, 1].map(|i| schedule.tile[i] / share[i]), thread.clone())
            }
            Units::Matrix(subgroups) => (k.units().block(), subgroups, thread.quotient(subgroup)),
        };
        let owner = owner.unflatten(&owners);
        let (blocks, corner) = (
            [0, 1].map(|i| schedule.tile[i] / owners[i] / block),
            [0, 1].map(|i| &owner[i] * block),
        );
        let names = if block != QUAD {
            ["subgroup_row", "subgroup_column"]
        } else {
            ["thread_row", "thread_column"]
        };
        k.define(&[(&owner[0], names[0]), (&owner[1], names[1]), (&slice, "slice")]);
        Multiplier {
            schedule,
            element,
            block,
            blocks,
            corner,
            slice,
            lane: thread.remainder(subgroup),
        }
    }

    pub fn slabs(&self) -> i64 {
        self.blocks[0]
    }

    fn is_matrix(&self) -> bool {
        self.schedule.is_matrix()
    }

    /// Where block number `i` starts, down (axis 0) or across.
    fn start(&self, axis: usize, i: i64) -> Index {
        &self.corner[axis] + i * self.schedule.tile[axis] / self.blocks[axis]
    }

    fn values_in_block(&self, k: &Kernel) -> usize {
        if self.is_matrix() { k.units().sum_values() } else { (QUAD * QUAD) as usize }
    }

    /// All sums, block after block, row-major.
    pub fn zeros<'c>(&self, k: &mut Kernel<'_, 'c>) -> Vec<Value<'c>> {
        let blocks = (self.blocks[0] * self.blocks[1]) as usize;
        if self.is_matrix() {
            k.zero_blocks(self.element, blocks)
        } else {
            k.zeros(self.element, self.values_in_block(k) * blocks)
        }
    }

    pub fn round<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        tiles: [&Tile<'c>; 2],
        stage: &Index,
        mut sums: Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let depth = self.schedule.depth / self.schedule.slices;
        let first = &self.slice * depth;
        if self.is_matrix() {
            let step = k.block_depth(tiles[0].form.element) as usize;
            for depth in (0..depth).step_by(step).map(|depth| &first + depth) {
                let left = self.blocks_of(k, tiles[0], Side::Left, stage, &depth);
                self.matrix_step(k, &left, tiles[1], stage, &depth, &mut sums);
            }
            return sums;
        }
        k.fold(depth / QUAD, sums, |k, step, mut sums| {
            self.scalar_step(k, tiles, stage, &(step * QUAD + first), &mut sums);
            sums
        })
    }

    /// One side's blocks at a depth.
    fn blocks_of<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        tile: &Tile<'c>,
        side: Side,
        stage: &Index,
        depth: &Index,
    ) -> Vec<Vec<Value<'c>>> {
        let axis = usize::from(side == Side::Right);
        let load = |i: i64| {
            k.load_block(tile.buffer, side, tile.form.along_depth, &self.lane, &|across, deeper| {
                tile.position(stage, self.start(axis, i) + across, deeper + depth)
            })
        };
        (0..self.blocks[axis]).map(load).collect()
    }

    fn matrix_step<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        left: &[Vec<Value<'c>>],
        tile: &Tile<'c>,
        stage: &Index,
        depth: &Index,
        sums: &mut [Value<'c>],
    ) {
        let right = self.blocks_of(k, tile, Side::Right, stage, depth);
        for (number, block) in sums.chunks_mut(self.values_in_block(k)).enumerate() {
            let (left, right) = (&left[number / right.len()], &right[number % right.len()]);
            k.multiply_blocks(left, right, block, tile.form.element);
        }
    }

    fn scalar_step<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        tiles: [&Tile<'c>; 2],
        stage: &Index,
        depth: &Index,
        sums: &mut [Value<'c>],
    ) {
        let quad = QUAD as usize;
        // Each block as `[depth][across]`, read in whichever direction its tile runs.
        let [left, right] = [0, 1].map(|axis| {
            let tiles = tiles[axis];
            let load = |i: i64| {
                let mut line = |j: i64| {
                    let (across, deeper) = if tiles.form.along_depth { (j, 0) } else { (0, j) };
                    k.read(
                        tiles.buffer,
                        &tiles.position(stage, self.start(axis, i) + across, depth + deeper),
                        QUAD,
                    )
                };
                let lines: Vec<Vec<Value>> = (0..QUAD).map(&mut line).collect();
                match tiles.form.along_depth {
                    true => (0..quad).map(|d| lines.iter().map(|line| line[d]).collect()).collect(),
                    false => lines,
                }
            };
            (0..self.blocks[axis]).map(load).collect::<Vec<Vec<Vec<Value>>>>()
        });
        for d in 0..quad {
            for (number, block) in sums.chunks_mut(quad * quad).enumerate() {
                let (rows, columns) =
                    (&left[number / right.len()][d], &right[number % right.len()][d]);
                for (i, sum) in block.iter_mut().enumerate() {
                    let new = k.multiply_add(rows[i / quad], columns[i % quad], *sum, self.element);
                    *sum = k.update(*sum, new, "acc");
                }
            }
        }
    }

    /// Writes this thread's sums of slab `number` to shared memory, in rows `pitch` apart.
    pub fn store<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        to: Buffer<'c>,
        pitch: i64,
        sums: &[Value<'c>],
        number: i64,
    ) {
        let blocks = sums.chunks(self.values_in_block(k)).skip((number * self.blocks[1]) as usize);
        for (j, block) in (0..self.blocks[1]).zip(blocks) {
            let row = &self.slice * (self.schedule.tile[0] / self.slabs()) + &self.corner[0];
            let corner = row * pitch + self.start(1, j);
            if self.is_matrix() {
                k.store_block(to, &corner, pitch, &self.lane, block);
                continue;
            }
            for (row, values) in (0..).zip(block.chunks(QUAD as usize)) {
                k.write(to, &(&corner + row * pitch), values);
            }
        }
    }
}

/// A thread's part of a tile as rows, each with the same runs of columns.
pub struct Share {
    pub rows: Vec<Index>,
    pub runs: Vec<Index>,
    /// The columns in a run.
    pub run: i64,
    /// So many neighbouring threads have the same rows.
    pub parts: i64,
}

/// The values of a [`Share`], a list for each row.
pub type Rows<'c> = Vec<Vec<Value<'c>>>;

/// For scalar units and NVIDIA's, on which a thread knows where its sums are.
impl Multiplier {
    pub fn share(&self) -> Share {
        let starts = |axis: usize, within: &[Index]| {
            let block = |i: i64| within.iter().map(move |at| self.start(axis, i) + at);
            (0..self.blocks[axis]).flat_map(block).collect()
        };
        if self.is_matrix() {
            let [rows, runs] = [self.lane.quotient(4), self.lane.remainder(4) * 2];
            let [rows, runs] = [rows, runs].map(|first| [first.clone(), first + 8]);
            return Share { rows: starts(0, &rows), runs: starts(1, &runs), run: 2, parts: 4 };
        }
        let (rows, runs) = (starts(0, &[0, 1, 2, 3].map(Index::from)), starts(1, &[0.into()]));
        Share { rows, runs, run: QUAD, parts: self.schedule.tile[1] / self.blocks[1] / QUAD }
    }

    /// The row and column in the share of each value of a block, in their order.
    fn places(&self, down: usize, across: usize) -> Vec<(usize, usize)> {
        match self.is_matrix() {
            true => {
                (0..8).map(|i| (2 * down + i / 2 % 2, 4 * across + i / 4 * 2 + i % 2)).collect()
            }
            false => (0..16).map(|i| (4 * down + i / 4, 4 * across + i % 4)).collect(),
        }
    }

    fn block_in<'c>(&self, rows: &Rows<'c>, down: usize, across: usize) -> Vec<Value<'c>> {
        self.places(down, across).into_iter().map(|(row, column)| rows[row][column]).collect()
    }

    pub fn to_rows<'c>(&self, k: &mut Kernel<'_, 'c>, sums: &[Value<'c>]) -> Rows<'c> {
        let (share, across) = (self.share(), self.blocks[1] as usize);
        let mut rows = vec![vec![sums[0]; 4 * across]; share.rows.len()];
        for (number, block) in sums.chunks(self.values_in_block(k)).enumerate() {
            let values = if self.is_matrix() { k.unpack_sums(block) } else { block.to_vec() };
            for ((row, column), value) in
                self.places(number / across, number % across).into_iter().zip(values)
            {
                rows[row][column] = value;
            }
        }
        rows
    }

    pub fn to_sums<'c>(&self, k: &mut Kernel<'_, 'c>, rows: &Rows<'c>) -> Vec<Value<'c>> {
        let [down, across] = self.blocks.map(|count| count as usize);
        let block = |number: usize| {
            let values = self.block_in(rows, number / across, number % across);
            if self.is_matrix() { k.pack_sums(&values) } else { values }
        };
        (0..down * across).flat_map(block).collect()
    }

    /// As [`Multiplier::round`] on NVIDIA's units, for a left factor that the threads hold as f32.
    pub fn round_from_rows<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        left: &Rows<'c>,
        right: &Tile<'c>,
        mut sums: Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        for step in 0..self.schedule.depth / self.block {
            let block = |down: i64| {
                k.left_block(&self.block_in(left, down as usize, step as usize), right.form.element)
            };
            let blocks: Vec<_> = (0..self.blocks[0]).map(block).collect();
            self.matrix_step(k, &blocks, right, &0.into(), &(step * self.block).into(), &mut sums);
        }
        sums
    }
}
