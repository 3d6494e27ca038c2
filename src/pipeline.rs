//! Our passes by name, and the pipelines of `mlir/pipelines.mlir`.
//!
//! MLIR's C API cannot register a pass, so pipeline text is split here: our passes are added
//! directly, and the pieces between them go to MLIR's parser.

use melior::ir::Module;

use crate::error::{Error, ErrorKind, Result};
use crate::mlir::{Attr, Op, Passes};
use crate::session::Session;
use crate::{fuse, generate, import, lower, translate};

type Pass = for<'c> fn(&Session<'c>, Op<'c>) -> Result<()>;

const PASSES: &[(&str, Pass, &str)] = &[
    (
        "tosac-select-entry",
        import::select_entry,
        "leave the function to compile as the only public one",
    ),
    ("tosac-lift-weights", import::lift_weights, "replace large constants by handles"),
    (
        "tosac-check-operations",
        import::check_operations,
        "refuse operations that cannot be lowered",
    ),
    ("tosac-tosa-to-linalg", lower::tosa_to_linalg, "lower TOSA to linalg.generic and scf"),
    (
        "tosac-narrow-f64",
        fuse::narrow_f64,
        "compute in f32 the f64 that gives the same there, and torch-mlir's variance",
    ),
    ("tosac-check-f64", fuse::check_f64, "refuse what is left of f64 on a target that has none"),
    (
        "tosac-unpack-weights",
        fuse::unpack_weights,
        "move the unpacking of narrow weights into their products",
    ),
    ("tosac-fold-constants", fuse::fold_constants, "evaluate operations on constants"),
    (
        "tosac-simplify",
        fuse::simplify,
        "move layout changes and widening casts into their users; merge equal operations",
    ),
    (
        "tosac-simplify-loops",
        fuse::simplify_loops,
        "let the host count a loop's rounds, and carry only what changes",
    ),
    ("tosac-drop-assertions", fuse::drop_assertions, "stop checking assertions if none can fail"),
    (
        "tosac-find-positions",
        fuse::find_positions,
        "spell out tables of positions, and make an update of a write at one",
    ),
    ("tosac-find-attention", fuse::find_attention, "make attention one operation"),
    (
        "tosac-run-ahead",
        fuse::run_ahead,
        "make a round of a loop harmless once its condition has failed",
    ),
    (
        "tosac-merge-siblings",
        fuse::merge_siblings,
        "join the products of one input with several weights",
    ),
    (
        "tosac-prepare-factors",
        fuse::prepare_factors,
        "give the factors of products the types and the layouts that their kernels want",
    ),
    ("tosac-reshape-reductions", fuse::reshape_reductions, "merge reductions over several axes"),
    (
        "tosac-widen-reductions",
        fuse::widen_reductions,
        "make a reduction over a dynamic row as long as the broadcast that follows it",
    ),
    (
        "tosac-group-gemvs",
        fuse::group_gemvs,
        "make one kernel of a vector's GEMVs, its norm and their tails",
    ),
    (
        "tosac-inline-producers",
        fuse::inline_producers,
        "compute a value where it is used, if that is one place",
    ),
    (
        "tosac-group-kernels",
        fuse::group_kernels,
        "gather operations into a function for each kernel",
    ),
    ("tosac-separate-kernels", fuse::separate_kernels, "give each operation a function of its own"),
    (
        "tosac-show-plans",
        generate::show_plans,
        "note on each kernel's function its launches, scratch and guards",
    ),
    (
        "tosac-generate-kernels",
        generate::generate_kernels,
        "write a gpu.func for each kernel, and the host function",
    ),
    (
        "tosac-plan-memory",
        generate::plan_memory,
        "place intermediate tensors in one workspace, by lifetime",
    ),
    (
        "tosac-place-shared-memory",
        translate::place_shared_memory,
        "lay shared buffers out in dynamic shared memory",
    ),
    (
        "tosac-fix-lengths",
        translate::fix_lengths,
        "give dynamic kernel arguments a length, so that they become pointers",
    ),
    (
        "tosac-link-math",
        translate::link_math,
        "replace math functions by calls into the device library",
    ),
    (
        "tosac-split-kernels",
        translate::split_kernels,
        "give each kernel a module of its own, and drop the host function",
    ),
    (
        "tosac-pass-tensor-maps",
        translate::pass_tensor_maps,
        "make tensor maps the first arguments of their kernels",
    ),
];

/// In the order that they run.
const PIPELINES: &[(&str, &str)] = &[
    ("import", "text to one checked TOSA function"),
    ("lower", "TOSA to linalg"),
    ("fuse", "linalg to a function for each kernel"),
    ("separate", "the same with no fusion"),
    ("generate", "those functions to the GPU dialect"),
    ("ptx", "the GPU dialect to PTX"),
    ("spirv", "the GPU dialect as SPIR-V is written from it"),
];

/// The names that `run_passes` knows besides upstream's, each with a summary.
pub fn passes() -> Vec<(String, String)> {
    let passes = PASSES.iter().map(|(name, _, summary)| (name.to_string(), summary.to_string()));
    let pipelines = PIPELINES
        .iter()
        .map(|(name, summary)| (format!("tosac-{name}-pipeline"), summary.to_string()));
    passes.chain(pipelines).collect()
}

/// Runs one of the pipelines of `mlir/pipelines.mlir`.
pub fn run_stage<'c>(session: &Session<'c>, module: &mut Module<'c>, name: &str) -> Result<()> {
    // After import the program is ours, and so is any fault that MLIR finds in it.
    let kind = if name == "import" { ErrorKind::Invalid } else { ErrorKind::Internal };
    run(session, module, &format!("tosac-{name}-pipeline"), kind)
}

pub fn run<'c>(
    session: &Session<'c>,
    module: &mut Module<'c>,
    text: &str,
    kind: ErrorKind,
) -> Result<()> {
    let passes = Passes::new(session.context);
    let text = text.trim();
    let inner = text.strip_prefix("builtin.module(").and_then(|rest| rest.strip_suffix(')'));
    for item in split(inner.unwrap_or(text)) {
        add(session, &passes, item)?;
    }
    passes.run(module, kind)
}

fn add<'c>(session: &Session<'c>, passes: &Passes<'c>, item: &str) -> Result<()> {
    if let Some((name, pass, _)) = PASSES.iter().find(|(name, ..)| *name == item) {
        passes.add_ours(name, |module| pass(session, module));
        return Ok(());
    }
    if !item.contains("tosac-") {
        return passes.add_upstream(item);
    }
    let items = item
        .strip_prefix("tosac-")
        .and_then(|rest| listed(session, rest.strip_suffix("-pipeline")?));
    let items = items.ok_or_else(|| {
        let message = format!("no pass '{item}'; ours take no options and run on the whole module (see tosac opt --list)");
        Error::new(ErrorKind::Usage, message)
    })?;
    items.iter().try_for_each(|item| add(session, passes, item))
}

/// The passes of one of those pipelines.
pub fn listed(session: &Session, name: &str) -> Option<Vec<String>> {
    let file = Module::parse(session.context, include_str!("../mlir/pipelines.mlir"))?;
    let items = Op::of(&file).attr(&format!("tosac.{name}"))?.list()?;
    let (arch, isa) = (&*session.machine.arch, session.machine.isa_version.to_string());
    let fill = |item: Attr| Some(item.string()?.replace("{arch}", arch).replace("{isa}", &isa));
    items.into_iter().map(fill).collect()
}

/// Splits at the commas outside brackets.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let at_top_comma = move |c: char| {
        depth += i32::from("({".contains(c)) - i32::from(")}".contains(c));
        c == ',' && depth == 0
    };
    text.split(at_top_comma).map(str::trim).filter(|item| !item.is_empty())
}
