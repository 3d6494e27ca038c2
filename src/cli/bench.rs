//! `tosac bench`.

use serde_json::json;
use tosac::runtime::Program;

use super::args::BenchArgs;
use super::run::{Job, Results, blame};
use super::{Failure, print, stage};

pub fn bench(args: &BenchArgs) -> Result<(), Failure> {
    let run = &args.run;
    let mut job = Job::prepare(run)?;
    let wants_results = !run.expect.is_empty() || run.output_dir.is_some() || run.profile.is_some();
    let mut results = if wants_results { job.call()? } else { Results::default() };
    job.check(&results)?;

    let simulated = job.device.is_simulated();
    let warmup = args.warmup.unwrap_or(if simulated { 1 } else { 10 });
    let runs = args.runs.unwrap_or(if simulated { 3 } else { 100 });
    let bench = if args.cold_l2 { Program::bench_cold } else { Program::bench };
    let time = || bench(&mut job.program, &job.inputs, warmup as usize, runs as usize);
    let times = stage::showing("time", time).map_err(|error| blame(run, error))?;

    // A repeated call may take another way than the first, such as a CUDA graph.
    let remembers = job.program.manifest().state.iter().any(|it| it.assertions.is_empty());
    if wants_results && !simulated && !remembers {
        results = job.call()?;
        job.check(&results)?;
    }

    let mut sorted: Vec<f64> = times.iter().map(|time| time.as_secs_f64() * 1e3).collect();
    sorted.sort_by(f64::total_cmp);
    let last = sorted.len() - 1;
    let (min, max) = (sorted[0], sorted[last]);
    let median = sorted[last / 2].midpoint(sorted[last.div_ceil(2)]);

    let (device, manifest) = (&job.device, job.program.manifest());
    let place = if !simulated {
        device.to_string()
    } else if device.arch().is_some() {
        print::note(format_args!("{} runs on the CPU: this is not GPU time", device.name()));
        format!("{} (CPU time)", device.name())
    } else {
        print::note("sim interprets the code on the CPU: this is interpreter time, not GPU time");
        "sim (interpreter time)".into()
    };
    print::lines(&if args.json {
        let report = json!({
            "device": device.name(),
            "simulated": simulated,
            "arch": manifest.arch,
            "launch_count": manifest.launch_count(),
            "warmup": warmup,
            "runs": runs,
            "cold_l2": args.cold_l2,
            "median_ms": median,
            "min_ms": min,
            "max_ms": max,
        });
        format!("{report:#}")
    } else {
        format!("{place}: median {median:.4} ms, min {min:.4} ms, max {max:.4} ms over {runs} runs")
    })?;
    job.save(&results)
}
