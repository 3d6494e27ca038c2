//! What a caller can choose.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::str::FromStr;
use std::{fmt, fs};

use crate::error::{Error, ErrorKind};
use crate::tuning::Tuning;

/// How to compile. Start from the default, and set fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The language to write.
    pub target: Target,
    /// The architecture, such as `sm_90`. Each target has a default.
    pub arch: Option<String>,
    /// The function to compile, or several with commas between them, which then share weights and
    /// variables. By default `main`, or else all public ones.
    pub entry: Option<String>,
    /// Narrows no f64 to f32, not even in the norms that torch-mlir writes.
    pub keep_f64: bool,
    /// Makes all f64 f32, in arguments and results too. It is for targets without f64, and overrides
    /// `keep_f64`.
    pub narrow_f64: bool,
    /// What the factors of f32 matmuls and convolutions are rounded to.
    pub precision: Precision,
    /// Schedules that were measured, for the kernels that it knows.
    pub tuning: Tuning,
    /// Sizes for dynamic dimensions, by argument and axis. Dimensions that must equal one follow it.
    pub fixed_dimensions: BTreeMap<(usize, usize), u64>,
    /// Dynamic dimensions, by argument and axis, that become specialization constants of SPIR-V.
    pub specialized_dimensions: BTreeSet<(usize, usize)>,
    /// Lets a tensor of dynamic size have more than 2^31 elements, at some cost in speed. One of fixed
    /// size always may.
    pub large_tensors: bool,
    /// Gives each operation its own kernels and folds no constant. Slow: it is for finding faults.
    pub no_fusion: bool,
    /// Is told of each stage as it begins.
    #[doc(hidden)]
    pub on_stage: Option<fn(&'static str)>,
}

/// For the command line and the bindings, which spell options as text.
#[doc(hidden)]
impl Options {
    /// Sets an option by the name and the value of its flag. A switch takes `true` or `false`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let wrong = |why: &str| Error::new(ErrorKind::Usage, format!("{name} is '{value}': {why}"));
        let switch = || value.parse().map_err(|_| wrong("expected true or false"));
        match name {
            "target" => self.target = value.parse()?,
            "arch" => self.arch = Some(value.into()),
            "entry" => self.entry = Some(value.into()),
            "precision" => self.precision = value.parse()?,
            "keep-f64" => self.keep_f64 = switch()?,
            "narrow-f64" => self.narrow_f64 = switch()?,
            "large-tensors" => self.large_tensors = switch()?,
            "no-fusion" => self.no_fusion = switch()?,
            "tuning" => self.read_tuning(value.as_ref())?,
            "dim" => self.fixed_dimensions.extend([Self::parse_dimension(value).map_err(wrong)?]),
            "specialize" => {
                self.specialized_dimensions.insert(Self::parse_axis(value).map_err(wrong)?);
            }
            _ => return Err(Error::new(ErrorKind::Usage, format!("no option is called '{name}'"))),
        }
        Ok(())
    }

    pub fn read_tuning(&mut self, path: &Path) -> Result<(), Error> {
        let text = fs::read_to_string(path)
            .map_err(|error| Error::invalid(format!("cannot read the file: {error}")));
        let tuning = text.and_then(|text| text.parse());
        self.tuning = tuning.map_err(|error| error.at(&path.display().to_string(), 0, 0))?;
        Ok(())
    }

    pub fn parse_axis(text: &str) -> Result<(usize, usize), &'static str> {
        let numbers = text.split_once(':').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        numbers.ok_or("write the argument's number and the axis, as in 0:1")
    }

    pub fn parse_dimension(text: &str) -> Result<((usize, usize), u64), &'static str> {
        let parts = text.split_once('=');
        let both =
            parts.and_then(|(axis, size)| Self::parse_axis(axis).ok().zip(size.parse().ok()));
        both.ok_or("expected three whole numbers, as in 0:1=128")
    }
}

macro_rules! named_cases {
    ($(#[$doc:meta])* $ty:ident, $what:literal: $($(#[$case_doc:meta])* $case:ident = $name:literal,)*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $ty { $($(#[$case_doc])* $case,)* }

        impl $ty {
            /// Every case. Later versions may have more, and another order.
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
    /// NVIDIA's assembly language.
    #[default]
    Ptx = "ptx",
    /// CUDA C++, with a host function.
    Cuda = "cuda",
    /// HIP C++ for AMD's GPUs, with a host function.
    Hip = "hip",
    /// Metal Shading Language.
    Metal = "metal",
    /// Binary modules for Vulkan.
    Spirv = "spirv",
    /// WebGPU's shading language.
    Wgsl = "wgsl",
    /// GLSL compute shaders.
    Glsl = "glsl",
    /// HLSL compute shaders.
    Hlsl = "hlsl",
}

named_cases! {
    /// What the factors of an f32 matmul or convolution are rounded to. Sums stay f32.
    #[derive(Default)]
    Precision, "precision":
    /// Nothing.
    #[default]
    Full = "full",
    /// TF32, where tensor cores take that: 10 bits after the point, and the range of f32.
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
