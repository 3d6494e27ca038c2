//! `ldmatrix`, `stmatrix` and `mma`.
//!
//! All are made of tiles of 8 rows of 16 bytes. A register holds one in row-major order: lane `l`
//! has word `l % 4` of row `l / 4`.

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::Fault;
use super::access::shared_addresses;
use super::block::Block;
use super::history::Batch;
use super::shared::Access;
use super::warp::Warp;
use crate::floats::Format;
use crate::lanes::{ALL_LANES, LANES, Reg, Registers, Value, members, per_lane};
use crate::program::{Address, Factors, Mma};

pub(super) type Tile<T> = [[T; 8]; 8];

#[inline(always)]
pub(super) fn transposed<T: Copy, const COLUMNS: usize>(
    tile: &[[T; COLUMNS]; 8],
) -> [[T; 8]; COLUMNS] {
    let mut result = [[tile[0][0]; 8]; COLUMNS];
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
        let addresses = shared_addresses(&warp.registers, address, givers)?;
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

    #[inline(never)]
    pub fn store_matrix(
        &mut self,
        warp: &Warp,
        address: &Address,
        values: &[Reg],
        transpose: bool,
        pc: usize,
    ) -> Result<(), Fault> {
        let givers = ALL_LANES >> (LANES - 8 * values.len());
        let addresses = shared_addresses(&warp.registers, address, givers)?;
        let (by, line) = (warp.threads(ALL_LANES), self.grid.kernel.code[pc].line);
        for (value, first) in values.iter().zip((0..).step_by(8)) {
            let tile: Tile<u16> = bytemuck::cast(*warp.registers.row(value.row));
            for (row, lane) in if transpose { transposed(&tile) } else { tile }.iter().zip(first..)
            {
                let access = Access { address: addresses[lane], bytes: 16, by, line };
                self.shared.write(access, bytemuck::cast(*row)).map_err(|error| (lane, error))?;
            }
        }
        self.tally.executed(pc);
        self.tally.shared(pc, &addresses, givers, 16);
        Ok(())
    }
}

#[inline(always)]
pub(super) fn widened(halves: &Tile<u16>, format: Format) -> Tile<f32> {
    let halves = halves.as_flattened();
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

#[inline(always)]
pub(super) fn multiply(registers: &mut Registers, op: &Mma) {
    match op.factors {
        Factors::Half(format) => multiply_floats(
            registers,
            op,
            #[inline(always)]
            |registers, reg| widened(bytemuck::cast_ref(registers.row(reg.row)), format),
        ),
        Factors::Tf32 => multiply_floats::<4>(
            registers,
            op,
            #[inline(always)]
            |registers, reg| {
                // Hardware drops the low bits without rounding.
                let row = registers.row(reg.row);
                bytemuck::cast(per_lane(|lane| row[lane] & !0x1fff))
            },
        ),
        Factors::Bytes { a_signed, b_signed, saturate } => {
            multiply_bytes(registers, op, [a_signed, b_signed], saturate)
        }
    }
}

/// The upper eight rows, and the lower. A tile of sums is two registers: even and odd columns.
#[inline(always)]
pub(super) fn read_sums<T: Value>(registers: &Registers, regs: &[Reg]) -> [Tile<T>; 2] {
    let mut sums = [Tile::<T>::default(); 2];
    for (index, reg) in regs.iter().enumerate() {
        let pairs = sums[index / 2 % 2].as_flattened_mut().as_chunks_mut::<2>().0;
        pairs
            .iter_mut()
            .zip(registers.get::<T>(*reg))
            .for_each(|(pair, value)| pair[index % 2] = value);
    }
    sums
}

#[inline(always)]
pub(super) fn write_sums<T: Value>(registers: &mut Registers, regs: &[Reg], sums: &[Tile<T>; 2]) {
    for (index, reg) in regs.iter().enumerate() {
        let values = sums[index / 2 % 2].as_flattened();
        registers.set(*reg, per_lane(|lane| values[2 * lane + index % 2]), ALL_LANES);
    }
}

/// PTX leaves the order and the rounding of the sum open. This one rounds to nearest at each step.
#[inline(always)]
pub(super) fn accumulate<const DEPTH: usize>(
    sums: &mut Tile<f32>,
    a: &[[f32; DEPTH]; 8],
    b: &[[f32; 8]; DEPTH],
) {
    for (sums, a) in sums.iter_mut().zip(a) {
        for (a, b) in a.iter().zip(b) {
            for (sum, b) in sums.iter_mut().zip(b) {
                *sum = a.mul_add(*b, *sum);
            }
        }
    }
}

#[inline(always)]
fn multiply_floats<const DEPTH: usize>(
    registers: &mut Registers,
    op: &Mma,
    tile: impl Fn(&Registers, Reg) -> [[f32; DEPTH]; 8],
) {
    let mut sums = read_sums::<f32>(registers, &op.c);
    for (a, b) in op.a.chunks(2).zip(&op.b) {
        // B is column-major, so a register holds the transpose of its tile.
        let b = transposed(&tile(registers, *b));
        for (sums, a) in sums.iter_mut().zip(a) {
            accumulate(sums, &tile(registers, *a), &b);
        }
    }
    write_sums(registers, &op.d, &sums);
}

#[inline(always)]
fn widened_bytes(registers: &Registers, reg: Reg, signed: bool) -> [[i16; 16]; 8] {
    let bytes: &[u8; 128] = bytemuck::cast_ref(registers.row(reg.row));
    let mut tile = [[0; 16]; 8];
    for (value, &byte) in tile.as_flattened_mut().iter_mut().zip(bytes) {
        *value = if signed { (byte as i8).into() } else { byte.into() };
    }
    tile
}

/// The products alone cannot overflow, so only the last addition wraps or saturates.
#[inline(always)]
fn multiply_bytes(registers: &mut Registers, op: &Mma, signed: [bool; 2], saturate: bool) {
    let mut products = [Tile::<i32>::default(); 2];
    for (a, b) in op.a.chunks(2).zip(&op.b) {
        let b = widened_bytes(registers, *b, signed[1]);
        for (sums, a) in products.iter_mut().zip(a) {
            for (sums, a) in sums.iter_mut().zip(&widened_bytes(registers, *a, signed[0])) {
                for (sum, b) in sums.iter_mut().zip(&b) {
                    *sum += a.iter().zip(b).map(|(&a, &b)| a as i32 * b as i32).sum::<i32>();
                }
            }
        }
    }
    let mut sums = read_sums::<i32>(registers, &op.c);
    let products = products.as_flattened().as_flattened();
    for (sum, &product) in sums.as_flattened_mut().as_flattened_mut().iter_mut().zip(products) {
        *sum = if saturate { sum.saturating_add(product) } else { sum.wrapping_add(product) };
    }
    write_sums(registers, &op.d, &sums);
}
