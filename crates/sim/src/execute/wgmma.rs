//! A warp's part of a `wgmma`: 16 rows of the product, with registers laid out as for `mma`.

use super::block::Block;
use super::descriptor::Descriptor;
use super::matrix::{Tile, accumulate, read_sums, transposed, widened, write_sums};
use super::proxy::Reader;
use super::shared::{Access, CHUNK};
use super::warp::Warp;
use super::warpgroup::WARPS;
use crate::error::{Result, error};
use crate::lanes::{ALL_LANES, LANES, Registers};
use crate::program::{Left, SharedMatrix, Wgmma};

/// The descriptors of A, or zero, and of B, and whether the sums are kept.
pub(super) type Operands = (u64, u64, bool);

/// The operands that all threads of a warpgroup must agree on.
pub(super) fn operands(registers: &Registers, op: &Wgmma) -> Result<Operands> {
    let a = match &op.a {
        Left::Shared(a) => registers.get(a.descriptor),
        Left::Registers(_) => [0; LANES],
    };
    let (b, keep) = (registers.get::<u64>(op.b.descriptor), registers.test(op.accumulates));
    if a != [a[0]; LANES] || b != [b[0]; LANES] || !matches!(keep, 0 | ALL_LANES) {
        return Err(error!(Invalid, "the lanes give wgmma different descriptors or scales"));
    }
    Ok((a[0], b[0], keep != 0))
}

impl Block<'_> {
    /// Returns the chunks of shared memory that it reads.
    #[inline(always)]
    pub fn multiply_async(
        &mut self,
        warp: &mut Warp,
        op: &Wgmma,
        (a_bits, b_bits, keep): Operands,
        pc: usize,
    ) -> Result<Vec<u64>> {
        let mut reads = Vec::with_capacity(4 * op.sums.len() + 128);
        let (by, line) = (warp.threads(ALL_LANES), self.grid.kernel.code[pc].line);
        let mut read = |descriptor: &Descriptor, across: usize, deep: usize| {
            let addresses = descriptor.tile(across as u64, deep as u64)?;
            let mut rows = [0; 8];
            for (row, address) in rows.iter_mut().zip(addresses) {
                let access = Access { address, bytes: CHUNK as u8, by, line };
                *row = self.shared.start_read(access, Reader::Wgmma)?;
            }
            reads.extend(addresses);
            Result::<Tile<u16>>::Ok(bytemuck::cast(rows))
        };

        // The upper and the lower eight rows, for each half of the depth.
        let mut a = [Tile::<u16>::default(); 4];
        match &op.a {
            Left::Registers(regs) => {
                for (tile, reg) in a.iter_mut().zip(regs) {
                    *tile = bytemuck::cast(*warp.registers.row(reg.row));
                }
            }
            &Left::Shared(SharedMatrix { transposed: by_columns, .. }) => {
                let descriptor = Descriptor::new(a_bits, by_columns)?;
                // PTX does not say which warp reads which rows, so each counts as reading all.
                for index in 0..4 * WARPS {
                    let tile = read(&descriptor, index / 2, index % 2)?;
                    if index / 4 == usize::from(warp.index) % WARPS {
                        a[index % 2 * 2 + index / 2 % 2] =
                            if by_columns { transposed(&tile) } else { tile };
                    }
                }
            }
        }
        if op.negates {
            a.as_flattened_mut().as_flattened_mut().iter_mut().for_each(|bits| *bits ^= 0x8000);
        }
        let a = a.map(|tile| widened(&tile, op.format));

        let descriptor = Descriptor::new(b_bits, op.b.transposed)?;
        for (across, regs) in op.sums.chunks(4).enumerate() {
            let mut sums = if keep { read_sums(&warp.registers, regs) } else { Default::default() };
            for (deep, a) in a.chunks(2).enumerate() {
                let b = read(&descriptor, across, deep)?;
                let b = widened(&if op.b.transposed { b } else { transposed(&b) }, op.format);
                for (sums, a) in sums.iter_mut().zip(a) {
                    accumulate(sums, a, &b);
                }
            }
            write_sums(&mut warp.registers, regs, &sums);
        }
        self.tally.executed(pc);
        self.tally.shared_tiles(pc, 1 + u64::from(matches!(op.a, Left::Shared(_))));
        Ok(reads)
    }
}
