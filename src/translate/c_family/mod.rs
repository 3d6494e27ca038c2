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
pub use names::identifier;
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
    let (grids, entries) = (grids(manifest), manifest.entries().join(", @"));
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
        &format!("The kernels of @{entries}, compiled by tosac for {}.", manifest.arch),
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
fn grids(manifest: &Manifest) -> BTreeMap<usize, String> {
    let grid = |step: &Step| match step {
        Step::Launch { kernel, grid, .. } => Some((*kernel, grid[0].to_string())),
        _ => None,
    };
    manifest.programs().flat_map(Step::all).filter_map(grid).collect()
}
