//! Random attention on extreme inputs. Bounds on ranges could not judge those, so it has a reference
//! of its own, which follows each value.

mod case;
mod program;
mod reference;

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use crate::outside::{compile, run_tosac, run_words, target};
use case::Case;

/// One seed in so many also makes attention.
pub const EVERY: u64 = 10;

/// What one program has shown.
pub struct Outcome {
    /// Of its attention kernel, if it has one.
    pub schedule: Option<String>,
    pub rows: usize,
    /// Those whose weights the program leaves no doubt of.
    pub known_rows: usize,
}

/// The outcomes of those that are right, and the seeds of the others, which are left in `output`.
pub fn run(
    seeds: impl Iterator<Item = u64> + Send,
    jobs: usize,
    output: &Path,
) -> (Vec<Outcome>, Vec<u64>) {
    let (seeds, tally) = (Mutex::new(seeds), Mutex::new((Vec::new(), Vec::new())));
    let next = || seeds.lock().expect("no job panics with the lock").next();
    let one = |seed: u64| {
        fs::create_dir_all(output).expect("the output folder is writable");
        let scratch = tempfile::tempdir_in(output).expect("the output folder is writable");
        let outcome = try_out(seed, scratch.path(), None);
        let (outcomes, failed) = &mut *tally.lock().expect("no job panics with the lock");
        match outcome {
            Ok(outcome) => outcomes.push(outcome),
            Err(problem) => {
                let folder = output.join(format!("attention-{seed}"));
                // It may be left from an earlier run.
                let _ = fs::remove_dir_all(&folder);
                fs::rename(scratch.keep(), &folder).expect("the output folder is writable");
                fs::write(folder.join("problem.txt"), &problem).expect("the folder is writable");
                crate::report(&format!("{}: {problem}", folder.display()));
                failed.push(seed);
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| std::iter::from_fn(next).for_each(one));
        }
    });
    tally.into_inner().expect("no job panics with the lock")
}

/// Leaves the program and its inputs in the empty `folder`. `planted` replaces one text by another in
/// what tosac gets, as a wrong compiler might.
pub fn try_out(seed: u64, folder: &Path, planted: Option<[&str; 2]>) -> Result<Outcome, String> {
    let case = Case::random(seed);
    let (text, inputs) = program::of(&case).expect("the builder takes the program");
    let text = planted.map_or(text.clone(), |[a, b]| text.replace(a, b));
    if let Some(kept) = std::env::var_os("TOSAC_FUZZ_KEEP") {
        let file = Path::new(&kept).join(format!("attention-{seed}.mlir"));
        fs::write(file, &text).expect("the folder to keep programs in is writable");
    }
    fs::write(folder.join("model.mlir"), text).expect("the folder is writable");
    for (i, input) in inputs.iter().enumerate() {
        input.write(&folder.join(format!("input{i}.npy")));
    }
    let words = run_words(&target(), case.arch, inputs.len());
    let explained = |why: String| format!("{why}\n\ntosac {words}\n");
    let schedules = compile(folder, &target(), case.arch).map_err(explained)?;
    let words_for_bundle = words.replace("model.mlir", "bundle");
    let results = run_tosac(folder, &words_for_bundle, "fused", 1).map_err(explained)?;
    let known_rows = reference::check(&case, &results[0].values).map_err(explained)?;
    let schedule = schedules.into_iter().find(|it| it.starts_with("attention"));
    Ok(Outcome { schedule, rows: case.query.values.len() / case.depth(), known_rows })
}
