//! The text that `tosac opt` prints, from which no weight is missing.
//!
//! A global has no value in the IR. Its bytes follow the module, as a resource of the same name.

use std::collections::BTreeMap;

use faster_hex::hex_string;
use melior::ir::{AttributeLike, Module};
use tosac_text::unescape;

use crate::error::{Error, Result};
use crate::graph::scalar::Element;
use crate::mlir::write::STATE;
use crate::mlir::{Attr, Op, describe_tensor};
use crate::session::Session;

const RESOURCE: &str = "dense_resource<";

pub fn print_with_weights<'c>(session: &Session<'c>, module: &Module<'c>) -> String {
    let mut text = with_literals(session, &module.as_operation().to_string());
    let names = Op::of(module).children().into_iter().flat_map(|op| {
        let variables = op.attr(STATE).and_then(Attr::list).unwrap_or_default();
        let is_global = op.is("ml_program.global") || op.is("memref.global");
        variables.into_iter().filter_map(Attr::string).chain(is_global.then(|| op.symbol()))
    });
    let given = |name: &str| Some(session.lifted.blobs.get(name)?.data.clone());
    let values = |name: &str| session.weights.borrow().get(name).or_else(|| given(name));
    let weights: BTreeMap<_, _> =
        names.filter_map(|name| values(&name).map(|data| (name, data))).collect();
    let mut before = "\n{-#\n  dialect_resources: {\n    builtin: {";
    for (name, data) in &weights {
        // A resource starts with its alignment.
        let name = tosac_text::quote(name.as_bytes());
        text.extend([before, "\n      ", &name, ": \"0x08000000", &hex_string(data), "\""]);
        before = ",";
    }
    if !weights.is_empty() {
        text += "\n    }\n  }\n#-}\n";
    }
    text
}

/// Writes out what the scan lifted and no pass took, such as a variable's initial value.
fn with_literals(session: &Session, printed: &str) -> String {
    let mut parts = printed.split(RESOURCE);
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let lifted = part.split_once("> : ").and_then(|(name, rest)| {
            Some((session.lifted.blobs.get(&unescape(name.trim_matches('"').as_bytes()))?, rest))
        });
        match lifted {
            Some((blob, rest)) => {
                text.extend(["dense<\"0x", &hex_string(&blob.data), "\"> : ", rest])
            }
            None => text.extend([RESOURCE, part]),
        }
    }
    text
}

/// Reads back the values of the globals in such a text.
pub fn adopt_weights<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    for global in module.children_named("ml_program.global") {
        let name = global.symbol();
        // One with a value of its own may share its name with any resource.
        let is_extern = global.attr("value").is_some_and(|value| !value.0.is_elements());
        let Some(blob) = session.lifted.blobs.get(&name).filter(|_| is_extern) else { continue };
        let ty = describe_tensor(global.get("type", Attr::as_type)?);
        let ty = ty.map_err(|error| error.or_at(global.place()))?;
        let are_booleans = || blob.data.iter().all(|&byte| byte <= 1);
        if ty.bytes() != blob.data.len() as i64 || (ty.element == Element::I1 && !are_booleans()) {
            let message = format!("the resource '{name}' does not hold a {ty}");
            return Err(Error::invalid(message).or_at(global.place()));
        }
        session.weights.borrow_mut().adopt(&name, blob.data.clone());
    }
    Ok(())
}
