//! Reads the table of operations from MLIR's TableGen files, so that it is never typed by hand.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use tblgen::{Record, TableGenParser};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The dialects that a program may use. Their records' names clash, so each is read alone.
const DEFINITIONS: [&str; 12] = [
    "IR/BuiltinOps",
    "Dialect/Affine/IR/AffineOps",
    "Dialect/Arith/IR/ArithOps",
    "Dialect/ControlFlow/IR/ControlFlowOps",
    "Dialect/Func/IR/FuncOps",
    "Dialect/Linalg/IR/LinalgOps",
    "Dialect/Linalg/IR/LinalgStructuredOps",
    "Dialect/MLProgram/IR/MLProgramOps",
    "Dialect/Math/IR/MathOps",
    "Dialect/SCF/IR/SCFOps",
    "Dialect/Tensor/IR/TensorOps",
    "Dialect/Tosa/IR/TosaOps",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=MLIR_SYS_220_PREFIX");
    let prefix = env::var("MLIR_SYS_220_PREFIX")
        .map_err(|_| "set MLIR_SYS_220_PREFIX to where LLVM 22 is, or run scripts/setup")?;
    let mut rows = BTreeMap::new();
    for file in DEFINITIONS {
        let records = TableGenParser::new()
            .add_include_directory(&format!("{prefix}/include"))
            .add_source(&format!(r#"include "mlir/{file}.td""#))?
            .parse()?;
        for operation in records.all_derived_definitions("Op") {
            let dialect = operation.def_value("opDialect")?.str_value("name")?;
            let name = format!("{dialect}.{}", operation.str_value("opName")?);
            rows.extend(row(&name, operation)?.map(|row| (name, row)));
        }
    }
    let rows = rows.into_values().collect::<Vec<_>>().join(",\n");
    let table = format!("{{ use tosac_text::operations::*; Operations(&[{rows}]) }}");
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("operations.rs"), table)?)
}

/// An `Operation` in Rust, unless it has an argument that is neither an operand nor an attribute.
fn row(name: &str, operation: Record) -> Result<Option<String>> {
    let (mut operands, mut attributes) = (Vec::new(), Vec::new());
    for (key, argument) in operation.dag_value("arguments")?.args() {
        let (key, mut argument) = (key.unwrap_or_default(), Record::from(argument.as_def()?));
        if argument.subclass_of("OpVariable") {
            argument = argument.def_value("constraint")?;
        }
        if argument.subclass_of("TypeConstraint") {
            operands.push(key);
        } else if argument.subclass_of("Attr") {
            let has_default = argument.optional_str_value("defaultValue")?;
            let is_optional = argument.bit_value("isOptional")?
                || has_default.is_some_and(|value| !value.is_empty());
            let form = form(argument)?;
            attributes.push(format!(
                "Attribute {{ name: {key:?}, form: Form::{form}, is_optional: {is_optional} }}"
            ));
        } else {
            return Ok(None);
        }
    }
    let has_segments = (operation.list_of_defs_value("traits")?.iter())
        .any(|each| each.name().is_ok_and(|name| name == "AttrSizedOperandSegments"));
    let has_custom_form = operation.bit_value("hasCustomAssemblyFormat")?
        || operation.optional_str_value("assemblyFormat")?.is_some();
    Ok(Some(format!(
        "Operation {{ name: {name:?}, operands: &{operands:?}, attributes: &[{}], \
         has_segments: {has_segments}, has_custom_form: {has_custom_form} }}",
        attributes.join(", ")
    )))
}

fn form(mut attribute: Record) -> Result<String> {
    // Defaults and constraints wrap the attribute itself.
    while let Some(base) = attribute.optional_def_value("baseAttr") {
        attribute = base;
    }
    Ok(match attribute.name()? {
        "I32Attr" => "I32".into(),
        "DenseI32ArrayAttr" => r#"Array("i32")"#.into(),
        "DenseI64ArrayAttr" => r#"Array("i64")"#.into(),
        _ if attribute.subclass_of("EnumAttr") => {
            format!("Enum({:?})", attribute.str_value("mnemonic")?)
        }
        _ => "Other".into(),
    })
}
