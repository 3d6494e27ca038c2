//! How a kernel in SPIR-V, WGSL, GLSL or HLSL gets its arguments. All are in descriptor set 0.

use serde::{Deserialize, Serialize};

use super::{ElementType, Kernel, Size};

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
    /// The file of the same kernel with an address for every tensor of dynamic size, for calls in
    /// which one of them is too big for a binding.
    #[serde(default)]
    pub addressed_file: Option<String>,
}

impl Kernel {
    /// What [`Shader::addressed_file`] holds. The parameter block follows the slots.
    pub fn with_addresses(&self) -> Option<Kernel> {
        let mut shader = self.shader.clone()?;
        let file = shader.addressed_file.take()?;
        for (slot, binding) in shader.slots.iter_mut().zip(&self.bindings) {
            slot.binding = slot.binding.filter(|_| binding.bytes.as_fixed().is_some());
        }
        let binding = Some(shader.slots.len() as u32);
        let block = Slot { name: "parameters".into(), binding, is_writable: false };
        shader.parameter_block.get_or_insert(block);
        Some(Kernel { file, shader: Some(shader), ..self.clone() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// As the code finally spells it.
    pub name: String,
    /// The number of a storage buffer, whose range is the binding's bytes rounded up to a multiple
    /// of 4. A tensor too big for one has none: its device address is in the parameter block.
    pub binding: Option<u32>,
    /// Whether the code declares it writable. WebGPU and Direct3D need that of a tensor that is only
    /// read, if the kernel writes another part of its buffer.
    #[serde(default)]
    pub is_writable: bool,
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
