//! The kernel that copies between a caller's strided tensor and dense memory: `strided.ptx` for CUDA,
//! and `strided.hip`, which describes its parameters.

use crate::device::Direction;
use crate::layout::{Axis, Layout};
use crate::manifest::Kernel;

pub const PTX: &str = include_str!("strided.ptx");
pub const HIP: &str = include_str!("strided.hip");

const THREADS: u32 = 256;
/// Enough to fill any GPU. Each thread goes on until all is copied.
const MOST_BLOCKS: u64 = 4096;
/// No tensor has more: all but one have a size of 2 or more, and their product fits an `i64`.
const AXES: usize = 64;
const WORDS: usize = 8 + 2 * AXES;

pub fn kernel() -> Kernel {
    Kernel {
        name: "copy_strided".into(),
        file: String::new(),
        workgroup_size: [THREADS, 1, 1],
        shared_bytes: 0,
        bindings: Vec::new(),
        parameters: Vec::new(),
        tensor_maps: Vec::new(),
        persistent: false,
        cluster: None,
        starts_early: false,
        schedule: String::new(),
        sources: Vec::new(),
        shader: None,
    }
}

/// The grid and the arguments for a copy to or from the address `dense`.
pub fn launch(
    dense: u64,
    strided: &Layout,
    direction: Direction,
    is_bool: bool,
) -> ([u32; 3], Vec<u64>) {
    let Layout { start, run_bytes, axes, extent } = strided;
    // The widest access that is aligned everywhere.
    let widest = if is_bool { 1 } else { 8 };
    let bits = axes.iter().fold(widest | start | run_bytes, |bits, axis| bits | axis.stride as u64);
    let unit = 1 << bits.trailing_zeros();
    let count = strided.bytes() / unit;
    let blocks = count.div_ceil(THREADS.into()).min(MOST_BLOCKS);

    let mut words = vec![dense, extent.start, start - extent.start, count, unit];
    words.push(blocks * u64::from(THREADS));
    words.extend([direction == Direction::Scatter, is_bool].map(u64::from));
    let run = Axis { size: run_bytes / unit, stride: unit as i64 };
    words.extend([run].iter().chain(axes).flat_map(|axis| [axis.size, axis.stride as u64]));
    words.resize(WORDS, 0);
    ([blocks as u32, 1, 1], words)
}

#[cfg(test)]
mod tests {
    use tosac_sim::{Arg, Launch, Memory, Module};

    use super::*;

    /// Runs the PTX on `sim`, and gives the dense bytes and the others afterwards.
    fn copy(
        [dense, strided]: [&[u8]; 2],
        layout: impl Fn(u64) -> Layout,
        direction: Direction,
        is_bool: bool,
    ) -> [Vec<u8>; 2] {
        let mut memory = Memory::new();
        let addresses = [dense, strided].map(|data| {
            let address = memory.alloc(data.len() as u64).unwrap();
            memory.write(address, data).map(|()| address).unwrap()
        });
        let layout = layout(addresses[1]);
        let (_, mut words) = launch(addresses[0], &layout, direction, is_bool);
        // Fewer threads than units, so that each goes round.
        words[5] = 2 * 3;
        let buffer = |address, bytes| Arg::Buffer { address, bytes, writable: true };
        let args = &[
            buffer(words[0], layout.bytes()),
            buffer(words[1], layout.extent.end - layout.extent.start),
            Arg::Bytes(words[2..].iter().flat_map(|word| word.to_le_bytes()).collect()),
        ];
        let (kernel, grid, block) = ("copy_strided", [2, 1, 1], [3, 1, 1]);
        let launch = Launch { kernel, grid, block, dynamic_shared_bytes: 0, args, profile: false };
        Module::parse(PTX).unwrap().launch(&mut memory, &launch).unwrap();
        let mut after = [dense.to_vec(), strided.to_vec()];
        addresses.iter().zip(&mut after).for_each(|(&at, data)| memory.read(at, data).unwrap());
        after
    }

    #[test]
    fn the_ptx_gathers_and_scatters_every_width() {
        let strided: Vec<u8> = (0..2048).map(|place| (place % 251) as u8).collect();
        for (bytes, first) in [(1, 999), (2, 1000), (4, 1000), (8, 1000), (4, 1001), (8, 1002)] {
            for strides in [[1, 2, 6], [-40, 10, 2], [4, -8, 1], [-12, -4, -1]] {
                let layout = |at| Layout::new(at + first, bytes, &[2, 3, 4], Some(&strides));
                let layout = |at| layout(at).unwrap();
                let place = |byte: u64| {
                    let index = (byte / bytes) as i64;
                    let steps = [index / 12, index / 4 % 3, index % 4];
                    let element: i64 = steps.iter().zip(strides).map(|(i, s)| i * s).sum();
                    (first as i64 + element * bytes as i64) as usize + (byte % bytes) as usize
                };
                let dense: Vec<u8> = (0..24 * bytes).map(|byte| strided[place(byte)]).collect();
                let blank = vec![0; dense.len()];
                assert_eq!(copy([&blank, &strided], layout, Direction::Gather, false)[0], dense);

                let mut holed = strided.clone();
                (0..24 * bytes).for_each(|byte| holed[place(byte)] = 255);
                assert_eq!(copy([&dense, &holed], layout, Direction::Scatter, false)[1], strided);
            }
        }
    }

    #[test]
    fn the_ptx_repeats_elements_and_makes_bools_0_or_1() {
        let layout = |at| Layout::new(at, 1, &[2, 4], Some(&[0, 1])).unwrap();
        let [dense, _] = copy([&[9; 8], &[0, 1, 2, 128]], layout, Direction::Gather, true);
        assert_eq!(dense, [0, 1, 1, 1, 0, 1, 1, 1]);
    }
}
