//! Judges the programs of many seeds, and leaves a small reproducer of each that fails.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use crate::judge::{Judge, Problem, Verdict};
use crate::maker::Program;
use crate::outside::{run_words, target, target_has_f64};
use crate::plan::Plan;
use crate::shrink::shrink;

/// Further problems are listed but not shrunk. They are likely the same ones again.
const MOST_SHRUNK: usize = 12;

#[derive(Default)]
pub struct Tally {
    pub programs: usize,
    pub dynamic: usize,
    pub results: usize,
    pub exact_results: usize,
    pub unjudged: Vec<u64>,
    pub failed: Vec<u64>,
}

/// The program of a seed.
pub fn generate(seed: u64) -> (Plan, Program) {
    let mut plan = Plan::random(seed);
    let program = Program::of(&mut plan).expect("a leaf is never unsuitable");
    (plan, program)
}

pub fn run(judge: &Judge, seeds: Range<u64>, jobs: usize, output: &Path) -> Tally {
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new(Tally::default()));
    let next = || seeds.lock().expect("no job panics with the lock").next();
    let tally_now = || tally.lock().expect("no job panics with the lock");
    let one = |seed: u64| {
        let (plan, program) = generate(seed);
        if !target_has_f64() && program.text.contains("f64") {
            return;
        }
        if let Some(folder) = std::env::var_os("TOSAC_FUZZ_KEEP") {
            let file = Path::new(&folder).join(format!("seed-{seed}.mlir"));
            fs::write(file, &program.text).expect("the folder to keep programs in is writable");
        }
        let verdict = try_out(judge, &plan, &program);
        let mut tally = tally_now();
        tally.programs += 1;
        if tally.programs.is_multiple_of(500) {
            crate::report(&format!("fuzzer: {} programs so far", tally.programs));
        }
        tally.dynamic += usize::from(program.text.contains('?'));
        tally.results += program.results.len();
        tally.exact_results += program.results.iter().filter(|x| x.facts.is_exact()).count();
        let Err((problem, _)) = verdict else { return };
        match problem {
            Problem::ReferenceFails => tally.unjudged.push(seed),
            _ => tally.failed.push(seed),
        }
        let shrinks = problem != Problem::ReferenceFails && tally.failed.len() <= MOST_SHRUNK;
        drop(tally);
        let plan = if shrinks { shrunk(judge, plan, problem) } else { plan };
        let folder = output.join(format!("seed-{seed}"));
        crate::report(&format!("{}: {}", folder.display(), reproduce(judge, plan, &folder)));
    };
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    // A fault in the builder or the generator; the panic has said which.
                    if std::panic::catch_unwind(|| one(seed)).is_err() {
                        crate::report(&format!("seed {seed} panicked"));
                        tally_now().failed.push(seed);
                    }
                }
            });
        }
    });
    tally.into_inner().expect("no job panics with the lock")
}

pub fn try_out(judge: &Judge, plan: &Plan, program: &Program) -> Verdict {
    judge.judge(plan, program, tempfile::tempdir().expect("there is a temporary folder").path())
}

fn shrunk(judge: &Judge, plan: Plan, problem: Problem) -> Plan {
    shrink(plan, |plan, program| try_out(judge, plan, program).is_err_and(|now| now.0 == problem))
}

/// Fills `folder`, and says what the problem is.
fn reproduce(judge: &Judge, mut plan: Plan, folder: &Path) -> String {
    // It may be left from an earlier run.
    let _ = fs::remove_dir_all(folder);
    fs::create_dir_all(folder).expect("the output folder is writable");
    let program = Program::of(&mut plan).expect("a failing plan has steps");
    let problem = match judge.judge(&plan, &program, folder) {
        Err((problem, why)) => format!("{problem:?}: {why}"),
        Ok(()) => "it failed once, but not again".into(),
    };
    let text =
        format!("{problem}\n\ntosac {}\n", run_words(&target(), plan.arch, program.inputs.len()));
    fs::write(folder.join("problem.txt"), text).expect("the folder is writable");
    problem
}
