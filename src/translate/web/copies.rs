//! WebGPU copies only between two buffers. Within the workspace a kernel does it.

use tosac_runtime::ElementType;
use tosac_runtime::manifest::{
    Access, Binding, Kernel, Manifest, Operator, Shader, Size, Slot, Step,
};

pub const FILE: &str = "copy_words.wgsl";
pub const CODE: &str = include_str!("copy_words.wgsl");

const NAME: &str = "copy_words";
const THREADS: u32 = 256;
const MOST_GROUPS: u64 = 65535;

/// Makes launches of such copies, and says whether there were any.
pub fn replace(manifest: &mut Manifest) -> bool {
    let known = manifest.kernels.len();
    let others = manifest.other_entries.iter_mut().map(|other| &mut other.program);
    for program in [&mut manifest.program].into_iter().chain(others) {
        let first = manifest.kernels.len();
        replace_in(program, &mut manifest.kernels, first);
    }
    manifest.kernels.len() > known
}

/// The copying kernels from `own` on are those of this entry function.
fn replace_in(steps: &mut [Step], kernels: &mut Vec<Kernel>, own: usize) {
    for step in steps {
        match step {
            Step::Copy { from, to, bytes } if from.buffer == to.buffer => {
                // A kernel's entry has the sizes of its bindings.
                let fits = |&number: &usize| kernels[number].bindings[0].bytes == *bytes;
                let kernel = (own..kernels.len()).find(fits).unwrap_or_else(|| {
                    kernels.push(copier(kernels.len(), bytes));
                    kernels.len() - 1
                });
                let grid = [groups(bytes), Size::Fixed(1), Size::Fixed(1)];
                *step = Step::Launch { kernel, grid, operands: vec![from.clone(), to.clone()] };
            }
            Step::While { before: first, body: second, .. }
            | Step::If { then: first, otherwise: second, .. } => {
                replace_in(first, kernels, own);
                replace_in(second, kernels, own);
            }
            _ => {}
        }
    }
}

fn groups(bytes: &Size) -> Size {
    let (each, fixed) = (4 * u64::from(THREADS), |number: u64| Size::Fixed(number as _));
    if let Some(bytes) = bytes.as_fixed() {
        return fixed(bytes.div_ceil(each).min(MOST_GROUPS));
    }
    let rounded = Size::Apply(Operator::Add, vec![bytes.clone(), fixed(each - 1)]);
    let all = Size::Apply(Operator::FloorDiv, vec![rounded, fixed(each)]);
    Size::Apply(Operator::Min, vec![all, fixed(MOST_GROUPS)])
}

fn copier(number: usize, bytes: &Size) -> Kernel {
    let binding = |access| Binding { element: ElementType::I8, bytes: bytes.clone(), access };
    let slot = |(binding, name): (u32, &str)| Slot {
        name: name.into(),
        binding: Some(binding),
        is_writable: true,
    };
    Kernel {
        name: format!("{NAME}_{number}"),
        file: FILE.into(),
        workgroup_size: [THREADS, 1, 1],
        shared_bytes: 0,
        bindings: [Access::Read, Access::Write].map(binding).into(),
        parameters: Vec::new(),
        tensor_maps: Vec::new(),
        persistent: false,
        cluster: None,
        starts_early: false,
        schedule: "copy".into(),
        sources: Vec::new(),
        shader: Some(Shader {
            entry_point: NAME.into(),
            slots: (0..).zip(["input", "output"]).map(slot).collect(),
            parameter_block: None,
            constants: Vec::new(),
            subgroup_size: None,
            addressed_file: None,
        }),
    }
}
