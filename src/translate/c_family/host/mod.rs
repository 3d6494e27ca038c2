//! `model.h` and its host function, which run the manifest's program with the runtime of CUDA, HIP or
//! Metal. They are the templates beside this file, with each `@NAME@` filled in. HIP has CUDA's.

mod sizes;
mod steps;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use sizes::{as_type, expression};
use tosac_runtime::Tensor;
use tosac_runtime::manifest::{Buffer, Manifest, Size, Step, TensorType};

use super::helpers::tokens;
use super::language::Language;
use super::names::{comment, identifier};
use super::print::Printer;
use crate::error::{Error, Result};

/// The header, and the host function.
const CUDA: [&str; 2] = [include_str!("cuda.h"), include_str!("cuda.cpp")];
const METAL: [&str; 2] = [include_str!("metal.h"), include_str!("metal.mm")];
const COMMON: &str = include_str!("common.cpp");

/// What stands between two of these lines is written once for each entry function.
const EACH_ENTRY: &str = "@EACH_ENTRY@\n";

/// The text for each blank.
type Fills = Vec<(&'static str, String)>;

pub fn write(
    language: &'static Language,
    manifest: &Manifest,
    weights: &[Tensor],
) -> Result<[(String, String); 2]> {
    let entries: Vec<Manifest> = manifest.each_entry().collect();
    if let Some(second) = entries.iter().duplicates_by(|it| prefix(it)).next() {
        let (entry, name) = (&second.entry, prefix(second));
        let message = format!("@{entry} and another entry would both be {name} in C; rename one");
        return Err(Error::unsupported(message));
    }
    let own: Vec<Fills> = entries.iter().map(|it| entry_fills(language, it)).try_collect()?;
    let mut host = Host::new(language, manifest);
    let (api, is_metal) = (host.api(), host.is_metal());
    let common = vec![
        ("ENTRY", comment(&manifest.entries().join("\", \""))),
        ("KERNEL_COUNT", manifest.kernels.len().max(1).to_string()),
        ("BUFFER_COUNT", (manifest.weights.len() + manifest.state.len()).max(1).to_string()),
        ("LOAD", host.section(|host| host.load(weights))?),
        ("KERNELS", language.kernel_file()),
        ("RUNTIME", if api == "hip" { "hip/hip_runtime.h" } else { "cuda_runtime.h" }.into()),
        ("API", api.into()),
        ("NAME", prefix(manifest)),
    ];
    let fill = |template: &str| {
        let part = |(number, part): (usize, &str)| match number % 2 {
            0 => filled(part, &[&common]),
            _ => own.iter().map(|own| filled(part, &[own, &common])).collect(),
        };
        template.split(EACH_ENTRY).enumerate().map(part).collect::<String>()
    };
    let ([header, function], extension) =
        if is_metal { (METAL, "mm") } else { (CUDA, language.extension) };
    let function = without_unused(&fill(&function.replace("@COMMON@", COMMON)));
    Ok([("model.h".into(), fill(header)), (format!("model.{extension}"), function)])
}

/// What the names of an entry's functions start with.
fn prefix(manifest: &Manifest) -> String {
    identifier(&format!("tosac_{}", manifest.entry))
}

/// Filled in one pass, so that nothing in a user's name is taken for a blank.
fn filled(template: &str, fills: &[&Fills]) -> String {
    let piece = |(number, piece)| {
        let mut fills = fills.iter().copied().flatten();
        let found = fills.find(|(name, _)| number % 2 == 1 && *name == piece);
        found.map_or(piece, |(_, text)| text.as_str())
    };
    template.split('@').enumerate().map(piece).collect()
}

fn entry_fills(language: &'static Language, manifest: &Manifest) -> Result<Fills> {
    let mut host = Host::new(language, manifest);
    let is_metal = host.is_metal();
    let (mut dimensions, mut tensors, mut described) = (Vec::new(), Vec::new(), Vec::new());
    if !manifest.other_entries.is_empty() {
        described.push(format!("// {}_run:", prefix(manifest)));
    }
    for (input, ty) in manifest.inputs.iter().enumerate() {
        let is_own =
            |(axis, size): &(usize, &Size)| **size == Size::Dimension { input, axis: *axis };
        dimensions
            .extend(ty.shape.iter().enumerate().filter(is_own).map(|(_, size)| expression(size)));
    }
    for (stem, types, pointer) in
        [("input", &manifest.inputs, "const void*"), ("output", &manifest.outputs, "void*")]
    {
        for (number, ty) in types.iter().enumerate() {
            tensors.push((pointer, format!("{stem}{number}"), ty));
            described.push(format!("//   {stem}{number}: {}", describe(ty)));
        }
    }
    for (input, output) in copied(&manifest.program).into_iter().unique() {
        if manifest.may_share(input, output) {
            let line = format!("// output{output} may be input{input} itself, which saves a copy.");
            described.push(line);
        }
    }
    let dimensions: Vec<String> = dimensions.into_iter().collect::<Result<_>>()?;
    let declared: Vec<String> = dimensions.iter().map(|name| format!("long long {name}")).collect();

    let (checks, shapes) =
        (host.section(|host| host.checks(&dimensions))?, host.section(Host::shapes)?);
    let run = host.section(|host| host.steps(1, &manifest.program).map(|()| host.assertions()))?;
    let each_tensor = |text: &dyn Fn(&str, &str) -> String| -> String {
        tensors.iter().map(|(pointer, name, _)| text(pointer, name)).collect()
    };
    let (parameters, addresses) = if is_metal {
        let rest: String = dimensions.iter().map(|name| format!("\n      {name},")).collect();
        (
            each_tensor(&|_, name| {
                format!("\n    id<MTLBuffer> {name}, NSUInteger {name}_offset,")
            }),
            each_tensor(&|_, name| format!("\n      {{{name}, {name}_offset}},")) + &rest,
        )
    } else {
        (
            each_tensor(&|ty, name| format!("\n    {ty} {name},")),
            each_tensor(&|_, name| format!("{name}, ")),
        )
    };
    let place_checks = host
        .section(|host| tensors.iter().try_for_each(|(_, name, ty)| host.check_place(name, ty)))?;
    let registers = host.registers.iter().map(|register| format!("  long long r{register} = 0;\n"));
    Ok(vec![
        ("CALL", prefix(manifest)),
        ("TENSORS_DESCRIBED", described.join("\n")),
        ("TENSORS", parameters),
        ("ADDRESSES", addresses),
        ("PLACES", each_tensor(&|_, name| format!("\n    Place {name},"))),
        ("PLACE_CHECKS", place_checks),
        ("ONLY_DIMENSIONS", if declared.is_empty() { "void".into() } else { declared.join(", ") }),
        ("DIMENSIONS", declared.iter().map(|each| format!("\n    {each},")).collect()),
        ("DIMENSION_NAMES", dimensions.join(", ")),
        ("WORKSPACE_BYTES", expression(&manifest.workspace_bytes)?),
        ("CHECKS", checks),
        ("SHAPES", shapes),
        ("RUN", registers.collect::<String>() + &run),
    ])
}

/// Drops each paragraph that is marked `//? NAME` unless the text after it uses that name.
fn without_unused(text: &str) -> String {
    let mut kept = String::new();
    for paragraph in text.rsplit("\n\n") {
        let marked = paragraph.strip_prefix("//? ").and_then(|rest| rest.split_once('\n'));
        if marked.is_none_or(|(name, _)| tokens(&kept).any(|word| word == name)) {
            let gap = if kept.is_empty() { "" } else { "\n\n" };
            kept = format!("{}{gap}{kept}", marked.map_or(paragraph, |(_, rest)| rest));
        }
    }
    kept
}

fn quoted(message: &str) -> String {
    format!("\"{}\"", comment(message).replace('"', "\\\""))
}

fn describe(ty: &TensorType) -> String {
    let sizes: Vec<String> =
        ty.shape.iter().map(|size| expression(size).unwrap_or_default()).collect();
    format!("{} [{}]", ty.element, sizes.join(", ").replace("Size", "").replace("size_", ""))
}

struct Host<'a> {
    manifest: &'a Manifest,
    printer: Printer,
    registers: BTreeSet<usize>,
}

impl<'a> Host<'a> {
    fn new(language: &'static Language, manifest: &'a Manifest) -> Self {
        Host { manifest, printer: Printer::new(language), registers: BTreeSet::new() }
    }

    fn api(&self) -> &'static str {
        self.printer.language.api
    }

    fn is_metal(&self) -> bool {
        self.printer.language.has_slots
    }

    /// What Metal's functions take before the arguments that CUDA's have.
    fn model(&self) -> &'static str {
        if self.is_metal() { "model, " } else { "" }
    }

    /// Only Metal's buffers know their length.
    fn check_place(&mut self, name: &str, ty: &TensorType) -> Result<()> {
        let sides = ty.shape.iter().map(|size| Ok(format!(" * size_t({})", expression(size)?)));
        let (bytes, sides) = (ty.element.bytes(), sides.collect::<Result<String>>()?);
        self.printer.line(1, &format!("TRY(check_place(\"{name}\", {name}, {bytes}{sides}));"));
        Ok(())
    }

    fn section(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<String> {
        write(self).map(|()| std::mem::take(&mut self.printer.text))
    }

    fn checks(&mut self, dimensions: &[String]) -> Result<()> {
        let mut check = |test: String, message: String| {
            self.printer.line(1, &format!("if ({test})"));
            self.printer.text += &format!("    return {};\n", quoted(&message));
        };
        for name in dimensions {
            check(format!("{name} < 0 || {name} > INT_MAX"), format!("{name} is out of range"));
        }
        let order: HashMap<&str, usize> = dimensions.iter().map(String::as_str).zip(0..).collect();
        for requirement in &self.manifest.requirements {
            let test = expression(&requirement.holds)?;
            let named: BTreeMap<usize, &str> =
                tokens(&test).filter_map(|word| Some((*order.get(word)?, word))).collect();
            let named: Vec<&str> = named.into_values().collect();
            check(
                format!("{test} < 0"),
                format!("{}: {}", named.join(", "), requirement.otherwise),
            );
        }
        Ok(())
    }

    fn shapes(&mut self) -> Result<()> {
        for (number, ty) in self.manifest.outputs.iter().enumerate() {
            self.printer.line(1, &format!("if (output == {number}) {{"));
            for (axis, size) in ty.shape.iter().enumerate() {
                self.printer.line(2, &format!("shape[{axis}] = {};", as_type("int64_t", size)?));
            }
            self.printer.line(2, &format!("return {};", ty.shape.len()));
            self.printer.line(1, "}");
        }
        Ok(())
    }

    fn load(&mut self, tensors: &[Tensor]) -> Result<()> {
        let Manifest { weights, state, kernels, .. } = self.manifest;
        let (model, mut lines) = (self.model(), Vec::new());
        let upload = |weight: usize, number: usize| {
            let (name, bytes) = (&weights[weight], tensors[weight].bytes().len());
            format!("TRY(upload({model}file, \"{name}\", {bytes}, &model->buffers[{number}]));")
        };
        lines.extend((0..weights.len()).map(|number| upload(number, number)));
        for (number, variable) in (weights.len()..).zip(state) {
            lines.push(match variable.initial {
                Some(weight) => upload(weight, number),
                None => {
                    format!("TRY(zeros({model}{}, &model->buffers[{number}]));", variable.bytes)
                }
            });
        }
        // CUDA gives a kernel more than 48 KiB only when asked.
        for kernel in
            kernels.iter().filter(|kernel| self.api() == "cuda" && kernel.shared_bytes > 48 << 10)
        {
            let (name, bytes) = (&kernel.name, kernel.shared_bytes);
            lines.push(format!("TRY(cudaFuncSetAttribute({name}, cudaFuncAttributeMaxDynamicSharedMemorySize, {bytes}));"));
        }
        if kernels.iter().any(|kernel| kernel.persistent) {
            lines.push("TRY(count_processors(&model->processors));".into());
        }
        for (number, kernel) in kernels.iter().enumerate().filter(|_| self.is_metal()) {
            let (name, threads) = (&kernel.name, kernel.workgroup_size[0]);
            lines.push(format!(
                "TRY(prepare(library, \"{name}\", {threads}, &model->pipelines[{number}]));"
            ));
        }
        lines.iter().for_each(|line| self.printer.line(1, line));
        Ok(())
    }

    /// Ends a call by asking whether an assertion failed.
    fn assertions(&mut self) {
        let Some(variable) = self.manifest.failure_variable() else { return };
        self.printer.line(1, "static const char* const messages[] = {");
        for message in &self.manifest.state[variable].assertions {
            self.printer.text += &format!("      {},\n", quoted(message));
        }
        self.printer.line(1, "};");
        let number = self.manifest.weights.len() + variable;
        let read = format!("TRY(read_failure(model, model->buffers[{number}], messages, stream));");
        self.printer.line(1, &read);
    }
}

/// The inputs that are copied to outputs, each with that output.
fn copied(steps: &[Step]) -> Vec<(usize, usize)> {
    let pairs = |step: &Step| match step {
        Step::Copy { from, to, .. } => match (from.buffer, to.buffer) {
            (Buffer::Input(input), Buffer::Output(output)) => vec![(input, output)],
            _ => Vec::new(),
        },
        Step::If { then, otherwise, .. } => [copied(then), copied(otherwise)].concat(),
        _ => Vec::new(),
    };
    steps.iter().flat_map(pairs).collect()
}
