//! The instructions that multiply, as a table. Which lane has which elements is as in the PTX manual
//! and in AMD's CDNA and RDNA manuals.

use std::sync::LazyLock;

use itertools::iproduct;

use super::{Digit, Layout};
use crate::graph::scalar::Element::{self, *};

/// M, N and K.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub m: i64,
    pub n: i64,
    pub k: i64,
}

/// An operand of `C += A * B`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    A,
    B,
}

impl Shape {
    pub const fn new(m: i64, n: i64, k: i64) -> Shape {
        Shape { m, n, k }
    }

    /// Of an operand: M or N, and K.
    pub fn of(self, side: Side) -> [i64; 2] {
        [if side == Side::A { self.m } else { self.n }, self.k]
    }
}

/// Instructions that are spelled alike, whatever their shape and types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Fma,
    MmaSync,
    /// One instruction covers all of a warpgroup's columns, and runs in the background.
    Wgmma,
    Mfma,
    Wmma,
    /// Apple's `simdgroup_matrix`.
    Simdgroup,
    /// Vulkan's cooperative matrices.
    Cooperative,
}

/// The part of a matrix that the threads of one instruction hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fragment {
    Known {
        registers: &'static [Digit],
        lanes: &'static [Digit],
    },
    /// Only the hardware knows who has what, so it is loaded and stored whole.
    Opaque,
}

#[derive(Debug, PartialEq)]
pub struct Atom {
    pub family: Family,
    /// Of the helper in source that multiplies a block, but for its operands' type.
    pub name: &'static str,
    /// The types that A and B may have.
    pub elements: &'static [Element],
    pub shape: Shape,
    /// The operands of so large a product are loaded together, for the widest accesses.
    pub block: Shape,
    pub a: Fragment,
    pub b: Fragment,
    pub c: Fragment,
    /// Products that the cost model lets a processor make in a cycle.
    pub rate: f64,
}

const fn rows(size: i64, stride: i64) -> Digit {
    Digit::rows(size, stride)
}

const fn columns(size: i64, stride: i64) -> Digit {
    Digit::columns(size, stride)
}

macro_rules! known {
    (registers $registers:tt, lanes $lanes:tt) => {
        Fragment::Known { registers: &const { $registers }, lanes: &const { $lanes } }
    };
}

const SCALAR: Fragment = Fragment::Known { registers: &[], lanes: &[] };

pub const FMA: Atom = Atom {
    family: Family::Fma,
    name: "",
    elements: &[F32, I32],
    shape: Shape::new(1, 1, 1),
    block: Shape::new(4, 4, 4),
    a: SCALAR,
    b: SCALAR,
    c: SCALAR,
    rate: 128.0,
};

pub const MMA_M16N8K16: Atom = Atom {
    family: Family::MmaSync,
    name: "mma",
    elements: &[F16, Bf16],
    shape: Shape::new(16, 8, 16),
    block: Shape::new(16, 16, 16),
    a: known!(registers [columns(2, 1), rows(2, 8), columns(2, 8)], lanes [columns(4, 2), rows(8, 1)]),
    b: known!(registers [columns(2, 1), columns(2, 8)], lanes [columns(4, 2), rows(8, 1)]),
    c: known!(registers [columns(2, 1), rows(2, 8)], lanes [columns(4, 2), rows(8, 1)]),
    rate: 1024.0,
};

/// Turing's.
pub const MMA_M16N8K8: Atom = Atom {
    name: "mma_k8",
    elements: &[F16],
    shape: Shape::new(16, 8, 8),
    a: known!(registers [columns(2, 1), rows(2, 8)], lanes [columns(4, 2), rows(8, 1)]),
    b: known!(registers [columns(2, 1)], lanes [columns(4, 2), rows(8, 1)]),
    rate: 512.0,
    ..MMA_M16N8K16
};

pub const MMA_M16N8K8_TF32: Atom = Atom {
    elements: &[F32],
    shape: Shape::new(16, 8, 8),
    block: Shape::new(16, 16, 8),
    a: known!(registers [rows(2, 8), columns(2, 4)], lanes [columns(4, 1), rows(8, 1)]),
    b: known!(registers [columns(2, 4)], lanes [columns(4, 1), rows(8, 1)]),
    rate: 512.0,
    ..MMA_M16N8K16
};

pub const MMA_M16N8K32: Atom = Atom {
    elements: &[I8],
    shape: Shape::new(16, 8, 32),
    block: Shape::new(16, 16, 32),
    a: known!(registers [columns(4, 1), rows(2, 8), columns(2, 16)], lanes [columns(4, 4), rows(8, 1)]),
    b: known!(registers [columns(4, 1), columns(2, 16)], lanes [columns(4, 4), rows(8, 1)]),
    rate: 2048.0,
    ..MMA_M16N8K16
};

/// It reads B from swizzled shared memory, and A from there or from registers.
pub const WGMMA: Atom = Atom {
    family: Family::Wgmma,
    name: "wgmma",
    elements: &[F16, Bf16],
    shape: Shape::new(64, 8, 16),
    block: Shape::new(64, 16, 16),
    a: known!(registers [columns(2, 1), rows(2, 8), columns(2, 8)], lanes [columns(4, 2), rows(8, 1), rows(4, 16)]),
    b: Fragment::Opaque,
    c: known!(registers [columns(2, 1), rows(2, 8)], lanes [columns(4, 2), rows(8, 1), rows(4, 16)]),
    rate: 2048.0,
};

/// AMD's instructions are given B first, so that they make the transpose of C. A thread then has
/// part of one row, as a softmax and the next product's A want.
pub const MFMA_16X16X16: Atom = Atom {
    family: Family::Mfma,
    name: "mfma_16x16x16",
    elements: &[F16, Bf16],
    shape: Shape::new(16, 16, 16),
    block: Shape::new(16, 16, 16),
    a: known!(registers [columns(4, 1)], lanes [rows(16, 1), columns(4, 4)]),
    b: known!(registers [columns(4, 1)], lanes [rows(16, 1), columns(4, 4)]),
    c: known!(registers [columns(4, 1)], lanes [rows(16, 1), columns(4, 4)]),
    rate: 512.0,
};

/// One instruction of CDNA 4. Before that, each of two takes half of a lane's K. A sum has no order, so
/// a lane may have neighbours, and load them at once.
pub const MFMA_16X16X32: Atom = Atom {
    name: "mfma_16x16x32",
    shape: Shape::new(16, 16, 32),
    block: Shape::new(16, 16, 32),
    a: known!(registers [columns(8, 1)], lanes [rows(16, 1), columns(4, 8)]),
    b: known!(registers [columns(8, 1)], lanes [rows(16, 1), columns(4, 8)]),
    ..MFMA_16X16X16
};

/// Likewise. Lanes take B's rows in the order that gives each of them C's columns in runs of 8, as in A.
pub const MFMA_32X32X16: Atom = Atom {
    name: "mfma_32x32x16",
    shape: Shape::new(32, 32, 16),
    block: Shape::new(32, 32, 16),
    a: known!(registers [columns(8, 1)], lanes [rows(32, 1), columns(2, 8)]),
    b: known!(registers [columns(8, 1)], lanes [rows(4, 1), rows(2, 8), rows(2, 4), rows(2, 16), columns(2, 8)]),
    c: known!(registers [columns(8, 1), columns(2, 16)], lanes [rows(32, 1), columns(2, 8)]),
    ..MFMA_16X16X16
};

pub const MFMA_16X16X64: Atom = Atom {
    name: "mfma_16x16x64",
    elements: &[I8],
    shape: Shape::new(16, 16, 64),
    block: Shape::new(16, 16, 64),
    a: known!(registers [columns(16, 1)], lanes [rows(16, 1), columns(4, 16)]),
    b: known!(registers [columns(16, 1)], lanes [rows(16, 1), columns(4, 16)]),
    ..MFMA_16X16X16
};

pub const MFMA_32X32X32: Atom = Atom {
    name: "mfma_32x32x32",
    elements: &[I8],
    shape: Shape::new(32, 32, 32),
    block: Shape::new(32, 32, 32),
    a: known!(registers [columns(16, 1)], lanes [rows(32, 1), columns(2, 16)]),
    b: known!(registers [columns(16, 1)], lanes [rows(4, 1), rows(2, 8), rows(2, 4), rows(2, 16), columns(2, 16)]),
    ..MFMA_32X32X16
};

/// Those of a generation of CDNA, with its rates for 16-bit floats and for bytes.
pub const fn mfma(halves: f64, bytes: f64) -> [Atom; 7] {
    [
        Atom { rate: halves, ..MFMA_32X32X16 },
        Atom { rate: halves, ..MFMA_16X16X32 },
        Atom { rate: halves, ..MFMA_16X16X16 },
        Atom { rate: bytes, ..MFMA_32X32X32 },
        Atom { rate: bytes, ..MFMA_16X16X64 },
        Atom { rate: 128.0, elements: &[F32], ..MFMA_32X32X16 },
        Atom { rate: 128.0, elements: &[F32], ..MFMA_16X16X16 },
    ]
}

pub const WMMA_RDNA3: Atom = Atom {
    family: Family::Wmma,
    name: "wmma_rdna3",
    a: known!(registers [columns(16, 1)], lanes [rows(16, 1), Digit::copies(2)]),
    b: known!(registers [columns(16, 1)], lanes [rows(16, 1), Digit::copies(2)]),
    c: known!(registers [columns(8, 2)], lanes [rows(16, 1), columns(2, 1)]),
    rate: 256.0,
    ..MFMA_16X16X16
};

pub const WMMA_RDNA4: Atom = Atom {
    name: "wmma_rdna4",
    a: known!(registers [columns(8, 1)], lanes [rows(16, 1), columns(2, 8)]),
    b: known!(registers [columns(8, 1)], lanes [rows(16, 1), columns(2, 8)]),
    c: known!(registers [columns(8, 1)], lanes [rows(16, 1), columns(2, 8)]),
    rate: 512.0,
    ..WMMA_RDNA3
};

/// Metal's specification leaves this layout open. It is the one that Apple's MLX counts on.
pub const SIMDGROUP: Atom = Atom {
    family: Family::Simdgroup,
    name: "mma_8x8",
    elements: &[F16, Bf16, F32],
    shape: Shape::new(8, 8, 8),
    block: Shape::new(8, 8, 8),
    a: known!(registers [columns(2, 1)], lanes [columns(2, 2), rows(4, 1), columns(2, 4), rows(2, 4)]),
    b: known!(registers [rows(2, 1)], lanes [rows(2, 2), columns(4, 1), rows(2, 4), columns(2, 4)]),
    c: known!(registers [columns(2, 1)], lanes [columns(2, 2), rows(4, 1), columns(2, 4), rows(2, 4)]),
    rate: 128.0,
};

/// Vulkan's of this shape, whose sides are powers of two from 4 to 64.
pub fn cooperative(shape: Shape) -> Option<&'static Atom> {
    static ALL: LazyLock<Vec<Atom>> = LazyLock::new(|| {
        let of_shape = |(m, n, k)| Atom {
            family: Family::Cooperative,
            name: "",
            elements: &[F16],
            shape: Shape::new(m, n, k),
            block: Shape::new(m, n, k),
            a: Fragment::Opaque,
            b: Fragment::Opaque,
            c: Fragment::Opaque,
            rate: 512.0,
        };
        let sides = [4, 8, 16, 32, 64];
        iproduct!(sides, sides, sides).map(of_shape).collect()
    });
    ALL.iter().find(|atom| atom.shape == shape)
}

impl Fragment {
    /// Where it is opaque, all `lanes` have its corner for their one register.
    pub fn layout(self, shape: [i64; 2], lanes: i64) -> Layout {
        match self {
            Fragment::Known { registers, lanes } => Layout::new(shape, registers, lanes),
            Fragment::Opaque => Layout::new(shape, &[], &[Digit::copies(lanes)]),
        }
    }

    /// The registers of its layout.
    pub fn len(self) -> i64 {
        self.layout([1, 1], 1).register_count()
    }
}

impl Atom {
    pub fn operand(&self, side: Side) -> Fragment {
        if side == Side::A { self.a } else { self.b }
    }

    /// The threads that run one instruction together.
    pub fn lanes(&self, subgroup_size: i64) -> i64 {
        match self.c {
            Fragment::Known { lanes, .. } => super::count(lanes),
            Fragment::Opaque => subgroup_size,
        }
    }

    pub fn is_scalar(&self) -> bool {
        self.family == Family::Fma
    }

    /// Whether it drops digits of operands of this type.
    pub fn rounds(&self, element: Element) -> bool {
        self.family == Family::MmaSync && element == F32
    }

    /// Whether it takes its operands in words of 32 bits, whatever their type.
    pub fn takes_words(&self) -> bool {
        matches!(self.family, Family::MmaSync | Family::Wgmma)
    }

    /// Whether a lane loads runs along K, and no instruction can turn a tile for it.
    pub fn wants_k_major(&self) -> bool {
        matches!(self.family, Family::Mfma | Family::Wmma)
    }
}
