//! The host program as text.

use tosac::runtime::Manifest;
use tosac::runtime::manifest::{Buffer, Condition, Kernel, LoopKind, Operand, Size, Step};

use super::text::join;

pub fn list_steps(text: &mut String, manifest: &Manifest, steps: &[Step], depth: usize) {
    let indent = "  ".repeat(depth);
    for step in steps {
        match step {
            Step::Launch { kernel, grid: [x, y, z], operands } => {
                let Kernel { name, parameters, .. } = &manifest.kernels[*kernel];
                let more = (!parameters.is_empty()).then(|| format!("{} sizes", parameters.len()));
                let operands = join(operands.iter().map(place).chain(more));
                *text += &format!(
                    "{indent}{name}({operands}) on {}x{}x{}\n",
                    apart(x),
                    apart(y),
                    apart(z)
                );
            }
            Step::Copy { from, to, bytes } => {
                *text +=
                    &format!("{indent}copy {bytes} bytes from {} to {}\n", place(from), place(to));
            }
            Step::Read { from, element, register } => {
                *text +=
                    &format!("{indent}read r{register} from the {element} at {}\n", place(from));
            }
            Step::While { counter, before, condition, body, kind } => {
                let counted = counter.map(|register| format!(", counting rounds in r{register}"));
                let ahead = if *kind == LoopKind::RunsAhead { ", may run ahead" } else { "" };
                *text += &format!("{indent}loop{}{ahead}\n", counted.unwrap_or_default());
                list_steps(text, manifest, before, depth + 1);
                *text += &format!("{indent}  leave unless {}\n", test(condition));
                list_steps(text, manifest, body, depth + 1);
            }
            Step::If { condition, then, otherwise } => {
                *text += &format!("{indent}if {}\n", test(condition));
                list_steps(text, manifest, then, depth + 1);
                *text += &format!("{indent}else\n");
                list_steps(text, manifest, otherwise, depth + 1);
            }
        }
    }
}

/// A size that can stand among other text.
fn apart(size: &Size) -> String {
    if size.as_fixed().is_some() { size.to_string() } else { format!("({size})") }
}

fn test(condition: &Condition) -> String {
    match condition {
        Condition::Flag(flag) => place(flag),
        Condition::NotNegative(size) => format!("{size} >= 0"),
    }
}

fn place(operand: &Operand) -> String {
    let buffer = match operand.buffer {
        Buffer::Input(index) => format!("input{index}"),
        Buffer::Output(index) => format!("output{index}"),
        Buffer::Weight(index) => format!("weight{index}"),
        Buffer::State(index) => format!("state{index}"),
        Buffer::Workspace => "workspace".into(),
    };
    if operand.offset == Size::Fixed(0) {
        buffer
    } else {
        format!("{buffer}+{}", apart(&operand.offset))
    }
}
