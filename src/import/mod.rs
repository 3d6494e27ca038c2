//! The import stage: from text to one checked TOSA function whose weights are out of the IR.

mod read;
pub mod scan;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::graph::TensorType;
use crate::graph::scalar::{Element, ElementExt, Scalar};
use crate::graph::write::{declare_weight, load_weight};
use crate::lower;
use crate::mlir::{Attr, Builder, Dense, Op, Ty, describe_tensor, packed_length, unpack};
use crate::session::Session;
use crate::weights::{Bytes, LITERAL_LIMIT};

pub use read::read;

/// Every operation of the TOSA dialect with its operands and attributes, from MLIR's TableGen files.
const TOSA_OPERATIONS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/tosa_operations.rs"));

/// Leaves the function to compile as the only public one.
pub fn select_entry<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let functions = module.children_named("func.func");
    let named = |name: &str| functions.iter().copied().find(|function| function.symbol() == name);
    let public: Vec<Op> =
        functions.iter().copied().filter(|function| function.is_public()).collect();
    let entry = match &session.options.entry {
        Some(name) => named(name),
        None => named("main").or((public.len() == 1).then(|| public[0])),
    };
    let Some(entry) = entry else {
        let names: Vec<String> = functions.iter().map(|f| format!("@{}", f.symbol())).collect();
        let names = names.join(", ");
        return Err(Error::invalid(match &session.options.entry {
            _ if functions.is_empty() => "the file holds no function".into(),
            Some(name) => format!("no function is called @{name}; the file has {names}"),
            None => format!("no function is called @main; choose one of {names} with --entry"),
        }));
    };
    crate::graph::read::only_block(entry)?;
    let b = Builder::before(session.context, entry);
    for function in functions {
        function.set_attr("sym_visibility", b.string("private"));
    }
    entry.remove_attr("sym_visibility");
    Ok(())
}

/// Refuses each kind of operation that cannot be lowered, at its first use.
pub fn check_operations<'c>(_: &Session<'c>, module: Op<'c>) -> Result<()> {
    let mut reported = HashSet::new();
    let mut errors = Vec::new();
    for op in module.children_named("func.func").into_iter().flat_map(Op::descendants) {
        let name = op.name();
        if lower::handles(&name) || op.indexing_maps().is_some() || !reported.insert(name.clone()) {
            continue;
        }
        let error = if name == "func.call" {
            Error::unsupported("a call that cannot be inlined: it is recursive, or has no body")
        } else if TOSA_OPERATIONS.iter().any(|(known, _)| *known == name) {
            Error::unsupported(format!("the TOSA operation '{name}'"))
        } else if ["affine.", "arith.", "math.", "linalg.", "tensor.", "scf."]
            .iter()
            .any(|dialect| name.starts_with(dialect))
        {
            Error::unsupported(format!("operation '{name}'"))
        } else {
            Error::unsupported(format!("operation '{name}', which is not part of TOSA"))
        };
        errors.push(error.or_at(op.place()));
    }
    Error::all(errors)
}

/// Replaces resources and large literals by handles. Small constants stay, or move, inline.
pub fn lift_weights<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let mut weights = session.weights.borrow_mut();
    let mut declared = BTreeSet::new();
    for op in module.descendants() {
        let key = match op.name().as_str() {
            "tosa.const" => "values",
            "arith.constant" => "value",
            _ => continue,
        };
        // Lowering refuses what is skipped here, with the better message.
        let Ok(ty) = describe_tensor(op.result().ty()) else { continue };
        if !ty.count().is_fixed() {
            continue;
        }
        let data = match op.attr(key).and_then(Attr::dense) {
            Some(Dense::Bytes(data)) => Arc::new(data),
            Some(Dense::Resource(name)) => {
                resource(session, &name, &ty).map_err(|error| error.or_at(op.place()))?
            }
            _ => continue,
        };
        let (b, size) = (Builder::before(session.context, op), ty.element.bytes());
        if data[size..] == data[..data.len() - size] {
            op.set_attr(key, b.splat(Ty::from(&ty), Scalar::read(ty.element, &data, 0)));
        } else if ty.count().fixed() <= LITERAL_LIMIT {
            op.set_attr(key, b.dense(&ty, &data));
        } else {
            let name = weights.intern(&ty, data);
            if declared.insert(name.clone()) {
                declare_weight(Builder::at_end(session.context, module.blocks()[0]), &name, &ty);
            }
            op.result().replace_with(load_weight(b, &name, &ty));
            op.erase();
        }
    }
    Ok(())
}

/// The values that the scan lifted under `name`.
pub fn resource(session: &Session, name: &str, ty: &TensorType) -> Result<Bytes> {
    let Some(blob) = session.lifted.blobs.get(name) else {
        return Err(Error::invalid(format!(
            "the file has no data for the resource '{name}'; were its weights elided?"
        )));
    };
    let (data, count) = (&blob.data, ty.count().fixed() as usize);
    let packed = ty.element == Element::I48 || (blob.is_literal && ty.element == Element::I1);
    let wanted =
        if packed { packed_length(ty.element, count) } else { ty.bytes().fixed() as usize };
    if data.len() != wanted {
        let given = data.len();
        return Err(Error::invalid(format!(
            "the constant has {given} bytes, but its type needs {wanted}"
        )));
    }
    Ok(match ty.element.bits() {
        _ if packed => Arc::new(unpack(ty.element, data, count)),
        1 => Arc::new(data.iter().map(|&byte| u8::from(byte != 0)).collect()),
        _ => data.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The dialect's operations that are not TOSA 1.0, or have no meaning of their own.
    const REFUSED: [&str; 5] = [
        "tosa.apply_scale",
        "tosa.cast_from_block_scaled",
        "tosa.cast_to_block_scaled",
        "tosa.custom",
        "tosa.matmul_t_block_scaled",
    ];

    #[test]
    fn every_tosa_operation_is_lowered_or_refused_on_purpose() {
        let names = TOSA_OPERATIONS.iter().map(|(name, _)| *name);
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
        for (name, arguments) in TOSA_OPERATIONS {
            let status = if lower::handles(name) { "compiled" } else { "**refused**" };
            wanted += &format!("| `{name}` | {arguments} | {status} |\n");
        }
        if std::env::var_os("TOSAC_WRITE_DOCS").is_some() {
            std::fs::write(path, wanted).unwrap();
        } else {
            assert!(manual == wanted, "run this test with TOSAC_WRITE_DOCS=1 to rewrite {path}");
        }
    }
}
