//! Small bundles of SPIR-V, which glslang compiles as the tests run.

use std::fs;
use std::process::Command;

use tosac_runtime::manifest::{Access, Binding, Kernel, Shader, Size, Slot, Step, TensorType};
use tosac_runtime::{ElementType, Tensor};

use crate::samples::*;

pub const ADD: &str = "#version 450
    layout(local_size_x = 32) in;
    layout(std430, binding = 0) readonly buffer A { float a[]; };
    layout(std430, binding = 1) readonly buffer B { float b[]; };
    layout(std430, binding = 2) writeonly buffer C { float c[]; };
    void main() { uint i = gl_GlobalInvocationID.x; c[i] = a[i] + b[i]; }";

/// It writes one byte, by way of its word.
const BELOW_TEN: &str = "#version 450
    layout(local_size_x = 1) in;
    layout(std430, binding = 0) readonly buffer A { float a[]; };
    layout(std430, binding = 1) buffer B { uint flag[]; };
    void main() { atomicAnd(flag[0], ~255u); atomicOr(flag[0], uint(a[0] < 10.0)); }";

/// The bindings of a `unary` kernel.
pub const X_AND_Y: &str = "
    layout(std430, binding = 0) readonly buffer X { float x[]; };
    layout(std430, binding = 1) writeonly buffer Y { float y[]; };";

pub fn glslang(source: &str, arch: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.comp"), source).unwrap();
    let done = Command::new("glslangValidator")
        .current_dir(&folder)
        .args(["-V", "--target-env", &arch[.."vulkan1.1".len()], "-o", "a.spv", "a.comp"])
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stdout));
    fs::read(folder.path().join("a.spv")).unwrap()
}

pub fn size(text: &str) -> Size {
    text.parse().unwrap()
}

pub fn named(name: &str, binding: u32) -> Slot {
    Slot { name: name.into(), binding: Some(binding), is_writable: false }
}

/// The first kernel's.
pub fn shader(parts: &mut Parts) -> &mut Shader {
    parts.manifest.kernels[0].shader.as_mut().unwrap()
}

pub fn describe(kernel: &mut Kernel) {
    kernel.file = format!("{}.spv", kernel.name);
    kernel.shader = Some(Shader {
        entry_point: "main".into(),
        slots: (0..kernel.bindings.len() as u32).map(|at| named(&format!("b{at}"), at)).collect(),
        parameter_block: None,
        constants: Vec::new(),
        subgroup_size: None,
        addressed_file: None,
    });
}

/// One of the samples, with SPIR-V for its code.
pub fn in_spirv(mut parts: Parts) -> Parts {
    (parts.manifest.target, parts.manifest.arch) = ("spirv".into(), "vulkan1.1".into());
    parts.code.clear();
    for (kernel, source) in parts.manifest.kernels.iter_mut().zip([ADD, BELOW_TEN]) {
        describe(kernel);
        parts.code.insert(kernel.file.clone(), glslang(source, "vulkan1.1"));
    }
    parts
}

/// One launch of the kernel `unary`, from the input to the output. Each has `length` floats, and
/// a workgroup has 32 threads.
pub fn unary(arch: &str, length: &str, source: &str) -> Parts {
    let grid = [&format!("floordiv({length} + 31, 32)"), "1", "1"].map(size);
    let launch = Step::Launch { kernel: 0, grid, operands: vec![input(), output()] };
    let mut parts = with_program(vec![launch]);
    let manifest = &mut parts.manifest;
    (manifest.target, manifest.arch) = ("spirv".into(), arch.into());
    manifest.inputs = vec![TensorType { element: ElementType::F32, shape: vec![size(length)] }];
    manifest.outputs = manifest.inputs.clone();
    manifest.kernels.truncate(1);
    let kernel = &mut manifest.kernels[0];
    let bytes = size(&format!("4 * {length}"));
    let binding = |access| Binding { element: ElementType::F32, bytes: bytes.clone(), access };
    (kernel.name, kernel.bindings) =
        ("unary".into(), [Access::Read, Access::Write].map(binding).into());
    describe(kernel);
    parts.code = [(kernel.file.clone(), glslang(&format!("#version 450\n{source}"), arch))].into();
    parts
}

/// `y[i] = expression` for 32 floats, after `declarations`.
pub fn map(arch: &str, declarations: &str, expression: &str) -> Parts {
    let source = format!(
        "{declarations}\n layout(local_size_x = 32) in; {X_AND_Y}
        void main() {{ uint i = gl_GlobalInvocationID.x; y[i] = {expression}; }}"
    );
    unary(arch, "32", &source)
}

pub fn floats(length: u32, value: impl Fn(u32) -> u32) -> Tensor {
    let values: Vec<f32> = (0..length).map(|index| value(index) as f32).collect();
    Tensor::from_slice(&[length.into()], &values).unwrap()
}
