//! `ldmatrix` and `mma`.
//!
//! Both are made of 8x8 tiles. A register holds a tile of 16-bit values in row-major order: lane
//! `l` has row `l / 4`, and the two columns from `2 * (l % 4)`.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Fault;
use super::access::addresses;
use super::block::Block;
use super::history::Batch;
use super::warp::Warp;
use crate::floats::Format;
use crate::lanes::{ALL_LANES, LANES, Reg, Registers, members, per_lane};
use crate::program::{Address, Mma};
use crate::types::Space;

type Tile<T> = [[T; 8]; 8];

#[inline(always)]
fn transposed<T: Copy>(tile: &Tile<T>) -> Tile<T> {
    let mut result = *tile;
    for (row, values) in tile.iter().enumerate() {
        for (column, &value) in values.iter().enumerate() {
            result[column][row] = value;
        }
    }
    result
}

impl Block<'_> {
    /// Each eight lanes give the addresses of the rows of one tile.
    #[inline(always)]
    pub fn load_matrix(
        &mut self,
        warp: &mut Warp,
        address: &Address,
        results: &[Reg],
        transpose: bool,
        pc: usize,
    ) -> Result<(), Fault> {
        let givers = ALL_LANES >> (LANES - 8 * results.len());
        let window = if address.space.is_none() { Space::Shared.window() } else { 0 };
        let addresses = addresses(&warp.registers, address, givers)?
            .map(|address| address.wrapping_sub(window));
        let line = self.grid.kernel.code[pc].line;
        let batch = Batch { by: warp.threads(givers), collective: true, bytes: 16, line };
        if self.grid.sm < 80 {
            // There the unused addresses must be valid too.
            for lane in members(!givers) {
                let access = batch.access(lane, addresses[lane]);
                self.shared.check_bounds(access, "read").map_err(|error| (lane, error))?;
            }
        }
        let mut rows = [0; LANES];
        self.shared.read(&addresses, batch, &mut rows)?;
        let tiles: &[Tile<u16>; 4] = bytemuck::cast_ref(&rows);
        for (result, tile) in results.iter().zip(tiles) {
            let tile = if transpose { transposed(tile) } else { *tile };
            warp.registers.set_row(result.row, bytemuck::cast(tile), ALL_LANES);
        }
        self.tally.executed(pc);
        self.tally.shared(pc, &addresses, givers, 16);
        Ok(())
    }
}

#[inline(always)]
fn widened(registers: &Registers, reg: Reg, format: Format) -> Tile<f32> {
    let halves: &[u16; 64] = bytemuck::cast_ref(registers.row(reg.row));
    let mut tile = Tile::default();
    let values = tile.as_flattened_mut();
    if format == Format::F16 {
        bytemuck::cast_slice::<u16, f16>(halves).convert_to_f32_slice(values);
    } else {
        values
            .iter_mut()
            .zip(halves)
            .for_each(|(value, &bits)| *value = f32::from_bits(u32::from(bits) << 16));
    }
    tile
}

/// PTX leaves the order and the rounding of the sum open. This one rounds to nearest at each step.
#[inline(always)]
pub(super) fn multiply(registers: &mut Registers, op: &Mma) {
    // The upper eight rows, and the lower. A tile of f32 is two registers: even and odd columns.
    let mut sums = [Tile::<f32>::default(); 2];
    for (index, reg) in op.c.iter().enumerate() {
        let pairs = sums[index / 2 % 2].as_flattened_mut().as_chunks_mut::<2>().0;
        pairs
            .iter_mut()
            .zip(registers.get::<f32>(*reg))
            .for_each(|(pair, value)| pair[index % 2] = value);
    }
    for (a, b) in op.a.chunks(2).zip(&op.b) {
        // B is column-major, so a register holds the transpose of its tile.
        let b = transposed(&widened(registers, *b, op.format));
        for (sums, a) in sums.iter_mut().zip(a) {
            for (sums, a) in sums.iter_mut().zip(&widened(registers, *a, op.format)) {
                for (a, b) in a.iter().zip(&b) {
                    for (sum, b) in sums.iter_mut().zip(b) {
                        *sum = a.mul_add(*b, *sum);
                    }
                }
            }
        }
    }
    for (index, reg) in op.d.iter().enumerate() {
        let values = sums[index / 2 % 2].as_flattened();
        registers.set(*reg, per_lane(|lane| values[2 * lane + index % 2]), ALL_LANES);
    }
}
