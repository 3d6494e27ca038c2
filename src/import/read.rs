//! From a source to a parsed module.

use melior::Context;
use melior::ir::Module;

use super::scan::{Lifted, scan};
use crate::error::{ErrorKind, Result};
use crate::mlir::collect_errors;
use crate::session::Clock;
use crate::source::Source;

/// Parses the source. Even if that fails, `lifted` then leads from its places to the user's file.
pub fn read<'c>(
    context: &'c Context,
    source: &Source,
    lifted: &mut Lifted,
    clock: &Clock,
) -> Result<Module<'c>> {
    clock.begin("read weights");
    let text;
    (text, *lifted) = scan(source)?;
    clock.begin("parse");
    // Exporters leave attributes and operations of their own dialects; we refuse the latter by name.
    context.set_allow_unregistered_dialects(true);
    collect_errors(context, ErrorKind::Invalid, || Module::parse(context, &text))
}
