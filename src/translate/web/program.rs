//! A manifest as JavaScript. Sizes are BigInts, so that none loses digits.

use itertools::Itertools;
use serde_json::json;
use tosac_runtime::Tensor;
use tosac_runtime::manifest::{
    Access, Buffer, Condition, Kernel, Manifest, Operand, Operator, Requirement, Size, Step,
    TensorType,
};

use crate::error::{Error, Result};

pub fn write(manifest: &Manifest, weights: &[Tensor]) -> Result<String> {
    let Manifest { arch, state, kernels, .. } = manifest;
    let features = [("f16", "shader-f16"), ("subgroups", "subgroups")];
    let features =
        features.into_iter().filter(|it| arch.contains(it.0)).map(|it| it.1).collect_vec();
    let weights = manifest.weights.iter().zip(weights);
    let weights =
        weights.map(|(name, it)| json!({"name": name, "bytes": it.bytes().len()}).to_string());
    let variables = state.iter().map(|it| {
        Ok(format!(
            "{{bytes: {}, initial: {}, assertions: {}}}",
            size(&it.bytes)?,
            json!(it.initial),
            json!(it.assertions)
        ))
    });
    let fixed = kernels.iter().flat_map(|it| &it.bindings).filter_map(|it| it.bytes.as_fixed());
    let entries = manifest.each_entry().collect_vec();
    let workspaces = entries.iter().filter_map(|it| it.workspace_bytes.as_fixed());
    Ok(format!(
        "// Runs a model on WebGPU. Compiled by tosac. See model.d.ts.

const program = {{
  features: {},
  weights: {},
  variables: {},
  kernels: {},
  isDynamic: {},
  fixedBindingBytes: {},
  fixedWorkspaceBytes: {},
}};

// The entry functions. `arg[0][1]` is dimension 1 of input 0, and `r` has the counters of loops.
const functions = [{}];

export const entries = functions.map(({{name, inputs, outputs}}) => ({{name, inputs, outputs}}));
export const {{name, inputs, outputs}} = entries[0];
",
        json!(features),
        list(weights.map(Ok))?,
        list(variables)?,
        list(kernels.iter().map(kernel))?,
        entries.iter().any(Manifest::is_dynamic),
        fixed.max().unwrap_or(0),
        workspaces.max().unwrap_or(0),
        entries.iter().map(function).collect::<Result<Vec<_>>>()?.join(", "),
    ))
}

fn function(manifest: &Manifest) -> Result<String> {
    let Manifest { entry, inputs, outputs, requirements, .. } = manifest;
    let requirement =
        |it: &Requirement| Ok(format!("[{}, {}]", size(&it.holds)?, json!(it.otherwise)));
    let sides = |types: &[TensorType]| list(types.iter().map(|it| sizes(&it.shape)));
    let mut steps = String::new();
    block(manifest, &mut steps, 2, &manifest.program)?;
    Ok(format!(
        "{{
  name: {},
  inputs: {},
  outputs: {},
  failureVariable: {},
  requirements: (arg) => {},
  inputShapes: (arg) => {},
  outputShapes: (arg) => {},
  workspaceBytes: (arg) => {},
  async run(call, arg, {{input, output, weight, state, workspace}}) {{
    const r = [];
{steps}  }},
}}",
        json!(entry),
        described(inputs),
        described(outputs),
        json!(manifest.failure_variable()),
        list(requirements.iter().map(requirement))?,
        sides(inputs)?,
        sides(outputs)?,
        size(&manifest.workspace_bytes)?,
    ))
}

fn list(items: impl Iterator<Item = Result<String>>) -> Result<String> {
    let lines: String = items.map_ok(|it| format!("\n    {it},")).try_collect()?;
    Ok(if lines.is_empty() { "[]".into() } else { format!("[{lines}\n  ]") })
}

fn described(types: &[TensorType]) -> serde_json::Value {
    let one = |it: &TensorType| json!({"element": it.element.to_string(), "shape": it.shape.iter().map(Size::as_fixed).collect_vec()});
    types.iter().map(one).collect()
}

fn kernel(kernel: &Kernel) -> Result<String> {
    let shader = kernel.shader.as_ref().ok_or_else(|| Error::internal("a kernel is no shader"))?;
    // One that is only read is declared writable if the kernel writes another part of its buffer.
    let slots =
        shader.slots.iter().zip(&kernel.bindings).map(|(slot, binding)| match binding.access {
            Access::Write => "write",
            Access::Read if slot.is_writable => "beside",
            Access::Read => "read",
        });
    let (slots, has_sizes) = (slots.collect_vec(), shader.parameter_block.is_some());
    Ok(json!({"file": kernel.file, "entryPoint": shader.entry_point, "slots": slots, "hasSizes": has_sizes}).to_string())
}

fn size(of: &Size) -> Result<String> {
    let unknown = || Error::internal(format!("{of} cannot be written as JavaScript"));
    let (operator, operands) = match of {
        Size::Fixed(value) => return Ok(format!("{value}n")),
        Size::Dimension { input, axis } => return Ok(format!("arg[{input}][{axis}]")),
        Size::Register(number) => return Ok(format!("r[{number}]")),
        Size::Apply(operator, operands) => (operator, operands),
        _ => return Err(unknown()),
    };
    let x: Vec<String> = operands.iter().map(size).try_collect()?;
    let name = match operator {
        Operator::Add => return Ok(format!("({})", x.join(" + ").replace("+ -", "- "))),
        Operator::Negate => return Ok(format!("-({})", x.concat())),
        Operator::Multiply => return Ok(x.join(" * ")),
        Operator::Extent => return Ok(x.concat()),
        Operator::FloorDiv => "floordiv",
        Operator::Min => "min",
        Operator::Max => "max",
        Operator::Broadcast => "broadcast",
        Operator::Exp2 => "exp2",
        Operator::Log2 => "log2",
        _ => return Err(unknown()),
    };
    Ok(format!("{name}({})", x.join(", ")))
}

fn sizes(all: &[Size]) -> Result<String> {
    Ok(format!("[{}]", all.iter().map(size).collect::<Result<Vec<_>>>()?.join(", ")))
}

fn range(Operand { buffer, offset }: &Operand, bytes: &Size) -> Result<String> {
    let buffer = match buffer {
        Buffer::Input(number) => format!("input[{number}]"),
        Buffer::Output(number) => format!("output[{number}]"),
        Buffer::Weight(number) => format!("weight[{number}]"),
        Buffer::State(number) => format!("state[{number}]"),
        Buffer::Workspace => "workspace".into(),
    };
    Ok(format!("part({buffer}, {}, {})", size(offset)?, size(bytes)?))
}

fn test(condition: &Condition) -> Result<String> {
    Ok(match condition {
        Condition::NotNegative(it) => format!("{} >= 0n", size(it)?),
        Condition::Flag(flag) => {
            format!("await call.readInteger({}) !== 0n", range(flag, &Size::Fixed(1))?)
        }
    })
}

fn block(manifest: &Manifest, text: &mut String, depth: usize, steps: &[Step]) -> Result<()> {
    let line =
        |text: &mut String, words: &str| *text += &format!("{}{words}\n", "  ".repeat(depth));
    for step in steps {
        match step {
            Step::Launch { kernel, grid, operands } => {
                let Kernel { bindings, parameters, .. } = &manifest.kernels[*kernel];
                line(
                    text,
                    &format!("call.launch({kernel}, {}, {}, [", sizes(grid)?, sizes(parameters)?),
                );
                for (operand, binding) in operands.iter().zip(bindings) {
                    line(text, &format!("  {},", range(operand, &binding.bytes)?));
                }
                line(text, "]);");
            }
            Step::Copy { from, to, bytes } => {
                line(text, &format!("call.copy({}, {});", range(from, bytes)?, range(to, bytes)?));
            }
            Step::Read { from, element, register } => {
                let from = range(from, &Size::Fixed(element.bytes() as _))?;
                line(text, &format!("r[{register}] = await call.readInteger({from});"));
            }
            Step::While { counter, before, condition, body, .. } => {
                let head =
                    counter.map_or(";;".into(), |it| format!("r[{it}] = 0n; ; r[{it}] += 1n"));
                line(text, &format!("for ({head}) {{"));
                block(manifest, text, depth + 1, before)?;
                line(text, &format!("  if (!({})) break;", test(condition)?));
                block(manifest, text, depth + 1, body)?;
                line(text, "}");
            }
            Step::If { condition, then, otherwise } => {
                line(text, &format!("if ({}) {{", test(condition)?));
                block(manifest, text, depth + 1, then)?;
                line(text, "} else {");
                block(manifest, text, depth + 1, otherwise)?;
                line(text, "}");
            }
        }
    }
    Ok(())
}
