//! What a caller can choose.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use crate::error::{Error, ErrorKind};
use crate::tune::Tuning;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    pub target: Target,
    /// The architecture, such as `sm_90`. Each target has a default.
    pub arch: Option<String>,
    /// The function to compile. By default `main`, or the only public one.
    pub entry: Option<String>,
    /// Computes in f64 even where no f64 reaches an argument or result.
    pub keep_f64: bool,
    pub precision: Precision,
    /// Schedules that were measured, for the kernels that it knows.
    pub tuning: Tuning,
    /// Sizes for dynamic dimensions, by argument and axis. Dimensions that must equal one follow it.
    pub fixed_dimensions: BTreeMap<(usize, usize), u64>,
    /// Dynamic dimensions, by argument and axis, that become specialization constants of SPIR-V.
    pub specialized_dimensions: BTreeSet<(usize, usize)>,
    /// Gives each operation its own kernels and folds no constant. Slow: it is for finding faults.
    pub no_fusion: bool,
}

macro_rules! named_cases {
    ($(#[$doc:meta])* $ty:ident, $what:literal: $($(#[$case_doc:meta])* $case:ident = $name:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $ty { $($(#[$case_doc])* $case,)* }

        impl $ty {
            pub const ALL: &[$ty] = &[$($ty::$case,)*];

            /// How the command line spells it.
            pub fn name(self) -> &'static str {
                match self { $($ty::$case => $name,)* }
            }
        }

        impl fmt::Display for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl FromStr for $ty {
            type Err = Error;
            fn from_str(text: &str) -> Result<$ty, Error> {
                $ty::ALL.iter().copied().find(|case| case.name() == text).ok_or_else(|| {
                    let known = [$($name,)*].join(", ");
                    Error::new(ErrorKind::Usage, format!("no {} '{text}'; choose one of {known}", $what))
                })
            }
        }
    };
}

named_cases! {
    /// The language to write.
    #[derive(Default)]
    Target, "target":
    #[default]
    Ptx = "ptx", Cuda = "cuda", Hip = "hip", Metal = "metal",
    Spirv = "spirv", Wgsl = "wgsl", Glsl = "glsl", Hlsl = "hlsl",
}

named_cases! {
    /// What the factors of an f32 matmul or convolution are rounded to. Sums stay f32.
    #[derive(Default)]
    Precision, "precision":
    /// Nothing.
    #[default]
    Full = "full",
    /// TF32, where matrix units take that: 10 bits after the point, and the range of f32.
    Tf32 = "tf32",
    /// f16.
    Half = "half",
}

named_cases! {
    /// A point on the way to the target, at which the program can be printed as MLIR.
    Stage, "stage":
    /// One checked TOSA function, without its weights.
    Tosa = "tosa",
    /// A `linalg.generic` or a few for each operation.
    Linalg = "linalg",
    /// A function of `linalg.generic`s for each kernel.
    Fused = "fused",
    /// `gpu.func`s, and a host function that launches them.
    Gpu = "gpu",
}
