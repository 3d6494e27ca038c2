//! The description of a launch, and its limits.

use crate::error::{Result, error};
use crate::program::Kernel;
use crate::target::{MAX_BLOCK, MAX_BLOCK_REGISTERS, MAX_GRID, MAX_THREADS, Target};
use crate::tensor_map::{MAP_ALIGNMENT, MAP_BYTES, TensorMap};

/// One launch of one kernel.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    pub kernel: &'a str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    /// One for each `.param` of the kernel.
    pub args: &'a [Arg],
    /// Whether to count memory traffic. Without it the profile has only `warp_instructions`.
    pub profile: bool,
}

/// The value of one kernel parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arg {
    /// A pointer, and the range of global memory that it opens to the kernel.
    /// Ranges may repeat and overlap.
    Buffer { address: u64, bytes: u64, writable: bool },
    /// A scalar or a structure, little-endian, of exactly the parameter's size.
    Bytes(Vec<u8>),
    /// A `CUtensorMap` passed by value, and the buffer that starts at its address.
    TensorMap { map: TensorMap, bytes: u64, writable: bool },
}

pub(crate) fn volume(extents: [u32; 3]) -> u64 {
    extents.into_iter().fold(1, |product, extent| product.saturating_mul(extent.into()))
}

/// The coordinates of an index, with x varying fastest.
pub(crate) fn coordinates(index: u64, extents: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = extents.map(u64::from);
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

impl Launch<'_> {
    pub(crate) fn check(&self, kernel: &Kernel, target: Target) -> Result<()> {
        let Launch { grid, block, .. } = *self;
        for (what, extents, limits) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
            if extents.contains(&0) {
                return Err(error!(Invalid, "the {what} {extents:?} is empty"));
            }
            if extents.into_iter().zip(limits).any(|(extent, limit)| extent > limit) {
                return Err(error!(OverLimit, "the {what} {extents:?} exceeds {limits:?}"));
            }
        }
        let threads = volume(block);
        if threads > MAX_THREADS.into() {
            return Err(error!(OverLimit, "a block of {threads} threads exceeds {MAX_THREADS}"));
        }
        if let Some(most) = kernel.max_threads.map(volume).filter(|&most| threads > most) {
            return Err(error!(
                OverLimit,
                "a block of {threads} threads exceeds the {most} of .maxntid"
            ));
        }
        if let Some(required) = kernel.required_threads.filter(|&required| required != block) {
            return Err(error!(
                OverLimit,
                "the block {block:?} is not the {required:?} of .reqntid"
            ));
        }
        if !grid[0].is_multiple_of(kernel.cluster) {
            return Err(error!(
                Invalid,
                "the grid {grid:?} is not made of clusters of {}", kernel.cluster
            ));
        }
        // The race checker needs the place of one more warp.
        if kernel.cluster > 1 && threads > u64::from(MAX_THREADS) - 32 {
            return Err(error!(Unsupported, "a cluster of blocks of {threads} threads"));
        }
        // With `setmaxnreg` the count is exact. Otherwise the assembler may take fewer.
        if let Some(each) = kernel.max_registers.filter(|_| kernel.sets_registers())
            && threads * u64::from(each) > MAX_BLOCK_REGISTERS
        {
            return Err(error!(
                OverLimit,
                "{threads} threads of {each} registers exceed the {MAX_BLOCK_REGISTERS} of a block"
            ));
        }
        let Target { sm, max_shared_bytes: most, .. } = target;
        let shared = kernel.shared.bytes + u64::from(self.dynamic_shared_bytes);
        if shared > most {
            return Err(error!(
                OverLimit,
                "{shared} bytes of shared memory exceed the {most} of sm_{sm}"
            ));
        }
        let (given, wanted) = (self.args.len(), kernel.parameters.slots.len());
        if given != wanted {
            return Err(error!(Invalid, "{given} arguments were given for {wanted} parameters"));
        }
        for (index, (arg, slot)) in self.args.iter().zip(&kernel.parameters.slots).enumerate() {
            let (given, wanted, name) = (arg.value().len() as u64, slot.bytes, &slot.name);
            if given != wanted {
                return Err(error!(
                    Invalid,
                    "argument {index} has {given} bytes, and {name} takes {wanted}"
                ));
            }
            if let Arg::TensorMap { map, bytes, .. } = arg {
                map.check(*bytes)?;
                if !slot.address.is_multiple_of(MAP_ALIGNMENT) {
                    return Err(error!(
                        Misaligned,
                        "{name} needs .align {MAP_ALIGNMENT} to hold a tensor map"
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Arg {
    /// What the kernel finds in the parameter.
    pub(crate) fn value(&self) -> Vec<u8> {
        match self {
            Arg::Buffer { address, .. } => address.to_le_bytes().to_vec(),
            Arg::Bytes(bytes) => bytes.clone(),
            Arg::TensorMap { .. } => vec![0; MAP_BYTES],
        }
    }

    /// The address and the size of the global memory that it opens, and whether for writing.
    pub(crate) fn buffer(&self) -> Option<(u64, u64, bool)> {
        match *self {
            Arg::Buffer { address, bytes, writable } => Some((address, bytes, writable)),
            Arg::TensorMap { ref map, bytes, writable } => Some((map.address, bytes, writable)),
            Arg::Bytes(_) => None,
        }
    }
}
