//! `manifest.json`: a bundle's signature, kernels and host program, as plain data.
//!
//! The kernels and the host program follow the compiler, so their Rust types are hidden and may change.

mod element;
mod entries;
mod matrices;
#[doc(hidden)]
mod shader;
mod size;
mod steps;
#[doc(hidden)]
mod tensor_map;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use element::{ElementType, Minifloat};
#[doc(hidden)]
pub use entries::Entry;
#[doc(hidden)]
pub use matrices::Matrices;
#[doc(hidden)]
pub use shader::{Constant, ConstantMeaning, Shader, Slot};
#[doc(hidden)]
pub use size::Operator;
pub use size::Size;
pub(crate) use steps::Use;
#[doc(hidden)]
pub use tensor_map::TensorMap;

/// The format that this version writes.
pub const FORMAT_VERSION: u32 = 2;

/// Every buffer and every workspace offset is a multiple of this many bytes.
#[doc(hidden)]
pub const BUFFER_ALIGNMENT: u64 = 256;

/// What a bundle takes and gives, and what it was compiled for.
///
/// Only tosac makes one, and later versions may add fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// [`FORMAT_VERSION`], to which an older format is brought when it is loaded.
    pub format_version: u32,
    /// The language of the code, such as `ptx`.
    pub target: String,
    /// The architecture that it was compiled for, such as `sm_80`.
    pub arch: String,
    #[serde(default)]
    #[doc(hidden)]
    pub math_mode: MathMode,
    /// The name of the compiled function in the source program. There may be other
    /// [`entries`](Self::entries).
    pub entry: String,
    /// In argument order.
    pub inputs: Vec<TensorType>,
    /// [`output_types`](Self::output_types) gives their dynamic sizes for a call.
    pub outputs: Vec<TensorType>,
    /// One for each input, or none if the source program has no names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub input_names: Vec<String>,
    /// Likewise for the outputs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output_names: Vec<String>,
    /// For people: why a dimension that is dynamic in the source program is fixed here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub narrowed: Vec<String>,
    /// Checked in order, before a call.
    #[serde(default)]
    #[doc(hidden)]
    pub requirements: Vec<Requirement>,
    /// Names of the tensors in `weights.safetensors`, in the order [`Buffer::Weight`] counts them.
    #[doc(hidden)]
    pub weights: Vec<String>,
    /// Variables, in the order [`Buffer::State`] counts them.
    #[doc(hidden)]
    pub state: Vec<State>,
    /// Scratch memory, without inputs, outputs and weights.
    pub workspace_bytes: Size,
    #[doc(hidden)]
    pub kernels: Vec<Kernel>,
    #[doc(hidden)]
    pub program: Vec<Step>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[doc(hidden)]
    pub other_entries: Vec<Entry>,
}

/// What a compiler of the code may do with floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[doc(hidden)]
pub enum MathMode {
    /// It must keep NaN, infinities, order and each rounding that the code asks for.
    #[default]
    Safe,
}

/// Memory that keeps its contents from one call of a loaded program to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct State {
    pub bytes: Size,
    /// The weight that it starts as when the program is loaded; zeros if there is none.
    pub initial: Option<usize>,
    /// If there are any, it is an `i32`: 0, or the number from 1 of the first assertion that failed.
    /// The host then fails the call with that message, and sets it to 0 again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assertions: Vec<String>,
    /// Among several entries, the one that has these assertions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry: Option<String>,
}

/// The type of an input or an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TensorType {
    /// The type of the elements.
    pub element: ElementType,
    /// The size of each dimension, outermost first.
    pub shape: Vec<Size>,
}

/// What the dynamic dimensions must satisfy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Requirement {
    /// It is met where this is not negative.
    pub holds: Size,
    /// What is wrong if it is not, for people.
    pub otherwise: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Kernel {
    /// The entry point's name in the code.
    pub name: String,
    /// The bundle's file that holds it.
    pub file: String,
    pub workgroup_size: [u32; 3],
    /// Shared memory that the launch must provide (CUDA's dynamic shared memory).
    pub shared_bytes: u32,
    /// The kernel's pointer arguments, in order.
    pub bindings: Vec<Binding>,
    /// The parameter block: `i32` arguments that follow the pointers.
    #[serde(default)]
    pub parameters: Vec<Size>,
    /// Arguments of 128 bytes that come before the pointers. Only code for `sm_90a` has any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tensor_maps: Vec<TensorMap>,
    /// Whether its workgroups go through the grid's numbers in strides of the launch's own width. It
    /// may then be launched with one for each multiprocessor.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub persistent: bool,
    /// The workgroups of a cluster, as its code declares. The grid's width must be a multiple of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<std::num::NonZero<u32>>,
    /// Whether it waits for the kernel before it by itself, and so may be launched before that has ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub starts_early: bool,
    /// The generator and its schedule, for people: `contract 128x128x32, 3 stages, mma`.
    pub schedule: String,
    /// The source operations in it, such as `tosa.matmul 12:10`.
    pub sources: Vec<String>,
    /// What a shader needs besides. Only kernels in SPIR-V, WGSL, GLSL or HLSL have it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shader: Option<Shader>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Binding {
    pub element: ElementType,
    /// How far past its operand's offset the kernel may reach.
    pub bytes: Size,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Buffer {
    Input(usize),
    Output(usize),
    Weight(usize),
    State(usize),
    Workspace,
}

/// A place in device memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Operand {
    pub buffer: Buffer,
    /// In bytes.
    pub offset: Size,
}

/// One statement of the host program. Steps take effect in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum Step {
    /// Runs `kernels[kernel]`, with one operand for each of its bindings.
    Launch { kernel: usize, grid: [Size; 3], operands: Vec<Operand> },
    /// The two ranges do not overlap.
    Copy { from: Operand, to: Operand, bytes: Size },
    /// Sets a register to a signed integer in device memory.
    Read { from: Operand, element: ElementType, register: usize },
    /// Runs `before`, and if the condition holds runs `body` and repeats. The register `counter`
    /// has the number of rounds that are done, also after the loop.
    While {
        counter: Option<usize>,
        before: Vec<Step>,
        condition: Condition,
        body: Vec<Step>,
        #[serde(default, skip_serializing_if = "LoopKind::is_plain")]
        kind: LoopKind,
    },
    /// Runs one of the branches.
    If { condition: Condition, then: Vec<Step>, otherwise: Vec<Step> },
}

/// What a runtime may do with a loop besides running it. It may take any for a plain one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[doc(hidden)]
pub enum LoopKind {
    #[default]
    Plain,
    /// Once its flag is false, one more `body` and `before` change nothing that is used later. So
    /// they may be queued before the flag is read.
    RunsAhead,
    /// Its rounds are the passes of one operation, such as a sort, and none is a caller's to see.
    Internal,
}

impl LoopKind {
    fn is_plain(&self) -> bool {
        *self == Self::Plain
    }
}

/// What a loop or a branch tests.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[doc(hidden)]
pub enum Condition {
    /// An `i1` in device memory, which the host waits for.
    Flag(Operand),
    NotNegative(Size),
}

impl From<Operand> for Condition {
    fn from(flag: Operand) -> Self {
        Self::Flag(flag)
    }
}

impl Manifest {
    /// The launch and copy sites in the host program. A site in a loop counts once, and of a branch
    /// on sizes only the longer side counts.
    pub fn launch_count(&self) -> usize {
        fn count(steps: &[Step]) -> usize {
            let sites = |step: &Step| match step {
                Step::Launch { .. } | Step::Copy { .. } => 1,
                Step::Read { .. } => 0,
                Step::While { before, body, .. } => count(before) + count(body),
                Step::If { condition: Condition::NotNegative(_), then, otherwise } => {
                    count(then).max(count(otherwise))
                }
                Step::If { then, otherwise, .. } => count(then) + count(otherwise),
            };
            steps.iter().map(sites).sum()
        }
        count(&self.program)
    }
}

impl TensorType {
    /// A type whose sizes are all fixed.
    pub fn fixed(element: ElementType, shape: &[u64]) -> Self {
        Self { element, shape: shape.iter().copied().map(Size::Fixed).collect() }
    }

    /// The size of each dimension, if all are fixed.
    pub fn dimensions(&self) -> Option<Vec<u64>> {
        self.shape.iter().map(Size::as_fixed).collect()
    }

    /// The size of such a tensor in memory, unless that is dynamic or overflows.
    pub fn bytes(&self) -> Option<u64> {
        self.dimensions()?.into_iter().try_fold(self.element.bytes() as u64, u64::checked_mul)
    }
}

/// As MLIR writes it: `tensor<?x3xf32>`.
impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        self.shape.iter().try_for_each(|size| match size.as_fixed() {
            Some(size) => write!(f, "{size}x"),
            None => f.write_str("?x"),
        })?;
        write!(f, "{}>", self.element)
    }
}

impl fmt::Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(index) => write!(f, "input {index}"),
            Self::Output(index) => write!(f, "output {index}"),
            Self::Weight(index) => write!(f, "weight {index}"),
            Self::State(index) => write!(f, "variable {index}"),
            Self::Workspace => f.write_str("the workspace"),
        }
    }
}
