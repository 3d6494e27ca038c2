//! Small bundles around the kernels in `kernels.ptx`. Their tensors are one `f32` for each thread.

use std::collections::BTreeMap;

use tosac_runtime::manifest::{
    Access, Binding, Buffer, FORMAT_VERSION, Kernel, Operand, Size, Step, TensorType,
};
use tosac_runtime::{Bundle, ElementType, Error, Manifest, Tensor};

pub const LENGTH: u64 = 32;
pub const BYTES: u64 = 4 * LENGTH;

/// What a bundle is made from, for tests to alter.
pub struct Parts {
    pub manifest: Manifest,
    pub code: BTreeMap<String, Vec<u8>>,
    pub weights: Vec<Tensor>,
}

impl Parts {
    pub fn join(self) -> Result<Bundle, Error> {
        Bundle::new(self.manifest, self.code, self.weights)
    }

    pub fn bundle(self) -> Bundle {
        self.join().unwrap()
    }
}

/// `start`, `start + 1`, and so on.
pub fn counting_from(start: f32) -> Tensor {
    let values: Vec<f32> = (0..LENGTH).map(|i| start + i as f32).collect();
    Tensor::from_slice(&[LENGTH], &values).unwrap()
}

pub fn at(buffer: Buffer, offset: u64) -> Operand {
    Operand { buffer, offset: Size::Fixed(offset) }
}

pub fn input() -> Operand {
    at(Buffer::Input(0), 0)
}

pub fn output() -> Operand {
    at(Buffer::Output(0), 0)
}

/// The workspace has three of these.
pub fn slot(index: u64) -> Operand {
    at(Buffer::Workspace, 256 * index)
}

pub fn copy(from: Operand, to: Operand) -> Step {
    Step::Copy { from, to, bytes: Size::Fixed(BYTES) }
}

pub fn launch(kernel: usize, operands: Vec<Operand>) -> Step {
    Step::Launch { kernel, grid: [1, 1, 1].map(Size::Fixed), operands }
}

pub fn add_one(from: Operand, to: Operand) -> Step {
    launch(0, vec![from, at(Buffer::Weight(0), 0), to])
}

pub fn first_is_below_ten(of: Operand, flag: Operand) -> Step {
    launch(1, vec![of, flag])
}

/// One input, one output and a weight of ones, with this host program.
pub fn with_program(program: Vec<Step>) -> Parts {
    let binding = |element, bytes, access| Binding { element, bytes: Size::Fixed(bytes), access };
    let floats = |access| binding(ElementType::F32, BYTES, access);
    let kernel = |name: &str, threads, bindings| Kernel {
        name: name.into(),
        file: "kernels.ptx".into(),
        workgroup_size: [threads, 1, 1],
        shared_bytes: 0,
        bindings,
        parameters: Vec::new(),
        tensor_maps: Vec::new(),
        persistent: false,
        cluster: None,
        starts_early: false,
        schedule: "map".into(),
        sources: Vec::new(),
        shader: None,
    };
    let (read, write) = (Access::Read, Access::Write);
    let vector = TensorType::fixed(ElementType::F32, &[LENGTH]);
    let manifest = Manifest {
        format_version: FORMAT_VERSION,
        target: "ptx".into(),
        arch: "sm_80".into(),
        math_mode: Default::default(),
        entry: "main".into(),
        inputs: vec![vector.clone()],
        outputs: vec![vector],
        input_names: Vec::new(),
        output_names: Vec::new(),
        narrowed: Vec::new(),
        requirements: Vec::new(),
        weights: vec!["ones".into()],
        state: Vec::new(),
        workspace_bytes: Size::Fixed(768),
        kernels: vec![
            kernel("add", LENGTH as u32, vec![floats(read), floats(read), floats(write)]),
            kernel("below_ten", 1, vec![floats(read), binding(ElementType::I1, 1, write)]),
        ],
        program,
        other_entries: Vec::new(),
    };
    Parts {
        manifest,
        code: [("kernels.ptx".into(), include_bytes!("kernels.ptx").into())].into(),
        weights: vec![Tensor::from_slice(&[LENGTH], &[1f32; LENGTH as usize]).unwrap()],
    }
}

pub fn add_two() -> Parts {
    with_program(vec![add_one(input(), slot(1)), add_one(slot(1), output())])
}

/// Adds one until the first element is at least ten.
pub fn count_to_ten() -> Parts {
    let rounds = Step::While {
        kind: Default::default(),
        counter: None,
        before: vec![first_is_below_ten(slot(0), slot(2))],
        condition: slot(2).into(),
        body: vec![add_one(slot(0), slot(1)), copy(slot(1), slot(0))],
    };
    with_program(vec![copy(input(), slot(0)), rounds, copy(slot(0), output())])
}

/// No kernels, code, inputs, outputs, weights or workspace.
pub fn nothing() -> Parts {
    let manifest = Manifest {
        inputs: Vec::new(),
        outputs: Vec::new(),
        weights: Vec::new(),
        state: Vec::new(),
        workspace_bytes: Size::Fixed(0),
        kernels: Vec::new(),
        ..with_program(Vec::new()).manifest
    };
    Parts { manifest, code: BTreeMap::new(), weights: Vec::new() }
}

/// Branches nested `depth` deep.
pub fn nested(depth: usize) -> Parts {
    let wrap = |then, _| vec![Step::If { condition: input().into(), then, otherwise: Vec::new() }];
    with_program((0..depth).fold(vec![add_one(input(), output())], wrap))
}
