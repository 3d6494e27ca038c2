//! `tosac tune`. The program is compiled once for each rank of schedule, and each kernel of it is
//! checked against its default and timed alone.

pub mod alone;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use tosac::runtime::{Bundle, Device, ElementType, Tensor};
use tosac::{Choice, Options, Precision, Tuning};

use super::args::{DeviceChoice, OptionFlags, named_output};
use super::compile::{print_notes, read_source, watched};
use super::device::Candidate;
use super::staged::{self, StagedFiles};
use super::{Failure, compare, print, random};

/// A schedule must be this much faster than the default, or it may have won by noise.
const MARGIN: f64 = 0.98;

#[derive(Args)]
pub struct TuneArgs {
    /// A TOSA program, or - for standard input
    file: PathBuf,
    /// The tuning file to write, for --tuning
    #[arg(short = 'o', value_name = "TUNING.json", value_parser = named_output())]
    output: PathBuf,
    /// Where to time the kernels
    #[arg(long, value_enum, default_value_t = DeviceChoice::Auto)]
    device: DeviceChoice,
    /// Timed launches of each schedule [default: 30 on a GPU, 1 on the CPU]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    runs: Option<u32>,
    /// The size to time a dimension at, which stays dynamic. May be repeated
    #[arg(long, value_name = "ARG:AXIS=SIZE", value_parser = Options::parse_dimension)]
    at: Vec<((usize, usize), u64)>,
    #[command(flatten, next_help_heading = "Compiling")]
    options: OptionFlags,
}

/// One kind of kernel, and how its schedules have done so far.
struct Contest {
    choice: Choice,
    default: Duration,
    best: (Duration, usize),
    /// The default's bundle, since its results could fill the memory.
    reference: Bundle,
}

pub fn tune(args: &TuneArgs) -> Result<(), Failure> {
    staged::check_apart("-o", Some(&args.output), &args.file)?;
    let (source, candidate) = (read_source(&args.file)?, Candidate::open(args.device, false)?);
    let mut options = candidate.options_for(&args.options)?;
    options.tuning = Tuning::default();
    let (bundle, mut choices) =
        print_notes(watched(&source, || tosac::compile_with_choices(&source, &options))?);
    let (manifest, mut seen) = (bundle.manifest(), Vec::new());
    let device = candidate.settle(manifest)?;
    if device.is_simulated() {
        print::note("these are times on the CPU, which say nothing of a GPU");
    }
    let machine = [manifest.target.clone(), manifest.arch.clone(), device.name().into()];
    choices.retain(|choice| {
        seen.push(choice.key.clone());
        choice.schedules.len() > 1 && !seen[..seen.len() - 1].contains(&choice.key)
    });

    let judge = Judge { args, device, is_rough: options.precision != Precision::Full };
    let total: usize = choices.iter().map(|choice| choice.schedules.len()).sum();
    let mut done = 0;
    let mut report = |choice: &Choice, rank: usize, outcome: String| {
        done += 1;
        let (kernel, schedule) = (&choice.kernel, &choice.schedules[rank]);
        print::diagnostic(format_args!("[{done}/{total}] {kernel}: {schedule}: {outcome}"));
    };
    let mut contests = Vec::new();
    for choice in choices {
        let Some(reference) = alone::bundle(&bundle, &choice.kernel)? else { continue };
        let default = judge.time(&reference, None)?;
        report(&choice, 0, milliseconds(default));
        contests.push(Contest { choice, default, best: (default.mul_f64(MARGIN), 0), reference });
    }
    for rank in 1..contests.iter().map(|it| it.choice.schedules.len()).max().unwrap_or(0) {
        options.tuning = Tuning::new(machine.clone(), schedules(&contests, |_| rank));
        let bundle = watched(&source, || tosac::compile(&source, &options))?.value;
        for contest in contests.iter_mut().filter(|it| rank < it.choice.schedules.len()) {
            let Some(alone) = alone::bundle(&bundle, &contest.choice.kernel)? else { continue };
            let outcome = match judge.time(&alone, Some(&contest.reference)) {
                Ok(time) => {
                    contest.best = contest.best.min((time, rank));
                    milliseconds(time)
                }
                Err(failure) => format!("left out; {}", failure.text.trim_start_matches("error: ")),
            };
            report(&contest.choice, rank, outcome);
        }
    }

    let tuning = Tuning::new(machine, schedules(&contests, |contest| contest.best.1));
    let mut files = StagedFiles::default();
    files.add(&args.output, |file| write!(file, "{tuning}"))?;
    files.commit()?;
    print::lines(&summary(&contests))
}

fn schedules(contests: &[Contest], rank: impl Fn(&Contest) -> usize) -> BTreeMap<String, String> {
    let entry =
        |it: &Contest| Some((it.choice.key.clone(), it.choice.schedules.get(rank(it))?.clone()));
    contests.iter().filter_map(entry).collect()
}

fn milliseconds(time: Duration) -> String {
    format!("{:.4} ms", time.as_secs_f64() * 1e3)
}

fn summary(contests: &[Contest]) -> String {
    let mut rows = vec![["kernel", "default", "tuned", "schedule"].map(String::from)];
    for Contest { choice, default, best: (time, rank), .. } in contests {
        let tuned = milliseconds(if *rank == 0 { *default } else { *time });
        rows.push([
            choice.kernel.clone(),
            milliseconds(*default),
            tuned,
            choice.schedules[*rank].clone(),
        ]);
    }
    print::table(&rows)
}

struct Judge<'a> {
    args: &'a TuneArgs,
    device: Device,
    /// Whether f32 kernels round to fewer bits inside.
    is_rough: bool,
}

impl Judge<'_> {
    /// The median time of a launch, if its results are those of the `reference`.
    fn time(&self, bundle: &Bundle, reference: Option<&Bundle>) -> Result<Duration, Failure> {
        let inputs = self.inputs(bundle)?;
        let mut program = self.device.load(bundle)?;
        let results = program.run(&inputs)?;
        if let Some(reference) = reference {
            let wanted = self.device.load(reference)?.run(&inputs)?;
            let has = |element| inputs.iter().chain(&results).any(|it| it.element() == element);
            let tolerance = match () {
                () if has(ElementType::Bf16) => 4e-2,
                () if has(ElementType::F16) || self.is_rough => 5e-3,
                () => 1e-4,
            };
            let differs = |(got, want)| compare::difference(got, want, tolerance);
            if let Some(how) = results.iter().zip(&wanted).find_map(differs) {
                return Err(Failure::refused(format_args!("it differs from the default in {how}")));
            }
        }
        let (warmup, runs) = if self.device.is_simulated() { (0, 1) } else { (5, 30) };
        let mut times = program.bench(&inputs, warmup, self.args.runs.unwrap_or(runs) as usize)?;
        times.sort();
        Ok(times[times.len() / 2])
    }

    fn inputs(&self, bundle: &Bundle) -> Result<Vec<Tensor>, Failure> {
        let types = random::types(bundle.manifest(), &self.args.at.iter().copied().collect())?;
        random::tensors(&types, 0)
    }
}
