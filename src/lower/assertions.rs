//! `cf.assert`. One about shapes is checked before the call. For any other the program gets a last
//! variable, which keeps the number of the first that fails, and which the host reads after the call.

use std::collections::HashSet;

use super::Lowering;
use crate::error::Result;
use crate::graph::TensorId;
use crate::graph::body::Body;
use crate::graph::index::Index;
use crate::graph::nest::TermId;
use crate::graph::operation::Operation;
use crate::graph::scalar::Element;
use crate::graph::scalar::ScalarOp::{And, EqI, MaxUI, Select, Xor};
use crate::graph::size::Size;
use crate::mlir::{Attr, Op, Value};

#[derive(Default)]
pub struct Assertions<'c> {
    /// The conditions that the device must test. Lowering starts again when it finds more.
    pub conditions: HashSet<Value<'c>>,
    /// The variable's position, if an earlier attempt found a condition.
    pub variable: Option<usize>,
    /// By number, from 1.
    pub messages: Vec<String>,
}

/// An assertion, and the `i1` that is true where it fails.
pub struct Failure<'c> {
    pub assertion: Op<'c>,
    pub fails: TermId,
}

pub fn asserts(op: Op) -> bool {
    op.is("cf.assert") || op.descendants().iter().any(|inner| inner.is("cf.assert"))
}

impl<'c> Lowering<'_, 'c> {
    /// Lowers a `cf.assert` outside scalar code.
    pub(super) fn assertion(&mut self) -> Result<()> {
        let (assertion, test) = (self.op, self.inputs[0]);
        // A call that never gets here may break what is asserted.
        let Some(holds) = self.size(test).filter(|&holds| self.is_always_reached || holds == 1)
        else {
            return self.check(&[], |l, b, at| {
                let holds = l.load(b, test, at);
                Ok(vec![Failure { assertion, fails: b.apply_number(Xor, holds, 1) }])
            });
        };
        let message = assertion.get("msg", Attr::string)?;
        let is_equality =
            |op: &Op| op.is("arith.cmpi") && op.attr("predicate").and_then(Attr::int) == Some(0);
        let sides = assertion.operand(0).defining_op().filter(is_equality).and_then(|test| {
            let side = |side: usize| self.size(self.reader.id(test.operand(side)).ok()?);
            side(0).zip(side(1))
        });
        match sides {
            Some((a, b)) => self.same(a, b, &message).map(drop),
            None => self.demand(holds - 1, &message),
        }
    }

    /// Tests the current operation's assertions at every point of these loops.
    pub(super) fn check(
        &mut self,
        extents: &[Size],
        failures: impl FnOnce(&Self, &mut Body, &[Index]) -> Result<Vec<Failure<'c>>>,
    ) -> Result<()> {
        if !asserts(self.op) || extents.contains(&0.into()) {
            return Ok(());
        }
        let mut b = Body::default();
        let failures = failures(self, &mut b, &Index::loops(extents))?;
        let none = b.number(Element::I32, 0);
        let mut first = none;
        for Failure { assertion, fails } in failures.into_iter().rev() {
            if b.as_constant(fails).is_some_and(|fails| fails.as_int() == 0) {
                continue;
            }
            self.assertions.conditions.insert(assertion.operand(0));
            self.assertions.messages.push(message(assertion)?);
            let number = b.number(Element::I32, self.assertions.messages.len() as i64);
            first = b.apply(Select, &[fails, number, first]);
        }
        let Some(variable) = self.assertions.variable.filter(|_| first != none) else {
            return Ok(());
        };

        // An embedding tests each index once, not once for each element of its row.
        let everywhere = b.finish(first, extents.to_vec(), Operation::Map);
        let mut axes: Vec<usize> = (0..extents.len()).collect();
        axes.retain(|&axis| everywhere.depends_on(everywhere.root(), axis));
        let tested: Vec<_> = axes.iter().map(|&axis| extents[axis]).collect();
        let operation =
            if axes.is_empty() { Operation::Map } else { Operation::reduce(&tested, MaxUI) };
        let found = self.try_nest(&[], operation, |_, b, loops| {
            let mut point = vec![Index::from(0); extents.len()];
            axes.iter().zip(loops).for_each(|(&axis, index)| point[axis] = index.clone());
            let others = (0..extents.len()).filter(|axis| !axes.contains(axis));
            let runs = others.map(|axis| (extents[axis].length() - 1).into()).collect();
            let sides =
                [b.copy_term(&everywhere, everywhere.root(), &point), b.number(Element::I32, 0)];
            Ok(b.choose(runs, sides[0], sides[1]))
        })?;
        let earlier = self.variables[variable].current;
        self.variables[variable].current = self.map(&[], |l, b, at| {
            let [earlier, found] = [earlier, found].map(|id| l.load(b, id, at));
            let is_first = b.apply_number(EqI, earlier, 0);
            let first = b.apply(Select, &[is_first, found, earlier]);
            // This is `earlier` for all to see, if folding finds that nothing fails.
            let holds = b.apply_number(EqI, found, 0);
            b.apply(Select, &[holds, earlier, first])
        })?;
        Ok(())
    }

    /// Whether `op` is an assertion that writes the variable.
    pub(super) fn is_checked_on_device(&self, op: Op<'c>) -> bool {
        op.is("cf.assert") && self.assertions.conditions.contains(&op.operand(0))
    }

    /// The variable's value here, if an assertion may have failed by now.
    fn failure(&self) -> Option<TensorId> {
        let variable = &self.variables[self.assertions.variable?];
        (variable.current != variable.argument).then_some(variable.current)
    }

    /// A loop's condition, made false after a failure: the assertion may be all that ends the loop.
    pub(super) fn while_none_failed(&mut self, test: TensorId) -> Result<TensorId> {
        let Some(failure) = self.failure() else { return Ok(test) };
        self.map(&self.shape(test), |l, b, at| {
            let failure = l.load(b, failure, &[]);
            let tests = [l.load(b, test, at), b.apply_number(EqI, failure, 0)];
            b.apply(And, &tests)
        })
    }

    /// A counted loop's `end`, or after a failure its `start`.
    pub(super) fn end_unless_failed(&mut self, start: TensorId, end: TensorId) -> Result<TensorId> {
        let Some(failure) = self.failure() else { return Ok(end) };
        self.map(&[], |l, b, at| {
            let [failure, end, start] = [failure, end, start].map(|id| l.load(b, id, at));
            let goes_on = b.apply_number(EqI, failure, 0);
            b.apply(Select, &[goes_on, end, start])
        })
    }
}

fn message(assertion: Op) -> Result<String> {
    let origin = assertion.origin().operation;
    if *origin != assertion.name() {
        return Ok(format!("{origin}: {}", assertion.get("msg", Attr::string)?));
    }
    let place = assertion
        .place()
        .map_or(String::new(), |place| format!(" on line {}, column {}", place.line, place.column));
    Ok(format!("the assertion{place} failed: {}", assertion.get("msg", Attr::string)?))
}
