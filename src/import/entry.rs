//! Finds the functions to compile, in whichever module they are.

use itertools::Itertools;

use crate::error::{Diagnostic, Error, ErrorKind, Result};
use crate::mlir::read::only_block;
use crate::mlir::{Builder, Op};
use crate::options::Options;
use crate::session::Session;

/// Marks the functions that are compiled if none is asked for.
pub const ENTRY: &str = "tosac.entry";

const MODULE: &str = "builtin.module";

/// How many functions a message names.
const MAX_NAMED: usize = 12;

/// Each is compiled from a copy of the whole module.
const MAX_ENTRIES: usize = 256;

/// A function, and the module that it is in.
type Found<'c> = (Op<'c>, Op<'c>);

/// How many entry functions there are to compile.
pub fn count_entries(options: &Options, module: Op) -> Result<usize> {
    choose(options, module).map(|entries| entries.len())
}

/// Leaves the entry whose turn it is as the only public function, and its module as the only module.
pub fn select_entry<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let (entries, turn) = (choose(session.options, module)?, session.entry.get());
    let (entry, home) = entries[turn.unwrap_or(0)];
    if entries.len() > 1 {
        session.weights.borrow_mut().are_shared = true;
        let (name, all) = (entry.symbol(), listed(&entries));
        let message = format!("this is for @{name}; --entry chooses the first among {all}");
        session.notes.borrow_mut().extend(turn.is_none().then(|| Diagnostic::note(message, None)));
    }
    only_block(entry)?;
    let b = Builder::before(session.context, entry);
    for function in home.children_named("func.func") {
        function.set_attr("sym_visibility", b.string("private"));
        function.remove_attr("no_inline");
        function.remove_attr(ENTRY);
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
fn functions(module: Op<'_>) -> Vec<Found<'_>> {
    let own = module.children_named("func.func").into_iter().map(|function| (function, module));
    own.chain(module.children_named(MODULE).into_iter().flat_map(functions)).collect()
}

/// There is at least one.
fn choose<'c>(options: &Options, module: Op<'c>) -> Result<Vec<Found<'c>>> {
    let all = functions(module);
    if all.is_empty() {
        return Err(Error::invalid("the file holds no function"));
    }
    let those = |test: &dyn Fn(Op) -> bool| -> Vec<_> {
        all.iter().copied().filter(|&(function, _)| test(function)).collect()
    };
    let named = |name: &str| match those(&|each| each.symbol() == name)[..] {
        [] => Ok(None),
        [(_, home), (second, _), ..] if home != module => {
            let message = format!("several modules have an @{name}; give each a file of its own");
            Err(Error::invalid(message).or_at(second.place()))
        }
        [found, ..] => Ok(Some(found)),
    };
    let needed = |name: &str| {
        let missing = || format!("no function is called @{name}; the file has {}", listed(&all));
        named(name)?.ok_or_else(|| Error::invalid(missing()))
    };
    let marked = those(&|each| each.attr(ENTRY).is_some());
    let entries = match options.entry.as_deref() {
        // A name may have a comma of its own.
        Some(name) if let Some(found) = named(name)? => vec![found],
        Some(names) => names.split(',').unique().map(needed).collect::<Result<_>>()?,
        None if !marked.is_empty() => marked,
        None if let Some(main) = named("main")? => vec![main],
        None => those(&|each| each.is_public() && !each.blocks().is_empty()),
    };
    if entries.is_empty() {
        let all = listed(&all);
        let message = format!("no function is called @main; choose one of {all} with --entry");
        return Err(Error::invalid(message));
    }
    check_together(options, &entries).map(|()| entries)
}

fn check_together(options: &Options, entries: &[Found]) -> Result<()> {
    let cure = format!("choose among {} with --entry", listed(entries));
    if let Some((apart, _)) = entries.iter().find(|(_, home)| *home != entries[0].1) {
        let message = format!("the entries of one bundle must be in one module; {cure}");
        return Err(Error::invalid(message).or_at(apart.place()));
    }
    if let Some((extra, _)) = entries.get(MAX_ENTRIES) {
        let message = format!("more than {MAX_ENTRIES} entry functions; {cure}");
        return Err(Error::over_limit(message).or_at(extra.place()));
    }
    let names_arguments =
        !options.fixed_dimensions.is_empty() || !options.specialized_dimensions.is_empty();
    if entries.len() > 1 && names_arguments {
        let message = format!("--dim and --specialize are for a single entry; {cure}");
        return Err(Error::new(ErrorKind::Usage, message));
    }
    Ok(())
}

fn listed(functions: &[Found]) -> String {
    let names = functions.iter().take(MAX_NAMED).map(|(it, _)| format!("@{}", it.symbol()));
    names.format(", ").to_string() + if functions.len() > MAX_NAMED { "..." } else { "" }
}
