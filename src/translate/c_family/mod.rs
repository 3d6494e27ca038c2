//! CUDA, HIP and Metal source, from the same kernels as PTX.

mod arithmetic;
mod forward;
mod helpers;
mod host;
mod language;
mod merge;
mod names;
mod operations;
mod outline;
mod print;
mod read;
mod roll;
mod tree;
mod updates;
mod uses;
mod vectors;
mod walk;
mod wgmma;

use std::collections::BTreeMap;

use tosac_runtime::Tensor;
use tosac_runtime::manifest::{Manifest, Step};

pub use language::Language;
use print::Printer;

use super::shared_memory::kernels;
use crate::error::Result;
use crate::mlir::Op;

impl Language {
    pub fn kernel_file(&self) -> String {
        format!("kernels.{}", self.extension)
    }
}

/// The code files, by name.
pub fn write(
    language: &'static Language,
    subgroup_size: i64,
    module: Op,
    manifest: &Manifest,
    weights: &[Tensor],
) -> Result<BTreeMap<String, Vec<u8>>> {
    let mut printer = Printer::new(language);
    let mut grids = BTreeMap::new();
    find_grids(&manifest.program, &mut grids);
    for (number, (op, entry)) in kernels(module).into_iter().zip(&manifest.kernels).enumerate() {
        let groups = grids.get(&number).map_or("no", String::as_str);
        let mut kernel = read::read(op, language)?;
        roll::roll(&mut kernel.body, &mut kernel.hints);
        merge::merge(&mut kernel.body);
        printer.kernel(&kernel, entry, groups).map_err(|error| error.or_at(op.place()))?;
    }
    let code = wgmma::helpers(module) + &std::mem::take(&mut printer.text);
    printer.paragraph(
        0,
        &format!("The kernels of @{}, compiled by tosac for {}.", manifest.entry, manifest.arch),
    );
    let text = format!(
        "{}{}\n{}{code}",
        printer.text,
        language.preamble,
        helpers::needed_by(language, &code, subgroup_size)
    );

    let mut files = BTreeMap::from([(language.kernel_file(), format!("{}\n", text.trim_end()))]);
    files.extend(host::write(language, manifest, weights)?);
    Ok(files.into_iter().map(|(name, text)| (name, text.into_bytes())).collect())
}

/// How many workgroups each kernel is launched with.
fn find_grids(steps: &[Step], grids: &mut BTreeMap<usize, String>) {
    for step in steps {
        match step {
            Step::Launch { kernel, grid, .. } => drop(grids.insert(*kernel, grid[0].to_string())),
            Step::While { before: first, body: second, .. }
            | Step::If { then: first, otherwise: second, .. } => {
                find_grids(first, grids);
                find_grids(second, grids);
            }
            Step::Copy { .. } | Step::Read { .. } => {}
        }
    }
}
