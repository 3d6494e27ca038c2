//! What a page shows. Operations, sites, kernels and files refer to each other by position.

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Report {
    /// Of tosac.
    pub version: String,
    /// The source's name, without its folder.
    pub file: String,
    pub entry: String,
    pub target: String,
    pub arch: String,
    /// The other options that were given, as flags.
    pub flags: Vec<String>,
    pub notes: Vec<String>,
    /// The values of dynamic dimensions at which all figures hold.
    pub dimensions: Vec<Dimension>,
    pub weight_bytes: u64,
    pub workspace_bytes: u64,
    /// Producers first.
    pub operations: Vec<Operation>,
    pub program: Vec<Step>,
    /// In the order that `program` names them.
    pub sites: Vec<Site>,
    pub kernels: Vec<Kernel>,
    pub allocations: Vec<Allocation>,
    /// The IR after each stage. The first has the source operations.
    pub stages: Vec<Listing>,
    /// The code.
    pub files: Vec<Listing>,
    pub timing: Option<Timing>,
}

#[derive(Debug, Serialize)]
pub struct Dimension {
    pub input: usize,
    pub axis: usize,
    pub size: u64,
}

/// An operation of the source program, or one of its inputs or outputs.
#[derive(Debug, Serialize)]
pub struct Operation {
    pub name: String,
    /// The names of the operations in a `linalg.generic`.
    pub body: Vec<String>,
    /// The line and column in the user's file.
    pub place: Option<[usize; 2]>,
    /// Where bytecode says that it comes from.
    pub origin: Option<String>,
    /// The line in the first stage's listing, from 1.
    pub listed_at: Option<usize>,
    /// Of its results.
    pub types: Vec<String>,
    /// The operations whose values it takes. A loop or a branch also gives its regions' arguments.
    pub operands: Vec<usize>,
    /// The loop or branch that it is in, and which region of that.
    pub inside: Option<[usize; 2]>,
    pub fate: Fate,
}

/// What became of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Input,
    Output,
    Constant,
    /// A read or a write of a variable.
    Variable,
    /// A loop or a branch.
    Control,
    /// The end of a region.
    Yield,
    Computed,
    /// It only decides where kernels load or store.
    Index,
    /// Worked out at compile time.
    Folded,
    /// A size, a counter or a condition that needs no kernel.
    Host,
    /// It repeats another, changes nothing, or has no effect on the results.
    Removed,
}

/// A statement of the host program.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Step {
    Site {
        site: usize,
    },
    /// The regions are the test and the body.
    Loop {
        operation: Option<usize>,
        regions: [Vec<Step>; 2],
    },
    Branch {
        operation: Option<usize>,
        regions: [Vec<Step>; 2],
    },
}

/// A place in the host program that gives the device work.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Site {
    Launch {
        kernel: usize,
        workgroups: u64,
        /// Those of this launch. Others of the same kernel have their own.
        operations: Vec<usize>,
        tensors: Vec<Access>,
        work: Work,
    },
    Copy {
        from: String,
        to: String,
        bytes: u64,
    },
}

/// A tensor that a launch reads or writes.
#[derive(Debug, Serialize)]
pub struct Access {
    /// Such as `input 0` or `weight`.
    pub role: String,
    pub ty: String,
    /// Of the part that is touched.
    pub bytes: u64,
    pub is_written: bool,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Work {
    pub flops: u64,
    pub integer_operations: u64,
    /// The batches, rows, columns and depth of each matrix product.
    pub products: Vec<[u64; 4]>,
}

#[derive(Debug, Serialize)]
pub struct Kernel {
    pub name: String,
    pub generator: String,
    pub schedule: String,
    /// In a workgroup.
    pub threads: u32,
    pub shared_bytes: u32,
    pub code: Option<Excerpt>,
    /// Of one launch, if it was measured.
    pub seconds: Option<f64>,
}

/// Lines of a file, from 1 and with both ends.
#[derive(Debug, Serialize)]
pub struct Excerpt {
    pub file: usize,
    pub first: usize,
    pub last: usize,
}

/// A tensor's place in the workspace, and the sites from which to which it has that.
#[derive(Debug, Serialize)]
pub struct Allocation {
    pub offset: u64,
    pub bytes: u64,
    pub first: usize,
    pub last: usize,
}

#[derive(Debug, Serialize)]
pub struct Listing {
    pub name: String,
    pub text: String,
}

/// How the kernels were timed.
#[derive(Debug, Serialize)]
pub struct Timing {
    pub device: String,
    /// Whether the device is a CPU.
    pub is_simulated: bool,
    pub runs: u32,
}
