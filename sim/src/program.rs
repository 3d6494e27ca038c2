//! Kernels as they are executed: names resolved, operands in rows, blocks in reconvergence order.

use crate::floats::Format;
use crate::lanes::{Compute, Predicate, Reg};
use crate::layout::Layout;
use crate::types::Space;

/// A module's `.global` or `.const` variable. Kernels may only read it.
pub(crate) struct Table {
    pub name: String,
    pub space: Space,
    pub address: u64,
    pub data: Vec<u8>,
}

pub(crate) struct Kernel {
    /// The line of its `.entry`.
    pub line: u32,
    pub code: Vec<Instruction>,
    pub rows: usize,
    /// The rows that do not start as zero.
    pub initial: Vec<(u32, Initial)>,
    pub parameters: Layout,
    pub shared: Layout,
    pub local: Layout,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Initial {
    Constant(u32),
    /// An offset from the start of dynamic shared memory, which follows the static variables.
    DynamicShared(u32),
    DynamicSharedBytes,
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    /// The lanes below, at and above each lane.
    LaneMask([bool; 3]),
}

pub(crate) struct Instruction {
    pub op: Op,
    pub guard: Option<Predicate>,
    pub line: u32,
    /// Empty for an instruction that is not in the text.
    pub opcode: Box<str>,
    /// Whether it lies in a loop that holds an `fma` or `mma`.
    pub in_main_loop: bool,
}

impl Instruction {
    pub fn implied(op: Op) -> Self {
        Instruction { op, guard: None, line: 0, opcode: "".into(), in_main_loop: false }
    }
}

pub(crate) enum Op {
    Compute(Compute),
    Branch(usize),
    BranchTable(Reg, Box<[usize]>),
    Exit,
    Trap,
    Memory(Box<MemoryOp>),
    Collective(Box<Collective>),
}

pub(crate) enum MemoryOp {
    /// `cached` is `ld.global.nc`, which need not see the kernel's own writes.
    Load {
        address: Address,
        values: Vec<Reg>,
        cached: bool,
    },
    Store {
        address: Address,
        values: Vec<Reg>,
    },
    CopyAsync {
        to: Address,
        from: Address,
        source_size: SourceSize,
    },
    CommitCopies,
    /// Waits for all but the newest `keep` groups, or with `None` for all copies, committed or not.
    WaitCopies {
        keep: Option<u32>,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum SourceSize {
    Bytes(Reg),
    ZeroIf(Predicate),
}

/// What each lane accesses.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub base: Reg,
    pub offset: u64,
    /// A power of two up to 16, and the alignment too.
    pub bytes: usize,
}

/// An instruction that waits for other lanes of its warp.
pub(crate) enum Collective {
    Shuffle(Shuffle),
    Vote { mode: VoteMode, result: Reg, predicate: Predicate, members: Reg },
    WarpBarrier { members: Reg },
    Barrier(Barrier),
    LoadMatrix { address: Address, results: Vec<Reg>, transpose: bool },
    Mma(Mma),
}

pub(crate) struct Shuffle {
    pub mode: ShuffleMode,
    pub result: Reg,
    pub in_range: Option<Reg>,
    pub value: Reg,
    pub lane: Reg,
    pub bounds: Reg,
    pub members: Reg,
}

#[derive(Clone, Copy)]
pub(crate) enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum VoteMode {
    All,
    Any,
    Uniform,
    Ballot,
}

pub(crate) struct Barrier {
    pub id: Reg,
    /// `None` for the whole block.
    pub threads: Option<Reg>,
    /// Whether all threads promise to execute this very instruction.
    pub aligned: bool,
    /// False for `bar.arrive`.
    pub waits: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Factors {
    Half(Format),
    Tf32,
    Bytes { a_signed: bool, b_signed: bool, saturate: bool },
}

/// `d = a * b + c`, for 16 rows and 8 columns. Each register of `b` adds 16 bytes to the depth.
pub(crate) struct Mma {
    pub factors: Factors,
    pub d: Vec<Reg>,
    pub a: Vec<Reg>,
    pub b: Vec<Reg>,
    pub c: Vec<Reg>,
}

impl Collective {
    /// Whether the warp must then give way to the others.
    pub fn blocks_warp(&self) -> bool {
        matches!(self, Collective::Barrier(_))
    }
}
