//! `model.h` and its host function, which run the manifest's program with CUDA's or HIP's runtime.
//! They are the templates in `include/`, with each `@NAME@` filled in.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;
use tosac_runtime::Tensor;
use tosac_runtime::manifest::{
    Access, Buffer, Condition, Manifest, Operand, Operator, Size, Step, TensorType,
};

use super::helpers::tokens;
use super::language::Language;
use super::names::{comment, identifier};
use super::operations::scalar_of;
use super::print::{Printer, sizes_struct};
use super::read::cannot_print;
use crate::error::Result;

const HEADER: &str = include_str!("include/model.h");
const HOST: &str = include_str!("include/model.cpp");

pub fn write(
    language: &'static Language,
    api: &str,
    manifest: &Manifest,
    weights: &[Tensor],
) -> Result<[(String, String); 2]> {
    let mut host =
        Host { manifest, api, printer: Printer::new(language), registers: BTreeSet::new() };
    let (mut dimensions, mut tensors, mut described) = (Vec::new(), Vec::new(), Vec::new());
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
            tensors.push((pointer, format!("{stem}{number}")));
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
    let (load, run) = (
        host.section(|host| host.load(weights))?,
        host.section(|host| host.steps(1, &manifest.program).map(|()| host.assertions()))?,
    );
    let registers = host.registers.iter().map(|register| format!("  long long r{register} = 0;\n"));
    let fills = [
        ("ENTRY", comment(&manifest.entry)),
        ("TENSORS_DESCRIBED", described.join("\n")),
        ("TENSORS", tensors.iter().map(|(ty, name)| format!("\n    {ty} {name},")).collect()),
        ("ADDRESSES", tensors.iter().map(|(_, name)| format!("{name}, ")).collect()),
        ("ONLY_DIMENSIONS", if declared.is_empty() { "void".into() } else { declared.join(", ") }),
        ("DIMENSIONS", declared.iter().map(|each| format!("\n    {each},")).collect()),
        ("DIMENSION_NAMES", dimensions.join(", ")),
        ("BUFFER_COUNT", (manifest.weights.len() + manifest.state.len()).max(1).to_string()),
        ("WORKSPACE_BYTES", expression(&manifest.workspace_bytes)?),
        ("CHECKS", checks),
        ("SHAPES", shapes),
        ("LOAD", load),
        ("RUN", registers.collect::<String>() + &run),
        ("KERNELS", language.kernel_file()),
        ("RUNTIME", if api == "hip" { "hip/hip_runtime.h" } else { "cuda_runtime.h" }.into()),
        ("API", api.into()),
        ("NAME", identifier(&format!("tosac_{}", manifest.entry))),
    ];
    // Filled in one pass, so that nothing in a user's name is taken for a blank.
    let fill = |template: &str| {
        let piece = |(number, piece)| match fills
            .iter()
            .find(|(name, _)| number % 2 == 1 && *name == piece)
        {
            Some((_, text)) => text.as_str(),
            None => piece,
        };
        template.split('@').enumerate().map(piece).collect::<String>()
    };
    Ok([
        ("model.h".into(), fill(HEADER)),
        (format!("model.{}", language.extension), without_unused(&fill(HOST))),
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

/// A size in C++. Products are of type `Size`, so that none overflows.
fn expression(size: &Size) -> Result<String> {
    let (operator, operands) = match size {
        Size::Fixed(value) => return Ok(value.to_string()),
        Size::Dimension { input, axis } => return Ok(format!("input{input}_dim{axis}")),
        Size::Register(number) => return Ok(format!("r{number}")),
        Size::Apply(operator, operands) => (operator, operands),
        _ => return Err(cannot_print(size)),
    };
    let mut x: Vec<String> = operands.iter().map(expression).collect::<Result<_>>()?;
    let name = match operator {
        Operator::Add => return Ok(x.join(" + ").replace("+ -", "- ")),
        Operator::Negate => return Ok(format!("-{}", x.concat())),
        Operator::Multiply => {
            x[0] = format!("Size({})", x[0]);
            return Ok(x.join(" * "));
        }
        Operator::Extent => return Ok(format!("({})", x.concat())),
        Operator::FloorDiv => "size_floordiv",
        Operator::Min => "size_min",
        Operator::Max => "size_max",
        Operator::Broadcast => "size_broadcast",
        Operator::Exp2 => "size_exp2",
        Operator::Log2 => "size_log2",
        _ => return Err(cannot_print(size)),
    };
    Ok(format!("{name}({})", x.join(", ")))
}

/// A size as a value of the C type `ty`.
fn as_type(ty: &str, size: &Size) -> Result<String> {
    let is_plain = size.as_fixed().is_some_and(|value| i32::try_from(value).is_ok());
    expression(size).map(|text| if is_plain { text } else { format!("{ty}({text})") })
}

struct Host<'a> {
    manifest: &'a Manifest,
    api: &'a str,
    printer: Printer,
    registers: BTreeSet<usize>,
}

impl Host<'_> {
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
        let mut lines = Vec::new();
        let upload = |weight: usize, number: usize| {
            let (name, bytes) = (&weights[weight], tensors[weight].bytes().len());
            format!("TRY(upload(file, \"{name}\", {bytes}, &model->buffers[{number}]));")
        };
        lines.extend((0..weights.len()).map(|number| upload(number, number)));
        for (number, variable) in (weights.len()..).zip(state) {
            lines.push(match variable.initial {
                Some(weight) => upload(weight, number),
                None => format!("TRY(zeros({}, &model->buffers[{number}]));", variable.bytes),
            });
        }
        // CUDA gives a kernel more than 48 KiB only when asked.
        for kernel in
            kernels.iter().filter(|kernel| self.api == "cuda" && kernel.shared_bytes > 48 << 10)
        {
            let (name, bytes) = (&kernel.name, kernel.shared_bytes);
            lines.push(format!("TRY(cudaFuncSetAttribute({name}, cudaFuncAttributeMaxDynamicSharedMemorySize, {bytes}));"));
        }
        lines.iter().for_each(|line| self.printer.line(1, line));
        Ok(())
    }

    /// Ends a call by asking whether an assertion failed.
    fn assertions(&mut self) {
        let Manifest { weights, state, .. } = self.manifest;
        for (number, variable) in (weights.len()..).zip(state) {
            if variable.assertions.is_empty() {
                continue;
            }
            self.printer.line(1, "static const char* const messages[] = {");
            for message in &variable.assertions {
                self.printer.text += &format!("      {},\n", quoted(message));
            }
            self.printer.line(1, "};");
            let read =
                format!("TRY(read_failure(model, model->buffers[{number}], messages, stream));");
            self.printer.line(1, &read);
        }
    }

    fn place(&self, operand: &Operand) -> Result<String> {
        let buffer = match operand.buffer {
            Buffer::Input(number) => format!("input{number}"),
            Buffer::Output(number) => format!("output{number}"),
            Buffer::Weight(number) => format!("model->buffers[{number}]"),
            Buffer::State(number) => {
                format!("model->buffers[{}]", self.manifest.weights.len() + number)
            }
            Buffer::Workspace => "model->workspace".into(),
        };
        Ok(match operand.offset {
            Size::Fixed(0) => buffer,
            _ => format!("at({buffer}, {})", as_type("size_t", &operand.offset)?),
        })
    }

    /// Reads what a condition needs, and returns it as an expression.
    fn test(&mut self, depth: usize, condition: &Condition) -> Result<String> {
        Ok(match condition {
            Condition::NotNegative(size) => format!("{} >= 0", expression(size)?),
            Condition::Flag(flag) => {
                self.printer.line(
                    depth,
                    &format!(
                        "TRY(fetch<signed char>({}, &model->flag, stream));",
                        self.place(flag)?
                    ),
                );
                "model->flag != 0".into()
            }
        })
    }

    fn steps(&mut self, depth: usize, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.step(depth, step))
    }

    fn step(&mut self, depth: usize, step: &Step) -> Result<()> {
        let api = self.api;
        let line = match step {
            Step::Launch { kernel, grid, operands } => {
                // No check before the call knows what a loop counts to.
                for size in &self.manifest.kernels[*kernel].parameters {
                    let size = expression(size)?;
                    if tokens(&size).any(|word| word.starts_with('r')) {
                        let test = format!("int({size}) != {size}");
                        self.printer
                            .line(depth, &format!("if ({test}) return {api}ErrorInvalidValue;"));
                    }
                }
                self.launch(*kernel, &grid[0], operands)?
            }
            Step::Copy { from, to, bytes } => {
                let (from, to, bytes) =
                    (self.place(from)?, self.place(to)?, as_type("size_t", bytes)?);
                format!("TRY(copy_bytes({to}, {from}, {bytes}, stream));")
            }
            Step::Read { from, element, register } => {
                self.registers.insert(*register);
                format!(
                    "TRY(fetch<int{}_t>({}, &r{register}, stream));",
                    8 * element.bytes(),
                    self.place(from)?
                )
            }
            Step::While { counter, before, condition, body } => {
                self.registers.extend(counter);
                let head =
                    counter.map_or(";;".into(), |number| format!("r{number} = 0;; ++r{number}"));
                self.printer.line(depth, &format!("for ({head}) {{"));
                self.steps(depth + 1, before)?;
                let test = self.test(depth + 1, condition)?;
                self.printer.line(depth + 1, &format!("if (!({test})) break;"));
                self.steps(depth + 1, body)?;
                "}".into()
            }
            Step::If { condition, then, otherwise } => {
                let test = self.test(depth, condition)?;
                self.printer.line(depth, &format!("if ({test}) {{"));
                self.steps(depth + 1, then)?;
                self.printer.line(depth, "} else {");
                self.steps(depth + 1, otherwise)?;
                "}".into()
            }
        };
        self.printer.line(depth, &line);
        Ok(())
    }

    fn launch(&self, kernel: usize, groups: &Size, operands: &[Operand]) -> Result<String> {
        let kernel = &self.manifest.kernels[kernel];
        let mut arguments = Vec::new();
        for (operand, binding) in operands.iter().zip(&kernel.bindings) {
            let constant = if binding.access == Access::Read { "const " } else { "" };
            let element = self.printer.language.scalar(scalar_of(binding.element));
            arguments.push(format!("({constant}{element}*){}", self.place(operand)?));
        }
        if !kernel.parameters.is_empty() {
            let sizes: Vec<String> =
                kernel.parameters.iter().map(|size| as_type("int", size)).collect::<Result<_>>()?;
            arguments.push(format!("{}{{{}}}", sizes_struct(&kernel.name), sizes.join(", ")));
        }
        let (groups, threads, shared) =
            (as_type("unsigned", groups)?, kernel.workgroup_size[0], kernel.shared_bytes);
        Ok(format!(
            "TRY(launch({}, {groups}, {threads}, {shared}, stream, {}));",
            kernel.name,
            arguments.join(", ")
        ))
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
