//! Modules that Debian's glslang cannot make: new, damaged, or built to exhaust a reader.

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MAGIC_NUMBER, Op, StorageClass,
};
use tosac_shaders::disassemble::{disassemble, plain};
use tosac_shaders::reflect::{Kernel, reflect};
use tosac_shaders::{Error, Module};

const MAIN: u32 = 1;
const VOID: u32 = 2;
const SIGNATURE: u32 = 3;
const UINT: u32 = 4;
const ONE: u32 = 5;
const START: u32 = 6;
const WORKGROUP: u32 = StorageClass::Workgroup as u32;

fn op(opcode: Op, operands: &[u32]) -> Vec<u32> {
    [&[((operands.len() as u32 + 1) << 16) | opcode as u32], operands].concat()
}

/// What to add to each section of an empty compute shader, with ids from 10.
#[derive(Default)]
struct Parts {
    capabilities: Vec<Vec<u32>>,
    entry_points: Vec<Vec<u32>>,
    annotations: Vec<Vec<u32>>,
    declarations: Vec<Vec<u32>>,
    body: Vec<Vec<u32>>,
    functions: Vec<Vec<u32>>,
}

impl Parts {
    fn words(&self) -> Vec<u32> {
        [
            vec![MAGIC_NUMBER, 0x1_0600, 0, 100_000, 0],
            op(Op::Capability, &[Capability::Shader as u32]),
            self.capabilities.concat(),
            op(Op::MemoryModel, &[0, 1]),
            op(Op::EntryPoint, &[ExecutionModel::GLCompute as u32, MAIN, b'a'.into()]),
            self.entry_points.concat(),
            op(Op::ExecutionMode, &[MAIN, ExecutionMode::LocalSize as u32, 1, 1, 1]),
            self.annotations.concat(),
            op(Op::TypeVoid, &[VOID]),
            op(Op::TypeFunction, &[SIGNATURE, VOID]),
            op(Op::TypeInt, &[UINT, 32, 0]),
            op(Op::Constant, &[UINT, ONE, 1]),
            self.declarations.concat(),
            function(MAIN, START, &self.body.concat()),
            self.functions.concat(),
        ]
        .concat()
    }

    fn module(&self) -> Result<Module, Error> {
        Module::parse(&bytes(&self.words()))
    }

    fn kernels(&self) -> Result<Vec<Kernel>, Error> {
        Ok(reflect(&self.module()?, &[])?.kernels)
    }

    fn text(&self) -> String {
        text(&self.module().unwrap())
    }
}

fn function(id: u32, label: u32, body: &[u32]) -> Vec<u32> {
    let start = [op(Op::Function, &[VOID, id, 0, SIGNATURE]), op(Op::Label, &[label])].concat();
    [&start, body, &op(Op::Return, &[]), &op(Op::FunctionEnd, &[])].concat()
}

/// Takes the ids `id` and `id + 1`.
fn shared(id: u32, ty: u32) -> Vec<u32> {
    [op(Op::TypePointer, &[id + 1, WORKGROUP, ty]), op(Op::Variable, &[id + 1, id, WORKGROUP])]
        .concat()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn text(module: &Module) -> String {
    plain(&[(String::new(), disassemble(module))])
}

/// A cooperative matrix from shared memory, whose length and workgroup follow a constant.
fn matrix_kernel() -> Parts {
    let size = BuiltIn::WorkgroupSize as u32;
    Parts {
        capabilities: vec![op(Op::Capability, &[Capability::CooperativeMatrixKHR as u32])],
        annotations: vec![
            op(Op::Name, &[20, u32::from_le_bytes(*b"tile"), 0]),
            op(Op::Decorate, &[10, Decoration::SpecId as u32, 3]),
            op(Op::Decorate, &[12, Decoration::BuiltIn as u32, size]),
        ],
        declarations: vec![
            op(Op::SpecConstant, &[UINT, 10, 8]),
            op(Op::TypeVector, &[11, UINT, 3]),
            op(Op::SpecConstantComposite, &[11, 12, 10, ONE, ONE]),
            op(Op::TypeArray, &[13, UINT, 10]),
            op(Op::TypeArray, &[14, 13, 10]),
            op(Op::Constant, &[UINT, 15, 3]),
            op(Op::TypeCooperativeMatrixKHR, &[16, UINT, 15, 10, 10, ONE]),
            op(Op::TypePointer, &[17, WORKGROUP, UINT]),
            shared(20, 14),
        ],
        body: vec![
            op(Op::AccessChain, &[17, 30, 20, ONE, ONE]),
            op(Op::Branch, &[31]),
            op(Op::Label, &[31]),
            op(Op::CooperativeMatrixLoadKHR, &[16, 32, 30, ONE, 10]),
            op(Op::CooperativeMatrixStoreKHR, &[30, 32, ONE, 10]),
        ],
        ..Parts::default()
    }
}

#[test]
fn cooperative_matrices_are_read() {
    let module = matrix_kernel().module().unwrap();
    let kernel = &reflect(&module, &[("3".into(), "16".into())]).unwrap().kernels[0];
    assert_eq!((kernel.workgroup_size, kernel.shared_bytes), ([16, 1, 1], 1024));
    let text = text(&module);
    assert!(text.contains("spv.OpCooperativeMatrixLoadKHR") && text.contains("`tile`"), "{text}");
}

#[test]
fn each_entry_point_has_what_it_reaches() {
    let parts = Parts {
        entry_points: vec![
            op(Op::EntryPoint, &[ExecutionModel::GLCompute as u32, 20, b'b'.into()]),
            op(Op::ExecutionModeId, &[20, ExecutionMode::LocalSizeId as u32, 10, ONE, ONE]),
        ],
        declarations: vec![op(Op::Constant, &[UINT, 10, 7]), shared(12, UINT)],
        functions: vec![
            function(20, 21, &op(Op::FunctionCall, &[VOID, 22, 30])),
            function(30, 31, &op(Op::Store, &[12, ONE])),
        ],
        ..Parts::default()
    };
    let kernels = parts.kernels().unwrap();
    let found: Vec<_> = kernels.iter().map(|it| (it.workgroup_size[0], it.shared_bytes)).collect();
    assert_eq!(found, [(1, 0), (7, 4)]);
}

#[test]
fn shared_blocks_overlap() {
    let parts = Parts {
        annotations: [10, 11].map(|id| op(Op::Decorate, &[id, Decoration::Block as u32])).into(),
        declarations: vec![
            op(Op::TypeStruct, &[10, UINT]),
            op(Op::TypeStruct, &[11, UINT, UINT]),
            shared(12, 10),
            shared(14, 11),
        ],
        ..Parts::default()
    };
    assert_eq!(parts.kernels().unwrap()[0].shared_bytes, 8);
}

#[test]
fn cycles_of_calls_and_pointers_end() {
    let parts = Parts {
        declarations: vec![op(Op::TypePointer, &[10, WORKGROUP, UINT])],
        body: vec![
            op(Op::AccessChain, &[10, 11, 11]),
            op(Op::Load, &[UINT, 12, 11]),
            op(Op::FunctionCall, &[VOID, 13, MAIN]),
        ],
        ..Parts::default()
    };
    assert_eq!(parts.kernels().unwrap().len(), 1);
    assert!(parts.text().contains("OpAccessChain"));
}

#[test]
fn types_that_explode_are_refused() {
    let nest = |depth: u32, copies: usize| {
        let level = |id| {
            let inner = if id == 10 { UINT } else { id - 1 };
            op(Op::TypeStruct, &[vec![id], vec![inner; copies]].concat())
        };
        let declarations = (10..10 + depth).map(level).chain([shared(90_000, 9 + depth)]).collect();
        Parts { declarations, ..Parts::default() }
    };
    assert_eq!(nest(255, 1).kernels().unwrap()[0].shared_bytes, 4);
    assert!(matches!(nest(50_000, 1).module(), Err(Error::Limit(_))));
    assert!(matches!(nest(60, 2).kernels(), Err(Error::Limit(_))));
    assert!(nest(60, 2).text().len() < 20_000);

    let itself = Parts { declarations: vec![op(Op::TypeStruct, &[10, 10])], ..Parts::default() };
    assert!(matches!(itself.module(), Err(Error::Invalid(_))));
}

/// Branches within branches, in the innermost of which `live` values from the start are used.
fn nested_branches(depth: u32, live: u32) -> Parts {
    let values = (50_000..50_000 + live).map(|id| op(Op::IAdd, &[UINT, id, ONE, ONE]));
    let uses = (50_000..50_000 + live).map(|id| op(Op::IAdd, &[UINT, id + live, id, id]));
    let levels = (0..depth).map(|level| 20 + 2 * level);
    let enter = |id| [op(Op::BranchConditional, &[11, id, id + 1]), op(Op::Label, &[id])].concat();
    let leave = |id| [op(Op::Branch, &[id + 1]), op(Op::Label, &[id + 1])].concat();
    let body = values.chain(levels.clone().map(enter)).chain(uses).chain(levels.rev().map(leave));
    Parts {
        declarations: vec![op(Op::TypeBool, &[10]), op(Op::SpecConstantTrue, &[10, 11])],
        body: body.collect(),
        ..Parts::default()
    }
}

#[test]
fn what_would_exhaust_spirt_is_listed() {
    assert!(nested_branches(1000, 1).text().starts_with("module.dialect"));
    assert!(nested_branches(20_000, 1).text().contains("too large for spirt"));
    assert!(nested_branches(1000, 2000).text().contains("too large for spirt"));
}

#[test]
fn any_tangle_of_branches_is_printed() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let (mut parts, blocks) = (nested_branches(0, 0), 20..random.u32(21..40));
        for id in blocks.clone() {
            let [first, second] = [(); 2].map(|()| random.u32(blocks.clone()));
            parts.body.push(match random.u8(..3) {
                0 => op(Op::Branch, &[first]),
                1 => op(Op::BranchConditional, &[11, id, first]),
                _ => op(Op::Switch, &[ONE, id, 0, first, 1, second]),
            });
            parts.body.push(op(Op::Label, &[id]));
        }
        assert!(parts.text().contains("OpEntryPoint"));
    }
}

#[test]
fn every_truncation_is_invalid() {
    let whole = bytes(&matrix_kernel().words());
    for length in 0..whole.len() {
        assert!(matches!(Module::parse(&whole[..length]), Err(Error::Invalid(_))), "{length}");
    }
}

#[test]
fn changed_words_cause_no_panic() {
    let (whole, mut random) = (matrix_kernel().words(), fastrand::Rng::with_seed(1));
    let mut readable = 0;
    for _ in 0..5000 {
        let mut words = whole.clone();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..words.len());
            words[at] = match random.u8(..4) {
                0 => random.u32(..33),
                1 => whole[random.usize(..whole.len())],
                2 => words[at] ^ (1 << random.u32(..32)),
                _ => u32::MAX,
            };
        }
        if let Ok(module) = Module::parse(&bytes(&words)) {
            readable += usize::from(reflect(&module, &[]).is_ok());
            assert!(text(&module).ends_with('\n'));
        }
    }
    // Both the checks and what lies behind them were reached.
    assert!((100..2500).contains(&readable), "{readable}");
}
