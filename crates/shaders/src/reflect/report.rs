//! What reflection finds, as plain data. A name is `None` if the module has no debug name for it.

use std::fmt;

use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Reflection {
    pub spirv_version: String,
    pub capabilities: Vec<String>,
    /// The compute entry points.
    pub kernels: Vec<Kernel>,
}

#[derive(Debug, Serialize)]
pub struct Kernel {
    pub name: String,
    pub workgroup_size: [u32; 3],
    /// For each axis, the id of the specialization constant that is its size.
    pub workgroup_size_ids: [Option<u32>; 3],
    pub shared_bytes: u64,
    /// By set and binding number. Variables that alias one binding have an entry each.
    pub bindings: Vec<Resource>,
    pub push_constants: Vec<Resource>,
    pub shared_variables: Vec<Resource>,
    /// The scalar constants that have a name.
    pub constants: Vec<Constant>,
    /// By id.
    pub specialization_constants: Vec<SpecializationConstant>,
}

/// A variable in memory that the pipeline provides.
#[derive(Clone, Debug, Serialize)]
pub struct Resource {
    /// A block that has none takes its type's.
    pub name: Option<String>,
    #[serde(flatten)]
    pub descriptor: Option<Descriptor>,
    pub address_space: AddressSpace,
    pub access: Access,
    #[serde(rename = "type")]
    pub ty: String,
    /// Without an array at the end whose length the buffer decides. An image or sampler has none.
    pub bytes: Option<u64>,
    /// The bytes for each element of such an array.
    pub stride: Option<u64>,
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Descriptor {
    pub set: u32,
    pub binding: u32,
    /// Vulkan's descriptor type, such as `storage_buffer`.
    pub kind: &'static str,
    /// More than 1 in an array of descriptors, and `None` if the pipeline decides how many.
    pub count: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Member {
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub ty: String,
    pub offset: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressSpace {
    Storage,
    Uniform,
    /// Of images and samplers.
    UniformConstant,
    PushConstant,
    Workgroup,
}

/// What the declaration allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

#[derive(Clone, Debug, Serialize)]
pub struct Constant {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
    pub value: Value,
}

#[derive(Clone, Debug, Serialize)]
pub struct SpecializationConstant {
    pub id: u32,
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub ty: String,
    pub default: Value,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Bool(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    /// `inf`, `-inf` or `NaN`, for which JSON has no number.
    NotFinite(String),
}

impl fmt::Display for AddressSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Storage => "storage",
            Self::Uniform => "uniform",
            Self::UniformConstant => "uniform_constant",
            Self::PushConstant => "push_constant",
            Self::Workgroup => "workgroup",
        })
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::ReadWrite => "read_write",
        })
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Signed(value) => write!(f, "{value}"),
            Self::Unsigned(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::NotFinite(text) => f.write_str(text),
        }
    }
}
