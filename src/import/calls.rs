//! Measures functions as they will be once their calls are inlined, before that is tried.

use std::collections::HashMap;

use tosac_text::limits::{MAX_CALL_DEPTH, MAX_CONTROL_FLOW, MAX_OPERATIONS};

use crate::error::{Error, Result};
use crate::lower;
use crate::mlir::{Attr, Op};

/// The lengths of a chain of calls, and of a nest of loops and branches.
#[derive(Clone, Copy, Default)]
struct Depth {
    calls: usize,
    regions: usize,
}

impl Depth {
    fn max(self, other: Depth) -> Depth {
        Depth { calls: self.calls.max(other.calls), regions: self.regions.max(other.regions) }
    }

    fn checked(self) -> Result<Depth> {
        let (what, limit) = match () {
            () if self.calls > MAX_CALL_DEPTH => ("calls", MAX_CALL_DEPTH),
            () if self.regions > MAX_CONTROL_FLOW => ("loops and branches", MAX_CONTROL_FLOW),
            () => return Ok(self),
        };
        Err(Error::over_limit(format!("{what} are nested more than {limit} deep")))
    }
}

#[derive(Clone, Copy, Default)]
struct Measure {
    operations: usize,
    /// The greatest within.
    depth: Depth,
}

struct Functions<'c> {
    by_name: HashMap<String, Op<'c>>,
    /// `None` while it is being measured.
    measures: HashMap<String, Option<Measure>>,
}

/// The public functions and all that they call, in their order.
pub fn reachable<'c>(mut functions: Vec<Op<'c>>) -> Vec<Op<'c>> {
    let mut unseen: HashMap<_, _> = functions.iter().map(|&each| (each.symbol(), each)).collect();
    let public = functions.iter().filter(|function| function.is_public());
    let mut pending: Vec<String> = public.map(|function| function.symbol()).collect();
    while let Some(name) = pending.pop() {
        let inside = unseen.remove(&name).into_iter().flat_map(Op::descendants);
        let named =
            |op: Op| op.attr(if op.is("func.call") { "callee" } else { lower::COMBINER })?.string();
        pending.extend(inside.filter_map(named));
    }
    functions.retain(|function| !unseen.contains_key(&function.symbol()));
    functions
}

pub fn check_calls(functions: &[Op]) -> Result<()> {
    let by_name = functions.iter().map(|&function| (function.symbol(), function)).collect();
    let mut all = Functions { by_name, measures: HashMap::new() };
    let mut defined = functions.iter().filter(|function| !function.blocks().is_empty());
    defined.try_for_each(|function| all.function(&function.symbol(), Depth::default()).map(drop))
}

impl<'c> Functions<'c> {
    fn function(&mut self, name: &str, depth: Depth) -> Result<Measure> {
        let refuse = |why| Err(Error::unsupported(format!("a call of @{name}, which {why}")));
        let defined = self.by_name.get(name).filter(|function| !function.blocks().is_empty());
        let function = match (self.measures.get(name), defined) {
            (Some(&Some(measure)), _) => return Ok(measure),
            (Some(None), _) => return refuse("is recursive; write a loop instead"),
            (None, None) => return refuse("has no body"),
            (None, Some(&function)) => function,
        };
        self.measures.insert(name.into(), None);
        let measure = self.sequence(function.children(), depth)?;
        self.measures.insert(name.into(), Some(measure));
        Ok(measure)
    }

    fn sequence(&mut self, ops: Vec<Op<'c>>, depth: Depth) -> Result<Measure> {
        ops.into_iter().try_fold(Measure::default(), |sum, op| {
            self.add(sum, op, depth).map_err(|error| error.or_at(op.place()))
        })
    }

    fn add(&mut self, sum: Measure, op: Op<'c>, depth: Depth) -> Result<Measure> {
        let mut own = Measure::default();
        if op.is("func.call") {
            let inside = Depth { calls: depth.calls + 1, ..depth }.checked()?;
            own = self.function(&op.get("callee", Attr::string)?, inside)?;
            own.depth.calls += 1;
        } else if !op.is("func.return") {
            own.operations = 1;
        }
        for (position, block) in op.blocks().into_iter().enumerate() {
            let level = usize::from(lower::CONTROL_FLOW.iter().any(|name| op.is(name)));
            let inside = Depth { regions: depth.regions + level, ..depth }.checked()?;
            let mut inner = self.sequence(block.ops(), inside)?;
            inner.depth.regions += level;
            // Such a loop's test may be lowered twice.
            let copies = if position == 0 && op.is("scf.while") { 2 } else { 1 };
            own.operations += copies * inner.operations;
            own.depth = own.depth.max(inner.depth);
        }
        let operations = sum.operations + own.operations;
        if operations > MAX_OPERATIONS {
            let message = format!("more than {MAX_OPERATIONS} operations, with calls inlined");
            return Err(Error::over_limit(message));
        }
        // A callee that was measured before has not been seen at this depth.
        Ok(Measure { operations, depth: sum.depth.max(own.depth.checked()?) })
    }
}
