//! Says which of a program's operations cannot be compiled, and what to do about them.

use std::collections::HashSet;

use tosac_text::before_1_0;
use tosac_text::limits::{MAX_ARGUMENTS, MAX_OPERANDS};

use super::OPERATIONS;

use super::calls::{check_calls, reachable};
use crate::error::{Diagnostic, Error, Place, Result};
use crate::lower;
use crate::mlir::{Attr, Op};
use crate::session::Session;

/// A real model has far fewer kinds of operation.
const MAX_LISTED: usize = 300;

/// Operations from before TOSA 1.0, and what took the place of each.
const REPLACED: [(&str, &str); 7] = [
    ("tosa.div", "tosa.intdiv"),
    ("tosa.fully_connected", "tosa.conv2d"),
    ("tosa.int_div", "tosa.intdiv"),
    ("tosa.reduce_prod", "tosa.reduce_product"),
    ("tosa.reluN", "tosa.clamp"),
    ("tosa.variable.read", "tosa.variable_read"),
    ("tosa.variable.write", "tosa.variable_write"),
];

/// Before the name of a custom operator.
const CUSTOM: &str = "tosa.custom ";

/// The dialects of which some operations compile.
const PARTLY: [&str; 6] = ["affine", "arith", "linalg", "math", "scf", "tensor"];

/// What to do with a program in one of the dialects that exporters stop at.
fn cure(dialect: &str) -> Option<&'static str> {
    Some(match dialect {
        "torch" | "torch_c" => {
            "the program is in torch-mlir's torch dialect; export it with output_type=\"tosa\" or \
             output_type=\"linalg-on-tensors\""
        }
        "tm_tensor" => {
            "torch-mlir writes tm_tensor only for linalg; try output_type=\"tosa\" for this model"
        }
        "stablehlo" | "chlo" | "mhlo" | "vhlo" => {
            "of XLA's dialects tosac takes a program that is all StableHLO, as jax.export or \
             `lower().as_text()` writes it"
        }
        "tfl" => {
            "tosa-converter-for-tflite leaves in the TFLite dialect what it cannot convert; replace \
             those operators in the model"
        }
        "tf" | "tf_executor" => {
            "TensorFlow's operations were left in the program; replace them in the model by ones \
             that the converter lowers to TOSA"
        }
        "onnx" => "the program is in the ONNX dialect; give tosac the .onnx file itself",
        _ => return None,
    })
}

fn dialect(name: &str) -> &str {
    name.split('.').next().unwrap_or(name)
}

fn refusal(name: &str) -> Error {
    Error::unsupported(match REPLACED.iter().find(|(old, _)| *old == name) {
        Some((_, new)) => before_1_0(&format!("'{name}' gave way to '{new}'")),
        None if let Some(own) = name.strip_prefix(CUSTOM) => {
            format!("the operator '{own}' of a 'tosa.custom'")
        }
        None if dialect(name) == "tosa" => match OPERATIONS.find(name.as_bytes()) {
            Some(_) => format!("the TOSA operation '{name}'"),
            None => format!("operation '{name}', which TOSA 1.0 does not have"),
        },
        None if PARTLY.contains(&dialect(name)) => format!("operation '{name}'"),
        None => format!("operation '{name}', which is not part of TOSA"),
    })
}

/// An error at the first use of each of these operations, and then the cures.
pub fn refusals(uses: impl IntoIterator<Item = (String, Option<Place>)>) -> Vec<Error> {
    let (mut seen, mut errors, mut cures) = (HashSet::new(), Vec::new(), Vec::new());
    for (name, place) in uses {
        if seen.insert(name.clone()) && seen.len() <= MAX_LISTED {
            errors.push(refusal(&name).or_at(place));
        }
        cures.extend(cure(dialect(&name)).filter(|cure| !cures.contains(cure)));
    }
    if seen.len() > MAX_LISTED {
        cures.push("more operations than these are unsupported");
    }
    let note = |cure| Error { diagnostics: vec![Diagnostic::note(cure, None)] };
    errors.into_iter().chain(cures.into_iter().map(note)).collect()
}

fn check_widths(function: Op) -> Result<()> {
    let refuse = |op: Op, message: String| Err(Error::over_limit(message).or_at(op.place()));
    if function.blocks().first().is_some_and(|body| body.args().len() > MAX_ARGUMENTS) {
        return refuse(function, format!("a function with more than {MAX_ARGUMENTS} arguments"));
    }
    // A call is inlined, so it may be as wide as its function.
    let is_wide = |op: &Op| op.operands().len() > MAX_OPERANDS && !op.is("func.call");
    match function.descendants().into_iter().find(is_wide) {
        Some(op) => refuse(op, format!("an operation with more than {MAX_OPERANDS} operands")),
        None => Ok(()),
    }
}

/// Lowering reads only the attributes that it knows, so a slip in an optional one would go unseen.
fn unknown_attributes<'c>(ops: impl Iterator<Item = Op<'c>>) -> Vec<Error> {
    let (mut seen, mut errors) = (HashSet::new(), Vec::new());
    for op in ops {
        let Some(operation) = OPERATIONS.find(op.name().as_bytes()) else { continue };
        // The draft of TOSA 1.1 has this one, whose default is what TOSA 1.0 does.
        let is_default = |name: &str| {
            (operation.name, name) == ("tosa.cast", "input_unsigned")
                && op.attr(name).and_then(Attr::flag) == Some(false)
        };
        for name in op.foreign_attrs().iter().filter(|name| !is_default(name)) {
            if let Err(why) = operation.check_attribute(name)
                && seen.len() < MAX_LISTED
                && seen.insert(why.clone())
            {
                errors.push(Error::invalid(why).or_at(op.place()));
            }
        }
    }
    errors
}

/// Refuses operations that cannot be lowered, unknown attributes, and calls that cannot be inlined.
/// Removes what the public functions do not use, which MLIR cannot do around unknown operations.
pub fn check_operations<'c>(_: &Session<'c>, module: Op<'c>) -> Result<()> {
    let functions = reachable(module.children_named("func.func"));
    let unsupported = |op: Op| {
        let name = op.name();
        let is_known = lower::handles(&name)
            || name == "func.call"
            || op.indexing_maps().is_some()
            || lower::is_ours(op)
            || lower::is_marked(op);
        let own = op.attr("operator_name").and_then(Attr::string).filter(|_| op.is("tosa.custom"));
        (!is_known).then(|| (own.map_or(name, |own| format!("{CUSTOM}{own}")), op.place()))
    };
    let mut errors =
        refusals(functions.iter().flat_map(|f| f.descendants()).filter_map(unsupported));
    errors.extend(functions.iter().try_for_each(|&function| check_widths(function)).err());
    errors.extend(check_calls(&functions).err());
    let (variables, inner) =
        (module.children_named("tosa.variable"), functions.iter().flat_map(|f| f.descendants()));
    errors.extend(unknown_attributes(variables.into_iter().chain(inner)));
    Error::all(errors)?;

    let used: HashSet<String> = functions.iter().map(|function| function.symbol()).collect();
    let is_kept = |op: &Op| {
        op.is("tosa.variable")
            || op.is("ml_program.global")
            || (op.is("func.func") && used.contains(&op.symbol()))
    };
    Op::erase_together(module.children().into_iter().filter(|op| !is_kept(op)).collect());
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::import::OPERATIONS;

    use crate::lower;

    /// The dialect's operations that are not TOSA 1.0, or have no meaning of their own.
    const REFUSED: [&str; 2] = ["tosa.apply_scale", "tosa.custom"];

    #[test]
    fn every_tosa_operation_is_lowered_or_refused_on_purpose() {
        let names = OPERATIONS.tosa().map(|operation| operation.name);
        assert_eq!(names.filter(|name| !lower::handles(name)).collect::<Vec<_>>(), REFUSED);
    }

    #[test]
    fn the_manual_has_the_table_of_operations() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operations.md");
        let manual = std::fs::read_to_string(path).unwrap();
        let (introduction, _) = manual.split_once("| operation |").unwrap();
        let mut wanted = format!(
            "{introduction}| operation | operands and attributes | |\n| --- | --- | --- |\n"
        );
        for operation in OPERATIONS.tosa() {
            let attributes = operation.attributes.iter().map(|attribute| attribute.name);
            let arguments: Vec<_> = operation.operands.iter().copied().chain(attributes).collect();
            let (name, arguments) = (operation.name, arguments.join(", "));
            let status = match name {
                "tosa.custom" => "[in the domain `tosac`](programs.md#scan-sort-and-update)",
                _ if lower::handles(name) => "compiled",
                _ => "**refused**",
            };
            wanted += &format!("| `{name}` | {arguments} | {status} |\n");
        }
        if std::env::var_os("TOSAC_WRITE_DOCS").is_some() {
            std::fs::write(path, wanted).unwrap();
        } else {
            assert!(manual == wanted, "run this test with TOSAC_WRITE_DOCS=1 to rewrite {path}");
        }
    }
}
