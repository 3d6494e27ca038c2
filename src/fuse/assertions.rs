//! Drops the variable that keeps a failed assertion, once folding has shown that none can fail. That
//! is so for torch-mlir's assertions about weights.

use super::simplify::simplify_block;
use crate::error::Result;
use crate::graph::operation::Operation;
use crate::graph::scalar::Element;
use crate::graph::{Graph, Step, build};
use crate::mlir::read::entry;
use crate::mlir::write::STATE;
use crate::mlir::{Attr, Builder, Op};
use crate::session::Session;

pub fn drop_assertions<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let function = entry(module)?;
    let mut state = function.attr(STATE).and_then(Attr::list).unwrap_or_default();
    if state.pop().and_then(Attr::list).is_none() {
        return Ok(());
    }
    session.rewrite_if(module, |Graph { tensors, body }| {
        let Some((&before, &after)) = body.args.last().zip(body.results.last()) else {
            return false;
        };
        let copied = tensors.try_nest(after).and_then(|nest| Some(nest.as_view()?.0));
        if copied.unwrap_or(after) != before {
            return false;
        }
        body.args.pop();
        body.results.pop();
        // A loop's condition may still ask.
        tensors
            .set_nest(before, build(&[], Operation::Map, |body, _| body.number(Element::I32, 0)));
        body.steps.insert(0, Step::nest(before));
        simplify_block(tensors, body);
        let others: Vec<_> = state.iter().map(|initial| initial.0).collect();
        function.set_attr(STATE, Builder::before(session.context, function).list(&others));
        true
    })
}
