//! No schedule needs more shared memory than a GPU has that runs its architecture's code.

use std::env;

use tosac::{Options, Source};

/// Compute capabilities, and the KiB that a block may have on each.
const GPUS: [(u32, u32); 8] =
    [(75, 64), (80, 163), (86, 99), (87, 163), (89, 99), (90, 227), (100, 227), (120, 99)];

/// Its results are summed in f32.
fn matmul(name: &str, [a, b]: [&str; 2], [m, n, k]: [u32; 3], element: &str) -> String {
    let zero = format!("tensor<1x{element}>");
    format!(
        "%{name}_zero = arith.constant dense<0.0> : {zero}
        %{name} = tosa.matmul %{a}, %{b}, %{name}_zero, %{name}_zero
          : (tensor<1x{m}x{k}x{element}>, tensor<1x{k}x{n}x{element}>, {zero}, {zero})
          -> tensor<1x{m}x{n}xf32>"
    )
}

fn product([m, n, k]: [u32; 3], element: &str) -> String {
    let (body, result) = (matmul("c", ["a", "b"], [m, n, k], element), format!("1x{m}x{n}xf32"));
    format!(
        "func.func @main(%a: tensor<1x{m}x{k}x{element}>, %b: tensor<1x{k}x{n}x{element}>)
          -> tensor<{result}> {{
        {body}
        return %c : tensor<{result}> }}"
    )
}

fn attention(length: u32, width: u32) -> String {
    let [rows, keys, square, column] = [[length, width], [width, length], [length; 2], [length, 1]]
        .map(|[down, across]| format!("tensor<1x{down}x{across}xf32>"));
    let first = matmul("scores", ["q", "k"], [length, length, width], "f32");
    let second = matmul("result", ["weights", "v"], [length, width, length], "f32");
    format!(
        "func.func @main(%q: {rows}, %k: {keys}, %v: {rows}) -> {rows} {{
        {first}
        %shift = arith.constant dense<0> : tensor<1xi8>
        %most = tosa.reduce_max %scores {{axis = 2 : i32}} : ({square}) -> {column}
        %lowered = tosa.sub %scores, %most : ({square}, {column}) -> {square}
        %raised = tosa.exp %lowered : ({square}) -> {square}
        %sum = tosa.reduce_sum %raised {{axis = 2 : i32}} : ({square}) -> {column}
        %scale = tosa.reciprocal %sum : ({column}) -> {column}
        %weights = tosa.mul %raised, %scale, %shift : ({square}, {column}, tensor<1xi8>) -> {square}
        {second}
        return %result : {rows} }}"
    )
}

/// The most that any schedule of the program's first kernel needs, in bytes.
fn most_needed(text: &str, generator: &str, arch: &str) -> u32 {
    let (source, mut options) = (Source::from_text("model.mlir", text), Options::default());
    options.arch = Some(arch.into());
    let trials = tosac::compile_trials(&source, &options);
    let kernels = trials.unwrap_or_else(|error| panic!("{arch}: {error}")).value.kernels;
    let (choice, bundles) = &kernels[0];
    assert!(choice.key.starts_with(generator) && bundles.len() > 2, "{choice:?}");
    bundles.iter().map(|bundle| bundle.manifest().kernels[0].shared_bytes).max().unwrap()
}

#[test]
fn every_schedule_fits_every_gpu_that_runs_it() {
    let mut programs = vec![(product([128, 768, 3072], "f32"), "contract")];
    let mut capabilities = vec![80];
    if env::var_os("TOSAC_FULL").is_some() {
        programs.push((product([4096; 3], "f16"), "contract"));
        programs.push((attention(8192, 128), "attention"));
        capabilities.extend([75, 90, 100]);
    }
    for capability in capabilities {
        let later = GPUS.iter().filter(|(gpu, _)| *gpu >= capability);
        let least = later.map(|(_, kib)| kib << 10).min().unwrap();
        for (text, generator) in &programs {
            let needed = most_needed(text, generator, &format!("sm_{capability}"));
            assert!(needed <= least, "sm_{capability} needs {needed} bytes for {text}");
        }
    }
}

#[test]
fn code_for_hopper_alone_keeps_its_deep_pipelines() {
    let source = Source::from_text("model.mlir", product([4096; 3], "f16"));
    let mut options = Options::default();
    options.arch = Some("sm_90a".into());
    let bundle = tosac::compile(&source, &options).unwrap().value;
    assert!((99 << 10..=227 << 10).contains(&bundle.manifest().kernels[0].shared_bytes));
}
