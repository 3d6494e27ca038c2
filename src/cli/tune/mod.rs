//! `tosac tune`. Each schedule of a kernel is loaded alone, checked against the default, and timed.

pub mod alone;

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use tosac::runtime::{Bundle, Device, ElementType, Tensor};
use tosac::{Choice, Options, Precision, Trials, Tuning};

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

/// One kind of kernel, and how its schedules did.
struct Contest {
    choice: Choice,
    default: Duration,
    best: (Duration, usize),
}

pub fn tune(args: &TuneArgs) -> Result<(), Failure> {
    staged::check_apart("-o", Some(&args.output), &args.file)?;
    let (source, candidate) = (read_source(&args.file)?, Candidate::open(args.device, false)?);
    let options = candidate.options_for(&args.options)?;
    let Trials { empty, mut kernels } =
        print_notes(watched(&source, || tosac::compile_trials(&source, &options))?);
    let manifest = empty.manifest();
    let device = candidate.settle(manifest)?;
    if device.is_simulated() {
        print::note("these are times on the CPU, which say nothing of a GPU");
    }
    let machine = [manifest.target.clone(), manifest.arch.clone(), device.name().into()];

    let judge = Judge { args, device, is_rough: options.precision != Precision::Full };
    let at = args.at.iter().copied().collect();
    let given = random::types(manifest, &at)?;
    let alone = |bundle: &Bundle, choice: &Choice| alone::bundle(bundle, &choice.kernel, &given);
    // A variant for other sizes would be tuned to the wrong ones.
    kernels.retain(|(choice, bundles)| !matches!(alone(&bundles[0], choice), Ok(None)));
    let total: usize = kernels.iter().map(|(_, bundles)| bundles.len()).sum();
    let (mut done, mut contests) = (0, Vec::new());
    for (choice, bundles) in kernels {
        let mut report = |rank: usize, outcome: String| {
            done += 1;
            let (kernel, schedule) = (&choice.kernel, &choice.schedules[rank]);
            print::diagnostic(format_args!("[{done}/{total}] {kernel}: {schedule}: {outcome}"));
        };
        let Some(reference) = alone(&bundles[0], &choice)? else { continue };
        let types = random::types(reference.manifest(), &at)?;
        let inputs = random::tensors(reference.manifest(), &types, 0)?;
        let (default, wanted) = judge.time(&reference, &inputs, None)?;
        report(0, milliseconds(default));
        let mut best = (default.mul_f64(MARGIN), 0);
        for (rank, bundle) in bundles.iter().enumerate().skip(1) {
            let Some(alone) = alone(bundle, &choice)? else { continue };
            let outcome = match judge.time(&alone, &inputs, Some(&wanted)) {
                Ok((time, _)) => {
                    best = best.min((time, rank));
                    milliseconds(time)
                }
                Err(failure) => format!("left out; {}", failure.text.trim_start_matches("error: ")),
            };
            report(rank, outcome);
        }
        contests.push(Contest { choice, default, best });
    }

    let entry = |it: &Contest| (it.choice.key.clone(), it.choice.schedules[it.best.1].clone());
    let tuning = Tuning::new(Some(machine), contests.iter().map(entry).collect());
    let mut files = StagedFiles::default();
    files.add(&args.output, |file| write!(file, "{tuning}"))?;
    files.commit()?;
    print::lines(&summary(&contests))
}

fn milliseconds(time: Duration) -> String {
    format!("{:.4} ms", time.as_secs_f64() * 1e3)
}

fn summary(contests: &[Contest]) -> String {
    let mut rows = vec![["kernel", "default", "tuned", "schedule"].map(String::from)];
    for Contest { choice, default, best: (time, rank) } in contests {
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
    /// The median time of a launch, and its results, which must be those `wanted`.
    fn time(
        &self,
        bundle: &Bundle,
        inputs: &[Tensor],
        wanted: Option<&[Tensor]>,
    ) -> Result<(Duration, Vec<Tensor>), Failure> {
        let mut program = self.device.load(bundle)?;
        let results = program.run(inputs)?;
        if let Some(wanted) = wanted {
            let has = |element| inputs.iter().chain(&results).any(|it| it.element() == element);
            let tolerance = match () {
                () if has(ElementType::Bf16) => 4e-2,
                () if has(ElementType::F16) || self.is_rough => 5e-3,
                () => 1e-4,
            };
            let differs = |(got, want)| compare::difference(got, want, tolerance);
            if let Some(how) = results.iter().zip(wanted).find_map(differs) {
                return Err(Failure::refused(format_args!("it differs from the default in {how}")));
            }
        }
        let (warmup, runs) = if self.device.is_simulated() { (0, 1) } else { (5, 30) };
        let mut times = program.bench(inputs, warmup, self.args.runs.unwrap_or(runs) as usize)?;
        times.sort();
        Ok((times[times.len() / 2], results))
    }
}
