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
    /// The blocks of a cluster, which lie along x.
    pub cluster: u32,
    pub max_registers: Option<u32>,
    /// The declared alignment of dynamic shared memory.
    pub dynamic_align: u64,
    /// Whether TMA or `wgmma` uses shared memory, which takes more checks.
    pub uses_async_proxy: bool,
}

impl Kernel {
    /// Where dynamic shared memory starts.
    pub fn dynamic_start(&self) -> u64 {
        // Behind static variables it is only as aligned as declared, which swizzled tiles notice.
        let exact = self.uses_async_proxy && !self.shared.slots.is_empty();
        self.shared.next_kibibyte() + if exact { self.dynamic_align % 1024 } else { 0 }
    }

    pub fn sets_registers(&self) -> bool {
        let mut ops = self.code.iter().filter_map(|instruction| instruction.op.warpgroup());
        ops.any(|op| matches!(op, WarpgroupOp::SetRegisters { .. }))
    }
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
    ClusterRank,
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
    /// Whether it lies in a loop that holds an `fma`, `mma` or `wgmma`.
    pub in_main_loop: bool,
    /// The rows that it uses and that some `wgmma` holds too. A `wgmma` leaves out its own.
    pub watched: Box<[u32]>,
}

impl Instruction {
    pub fn implied(op: Op) -> Self {
        let (opcode, watched) = Default::default();
        Instruction { op, guard: None, line: 0, opcode, in_main_loop: false, watched }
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
    Async(Box<AsyncOp>),
}

impl Op {
    pub fn warpgroup(&self) -> Option<&WarpgroupOp> {
        let Op::Collective(op) = self else { return None };
        if let Collective::Warpgroup(op) = &**op { Some(op) } else { None }
    }

    pub fn wgmma(&self) -> Option<&Wgmma> {
        if let WarpgroupOp::Mma(op) = self.warpgroup()? { Some(op) } else { None }
    }

    pub fn is_tensor_copy(&self) -> bool {
        matches!(self, Op::Async(op) if matches!(**op, AsyncOp::Load { .. } | AsyncOp::Store(_)))
    }
}

/// TMA, and what orders it. Each lane acts alone.
pub(crate) enum AsyncOp {
    Mbarrier(Address, MbarrierOp),
    ProxyFence,
    PrefetchMap(Address),
    /// `multicast` has a bit for each block of the cluster that gets it.
    Load {
        copy: TensorCopy,
        mbarrier: Address,
        multicast: Option<Reg>,
    },
    Store(TensorCopy),
    CommitStores,
    WaitStores {
        keep: u32,
    },
    /// At an mbarrier of any block of the cluster.
    RemoteArrive(Address),
    ClusterArrive,
    ClusterWait,
}

/// As on hardware, an address in a cluster's shared memory has the block's rank above so many bits.
pub(crate) const OWN_ADDRESS_BITS: u32 = 24;

pub(crate) struct TensorCopy {
    pub tile: Address,
    pub map: Address,
    /// Where the box starts, innermost dimension first.
    pub corner: Vec<Reg>,
}

pub(crate) enum MbarrierOp {
    Init { count: Reg },
    Invalidate,
    Expect { bytes: Reg },
    Arrive { state: Reg, count: Reg, bytes: Option<Reg> },
    Wait { done: Reg, phase: Phase },
}

/// How a wait names its phase.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Parity(Reg),
    /// What an arrival returned.
    State(Reg),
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
    /// The bits that say a block of the cluster, where the access is always to the block's own memory.
    pub rank_bits: u64,
    /// A power of two, and the alignment too. Over 16, it is only the alignment.
    pub bytes: usize,
}

/// An instruction that waits for other lanes of its warp.
pub(crate) enum Collective {
    Shuffle(Shuffle),
    Vote { mode: VoteMode, result: Reg, predicate: Predicate, members: Reg },
    WarpBarrier { members: Reg },
    Barrier(Barrier),
    LoadMatrix { address: Address, results: Vec<Reg>, transpose: bool },
    StoreMatrix { address: Address, values: Vec<Reg>, transpose: bool },
    Mma(Mma),
    Elect { leader: Reg, elected: Reg, members: Reg },
    Warpgroup(WarpgroupOp),
}

pub(crate) enum WarpgroupOp {
    Mma(Wgmma),
    Fence,
    Commit,
    Wait { keep: u32 },
    SetRegisters { grows: bool, count: u32 },
}

/// `sums += a * b`, for 64 rows and a depth of 16. Each four registers of `sums` add 8 columns.
pub(crate) struct Wgmma {
    pub format: Format,
    pub sums: Vec<Reg>,
    pub a: Left,
    pub b: SharedMatrix,
    /// Where it is false, the sums start from zero.
    pub accumulates: Predicate,
    pub negates: bool,
}

pub(crate) enum Left {
    Registers(Vec<Reg>),
    Shared(SharedMatrix),
}

pub(crate) struct SharedMatrix {
    pub descriptor: Reg,
    /// Whether M or N is contiguous, and not the depth.
    pub transposed: bool,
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
    /// Whether the warp may have to wait for other warps, and so gives way to them.
    pub fn blocks_warp(&self) -> bool {
        matches!(
            self,
            Collective::Barrier(_)
                | Collective::Warpgroup(
                    WarpgroupOp::Wait { .. } | WarpgroupOp::SetRegisters { .. }
                )
        )
    }
}
