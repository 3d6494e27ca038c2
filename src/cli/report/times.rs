//! Times each kernel alone, on random data of the sizes that the report shows.

use tosac::runtime::{Bundle, Device};
use tosac_report::{Report, Timing};

use crate::cli::tune::alone;
use crate::cli::{Failure, print, random, stage};

pub fn add(
    report: &mut Report,
    bundle: &Bundle,
    device: &Device,
    runs: Option<u32>,
) -> Result<(), Failure> {
    let is_simulated = device.is_simulated();
    if is_simulated {
        print::note("these are times on the CPU, which say nothing of a GPU");
    }
    let (warmup, usual) = if is_simulated { (1, 1) } else { (5, 30) };
    let runs = runs.unwrap_or(usual);
    let sizes = report.dimensions.iter().map(|it| ((it.input, it.axis), it.size)).collect();
    let given = random::types(bundle.manifest(), &sizes)?;
    stage::showing("time", || {
        report.kernels.iter_mut().try_for_each(|kernel| {
            let Some(alone) = alone::bundle(bundle, &kernel.name, &given)? else { return Ok(()) };
            let types = random::types(alone.manifest(), &sizes)?;
            let inputs = random::tensors(alone.manifest(), &types, 0)?;
            let mut times = device.load(&alone)?.bench(&inputs, warmup, runs as usize)?;
            times.sort();
            let median = (times[(times.len() - 1) / 2] + times[times.len() / 2]) / 2;
            kernel.seconds = Some(median.as_secs_f64());
            Ok::<_, Failure>(())
        })
    })?;
    report.timing = Some(Timing { device: device.name().into(), is_simulated, runs });
    Ok(())
}
