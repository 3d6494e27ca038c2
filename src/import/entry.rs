//! Finds the function to compile, in whichever module it is.

use crate::error::{Error, Result};
use crate::mlir::read::only_block;
use crate::mlir::{Builder, Op};
use crate::session::Session;

const MODULE: &str = "builtin.module";

/// How many functions a message names.
const MAX_NAMED: usize = 12;

/// Leaves the function to compile as the only public one, and its module as the only module.
pub fn select_entry<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let (entry, home) = choose(session.options.entry.as_deref(), module)?;
    only_block(entry)?;
    let b = Builder::before(session.context, entry);
    for function in home.children_named("func.func") {
        function.set_attr("sym_visibility", b.string("private"));
        function.remove_attr("no_inline");
    }
    entry.remove_attr("sym_visibility");

    let modules = module.children_named(MODULE);
    if home != module {
        // No module's symbols reach into another, but their names may clash.
        let is_symbol = |op: &Op| !op.is(MODULE) && op.results().is_empty();
        module.children().into_iter().filter(is_symbol).for_each(Op::erase);
        for op in home.children().into_iter().filter(|op| !op.is(MODULE)) {
            session.weights.borrow_mut().reserve(&op.symbol());
            op.move_before(modules[0]);
        }
    }
    modules.into_iter().for_each(Op::erase);
    Ok(())
}

/// The functions in a module and in those within it, each with its own.
fn functions(module: Op<'_>) -> Vec<(Op<'_>, Op<'_>)> {
    let own = module.children_named("func.func").into_iter().map(|function| (function, module));
    own.chain(module.children_named(MODULE).into_iter().flat_map(functions)).collect()
}

fn choose<'c>(wanted: Option<&str>, module: Op<'c>) -> Result<(Op<'c>, Op<'c>)> {
    let all = functions(module);
    let those = |test: &dyn Fn(Op) -> bool| -> Vec<_> {
        all.iter().copied().filter(|&(function, _)| test(function)).collect()
    };
    let name = wanted.unwrap_or("main");
    let (named, public) = (those(&|each| each.symbol() == name), those(&|each| each.is_public()));
    match (&named[..], &public[..]) {
        ([found], _) => return Ok(*found),
        ([found, ..], _) if found.1 == module => return Ok(*found),
        ([_, (second, _), ..], _) => {
            let message = format!("several modules have an @{name}; give each a file of its own");
            return Err(Error::invalid(message).or_at(second.place()));
        }
        ([], [found]) if wanted.is_none() => return Ok(*found),
        _ => {}
    }
    let names: Vec<_> =
        all.iter().take(MAX_NAMED).map(|(f, _)| format!("@{}", f.symbol())).collect();
    let names = names.join(", ") + if all.len() > MAX_NAMED { "..." } else { "" };
    Err(Error::invalid(match wanted {
        _ if all.is_empty() => "the file holds no function".into(),
        Some(_) => format!("no function is called @{name}; the file has {names}"),
        None => format!("no function is called @main; choose one of {names} with --entry"),
    }))
}
