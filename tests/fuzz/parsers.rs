//! The checks of `crates/fuzz/` on seeded mutations, with no fuzzer.

#[path = "../../crates/fuzz/checks.rs"]
pub mod checks;

use std::panic::catch_unwind;
use std::thread;

use melior::Context;
use melior::dialect::DialectRegistry;
use melior::ir::Module;
use melior::ir::operation::OperationLike;
use melior::utility::register_all_dialects;
use tosac::runtime::Bundle;
use tosac::{Options, Source};

const PROGRAMS: &str = include_str!("../programs/every_operation.mlir");

/// What follows an operation's name in the newer syntax.
const NEWER: [&str; 4] = [
    "%a, %b#1 axis(1) nan_mode<IGNORE> {tag} : (tensor<2xf32>) -> tensor<i32> loc(\"a\":1:2)",
    "%a pad([0, 1]) // why\n stride([]) acc_type(f32) {} : () -> ()",
    "values(dense<\"0x010001\"> : tensor<3xi1>) : () -> tensor<3xi1> loc(fused[\n#a])",
    "%a input_unsigned(false) {target = #tosa.target_env<level = \"8k\">, b = #a.b<c://d>} :",
];

fn programs() -> impl Iterator<Item = &'static str> {
    PROGRAMS.split("\n\n").skip(1)
}

fn bundles() -> impl Iterator<Item = Bundle> {
    let names = ["@product", "@control", "@state", "@reductions"];
    let chosen = programs().filter(move |text| names.iter().any(|name| text.contains(name)));
    let compile = |text| tosac::compile(&Source::from_text("sample", text), &Options::default());
    chosen.map(move |text| compile(text).unwrap().value)
}

fn mutated(rng: &mut fastrand::Rng, samples: &[Vec<u8>]) -> Vec<u8> {
    let mut input = rng.choice(samples).unwrap().clone();
    for _ in 0..rng.usize(1..4) {
        let (at, other) = (rng.usize(..=input.len()), rng.choice(samples).unwrap());
        let (end, from) = (input.len().min(at + rng.usize(..12)), rng.usize(..other.len()));
        let (end, with) = match rng.u8(..5) {
            0 => (end, Vec::new()),
            1 => (end, other[from..other.len().min(from + rng.usize(..12))].to_vec()),
            2 => (at, (rng.u64(..) >> rng.u8(..64)).to_string().into_bytes()),
            3 => (input.len().min(at + 1), vec![other[from]]),
            _ => (input.len().min(at + 1), vec![rng.u8(..)]),
        };
        input.splice(at..end, with);
    }
    input
}

/// Tries every truncation of the last sample, and `count` mutations of all.
fn survives(check: fn(&[u8]) -> bool, samples: &[Vec<u8>], count: usize) {
    let (mut rng, last) = (fastrand::Rng::with_seed(0), samples.last().unwrap());
    let cut = (0..=last.len()).map(|length| last[..length].to_vec());
    let mut verdicts = [0; 2];
    for input in cut.chain((0..count).map(|_| mutated(&mut rng, samples))) {
        let is_accepted = catch_unwind(|| check(&input));
        let is_accepted = is_accepted.unwrap_or_else(|_| panic!("on {}", input.escape_ascii()));
        verdicts[usize::from(is_accepted)] += 1;
    }
    assert!(verdicts.iter().all(|&each| each > count / 100), "refused, accepted: {verdicts:?}");
}

#[test]
fn the_scan_survives() {
    survives(checks::scan, &programs().map(Vec::from).collect::<Vec<_>>(), 10_000);
}

#[test]
fn the_upgrade_survives() {
    let samples = (0..64).flat_map(|first| NEWER.map(|rest| [&[first], rest.as_bytes()].concat()));
    survives(checks::upgrade, &samples.collect::<Vec<_>>(), 20_000);
}

#[test]
fn the_bytecode_reader_survives() {
    let registry = DialectRegistry::new();
    register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    let written = |text| Module::parse(&context, text).unwrap().as_operation().write_bytecode();
    let samples: Vec<_> = programs().map(written).collect();
    // As in the compiler. Without optimization, the deepest attribute outgrows a test's stack.
    let deep = thread::Builder::new().stack_size(64 << 20);
    deep.spawn(move || survives(checks::bytecode, &samples, 20_000)).unwrap().join().unwrap();
}

#[test]
fn the_onnx_reader_survives() {
    let field = |tag: u8, parts: &[&[u8]]| {
        let contents = parts.concat();
        [&[tag << 3 | 2, contents.len() as u8], &contents[..]].concat()
    };
    let location = field(13, &[&field(1, &[b"location"]), &field(2, &[b"w.bin"])]);
    let weight = field(5, &[b"\x08\x02\x10\x01\x70\x01", &field(8, &[b"w"]), &location]);
    let branch = field(5, &[&field(1, &[b"then_branch"]), &field(6, &[&weight])]);
    let node = field(1, &[&field(1, &[b"c"]), &field(4, &[b"If"]), &branch]);
    let model = [&b"\x08\x0a"[..], &field(7, &[&node, &weight])].concat();
    survives(checks::onnx, &[model], 10_000);
}

#[test]
fn the_manifest_reader_survives() {
    let json = bundles().map(|bundle| serde_json::to_vec(bundle.manifest()).unwrap());
    let sizes = [b"arg0[1] * 4 + 12".to_vec()];
    survives(checks::manifest, &sizes.into_iter().chain(json).collect::<Vec<_>>(), 10_000);
}

#[test]
fn the_ptx_parser_survives() {
    let code = bundles().flat_map(|bundle| bundle.code().clone().into_values());
    survives(checks::ptx, &code.collect::<Vec<_>>(), 3_000);
}
