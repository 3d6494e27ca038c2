//! How a kernel in SPIR-V, WGSL, GLSL or HLSL gets its arguments. All are in descriptor set 0.

use serde::{Deserialize, Serialize};

use super::{ElementType, Size};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shader {
    /// As the code finally spells it. In GLSL that is `main`.
    pub entry_point: String,
    /// One for each of the kernel's bindings.
    pub slots: Vec<Slot>,
    /// A uniform buffer, if the kernel has addresses or parameters. It holds 8 bytes for each slot
    /// that has no binding, and then 4 for each parameter.
    pub parameter_block: Option<Slot>,
    /// Specialization constants.
    pub constants: Vec<Constant>,
    /// The size that its subgroups must have, all of them full. Without it any size will do.
    pub subgroup_size: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// As the code finally spells it.
    pub name: String,
    /// The number of a storage buffer, whose range is the binding's bytes rounded up to a multiple
    /// of 4. A tensor too big for one has none: its device address is in the parameter block.
    pub binding: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Constant {
    /// A name has the same id in all kernels of a bundle.
    pub id: u32,
    pub name: String,
    /// So far always `i32`.
    pub element: ElementType,
    pub default: i64,
    pub meaning: ConstantMeaning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConstantMeaning {
    /// Threads in x, up to 1024. With another number, the grid's x must cover as many in all.
    WorkgroupSize,
    /// It must be set to this size of the call.
    Size(Size),
}
