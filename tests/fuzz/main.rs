//! A differential fuzzer: random programs from the builder must give the same results with fusion,
//! without it, and on Arm's reference model. `scripts/fuzz` runs it at any size.

mod adapt;
mod array;
mod attention;
mod campaign;
mod facts;
mod judge;
mod maker;
mod operands;
mod outside;
mod parsers;
mod plan;
mod rules;
mod shrink;

use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Instant;
use std::{env, fs, thread};

use campaign::{generate, try_out};
use judge::Judge;

/// The test harness would hide what `eprintln!` prints.
fn report(text: &str) {
    writeln!(io::stderr(), "{text}").expect("stderr is writable");
}

fn setting(name: &str, default: u64) -> u64 {
    let parse =
        |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is no number: {text}"));
    env::var(name).map_or(default, parse)
}

fn seeds() -> Range<u64> {
    let (first, count) = (setting("TOSAC_FUZZ_SEED", 0), setting("TOSAC_FUZZ_COUNT", 300));
    first..first.saturating_add(count)
}

fn jobs() -> usize {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    setting("TOSAC_FUZZ_JOBS", cores as u64).max(1) as usize
}

/// Where failing programs are left.
fn output() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz")
}

fn judge_for(test: &str, planted: Option<[&'static str; 2]>) -> Option<Judge> {
    let reference = outside::find_reference();
    if reference.is_none() {
        let reason = "tosa-tools is not installed in .venv";
        assert!(!env::var("CI").is_ok_and(|value| value == "true"), "{reason}");
        report(&format!("skipped: {test}; {reason}"));
    }
    Some(Judge { reference: reference?, planted })
}

#[test]
fn random_programs_agree() {
    let Some(judge) = judge_for("the fuzzer", None) else { return };
    let started = Instant::now();
    let tally = campaign::run(&judge, seeds(), jobs(), &output());
    report(&format!(
        "fuzzer: {} programs ({} dynamic) in {:.0?}; {} of {} results compared exactly; \
         {} failed; the reference could not judge {}",
        tally.programs,
        tally.dynamic,
        started.elapsed(),
        tally.exact_results,
        tally.results,
        tally.failed.len(),
        tally.unjudged.len(),
    ));
    assert!(tally.failed.is_empty(), "these seeds failed: {:?}", tally.failed);
    let unjudged = &tally.unjudged;
    assert!(unjudged.len() * 100 <= tally.programs, "over 1% went unjudged: {unjudged:?}");
}

#[test]
fn random_programs_agree_with_attention_as_written() {
    let seeds = seeds().filter(|seed| seed.is_multiple_of(attention::EVERY));
    let (outcomes, failed) = attention::run(seeds, jobs(), &output());
    let count = |part: &str| {
        outcomes
            .iter()
            .filter(|it| it.schedule.as_ref().is_some_and(|it| it.contains(part)))
            .count()
    };
    let [fused, decoding, on_tensor_cores] = ["attention", "one query", "MMA"].map(count);
    let rows: usize = outcomes.iter().map(|it| it.rows).sum();
    let known_rows: usize = outcomes.iter().map(|it| it.known_rows).sum();
    report(&format!(
        "fuzzer: {} attentions are right, {fused} of them fused ({decoding} for few queries, \
         {on_tensor_cores} on tensor cores); the weights of {known_rows} of {rows} rows were known",
        outcomes.len(),
    ));
    assert!(failed.is_empty(), "the attention of these seeds failed: {failed:?}");
    if outcomes.len() >= 30 {
        assert!(fused * 10 >= outcomes.len() * 9, "too few were fused");
        assert!(decoding > 0 && decoding + on_tensor_cores < fused, "a kind of kernel never ran");
        assert!(on_tensor_cores > 0 || outside::target() != "ptx", "none was on tensor cores");
        assert!(known_rows * 2 >= rows, "too few rows could be judged");
    }
}

#[test]
fn planted_faults_in_attention_are_noticed() {
    // Lost masks, and a softmax that does not sum to 1.
    for planted in [["tosa.add", "tosa.maximum"], ["tosa.reduce_sum", "tosa.reduce_max"]] {
        let fails = |seed: u64| {
            let folder = tempfile::tempdir().expect("there is a temporary folder");
            attention::try_out(seed, folder.path(), Some(planted))
                .is_err_and(|why| why.starts_with("column"))
        };
        assert!((0..20).any(fails), "{planted:?} goes unnoticed");
    }
}

#[test]
fn planted_faults_are_noticed_and_shrunk() {
    let operations =
        |text: &str| text.matches(" = tosa.").count() - text.matches("const_shape").count();
    // One among exact values, and one that a loose tolerance would hide.
    for planted in [["tosa.maximum", "tosa.minimum"], ["tosa.tanh", "tosa.erf"]] {
        let Some(judge) = judge_for("the fuzzer's planted faults", Some(planted)) else { return };
        let is_noticed = |&seed: &u64| {
            let (plan, program) = generate(seed);
            let is_hidden = program.text.contains(planted[0]) && operations(&program.text) >= 7;
            is_hidden && !plan.is_dynamic && try_out(&judge, &plan, &program).is_err()
        };
        let seed = (0..500).find(is_noticed).expect("some program shows the fault");

        let output = tempfile::tempdir().expect("there is a temporary folder");
        report(&format!("planting {} for {}, which must be noticed:", planted[1], planted[0]));
        assert_eq!(campaign::run(&judge, seed..seed + 1, 1, output.path()).failed, [seed]);
        let read = |name: &str| {
            fs::read_to_string(output.path().join(format!("seed-{seed}/{name}"))).expect(name)
        };
        let model = read("model.mlir");
        assert!(read("problem.txt").starts_with("DiffersFromReference: element"));
        assert!(model.contains(planted[1]) && operations(&model) <= 3, "it shrank to:\n{model}");
    }
}

#[test]
fn programs_use_every_operation_and_element_type() {
    let text: String = (0..600).map(|seed| generate(seed).1.text).collect();
    // The first kind is not of TOSA 1.0, the compiler refuses the second, and shape arithmetic is
    // no tensor's work.
    let is_left_out = |name: &str| {
        ["block_scaled", "apply_scale", "_shape"].iter().any(|part| name.contains(part))
    };
    let others = "scf.for scf.while scf.if call xi1> xi8> xi16> xi32> xi48> xi64> \
                  xui8> xui16> xf16> xbf16> xf32> xf64> \
                  \"reduce \"scan \"sort \"update";
    let is_used =
        |name: &str| [" ", "\"", ","].iter().any(|end| text.contains(&format!("{name}{end}")));
    let names = parsers::checks::OPERATIONS
        .tosa()
        .map(|operation| operation.name)
        .filter(|name| !is_left_out(name))
        .chain(others.split(' '));
    let missing: Vec<&str> = names.filter(|name| !is_used(name)).collect();
    assert!(missing.is_empty(), "no program has {missing:?}");
}
