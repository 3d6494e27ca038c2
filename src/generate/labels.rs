//! The kernel layer: names and comments for those who read a kernel. No code depends on them.

use super::kernel::Kernel;
use crate::graph::index::{Atom, Index, Var};
use crate::graph::scalar::Element;
use crate::mlir::{Op, Ty, Value};

/// What to call an operation's result, a loop's counter or an argument.
pub const NAME: &str = "tosac.name";

/// What to say before an operation.
pub const COMMENT: &str = "tosac.comment";

/// Which operand is the old value, if the result is the next step of a running one.
pub const UPDATES: &str = "tosac.updates";

impl<'c> Kernel<'_, 'c> {
    /// Names an index, if it comes to be computed as it stands. A mere digit of the thread's number
    /// stays unnamed, since it may mean something else elsewhere.
    pub fn name(&mut self, index: &Index, name: &'static str) {
        match (index.as_atom(), index.terms()) {
            _ if !self.machine.is_read => {}
            (Some(Atom::Var(Var::Register(_), _)), _) => self.define(&[(index, name)]),
            (_, [_, _, ..]) => drop(self.names.entry(index.clone()).or_insert(name)),
            _ => {}
        }
    }

    /// Names indices, and computes them here if they come to be needed.
    pub fn define(&mut self, indices: &[(&Index, &'static str)]) {
        for (index, name) in indices {
            if self.machine.is_read && index.as_size().is_none() {
                let value = self.index_of_any_width(index);
                self.name_value(value, name);
            }
        }
    }

    /// In source, an index as one variable with a name, which the indices after it are then written with. Only
    /// its range and its alignment stay known.
    pub fn named(&mut self, index: &Index, name: &'static str) -> Index {
        let is_plain = index.as_size().is_some() || matches!(index.terms(), [(Atom::Var(..), _)]);
        if !self.machine.keeps_loops
            || is_plain
            || !index.is_never_negative()
            || self.is_long(index)
        {
            return index.clone();
        }
        let unit = [16, 8, 4, 2].into_iter().find(|&it| index.is_multiple_of(it)).unwrap_or(1);
        let index = index.quotient(unit);
        self.outside(self.scopes.len(), &[&index], |k| {
            let value = k.index(&index);
            k.name_value(value, name);
            k.register(value, index.bounds().1 + 1) * unit
        })
    }

    /// Both [`Kernel::named`] and [`Kernel::define`], for a workgroup's place.
    pub fn place_named(&mut self, index: &Index, name: &'static str) -> Index {
        let index = self.named(index, name);
        self.define(&[(&index, name)]);
        index
    }

    /// The same values as lanes of one vector, where they came in several, so that one loop covers them.
    pub(super) fn gathered(&mut self, values: Vec<Value<'c>>, element: Element) -> Vec<Value<'c>> {
        let count = values.len() as i64;
        let fits =
            values.len().is_power_of_two() && (4..=self.machine.vector_lanes).contains(&count);
        if !self.machine.is_read || !fits || element == Element::I1 {
            return values;
        }
        let all =
            self.b.op("vector.from_elements").operands(&values).value(Ty::lanes(element, count));
        self.name_value(all, "values");
        (0..count).map(|lane| self.extract(all, &[lane], element)).collect()
    }

    /// A value keeps the first name that it is given.
    pub fn name_value(&mut self, value: Value<'c>, name: &'static str) {
        let owner: Option<Op> = value.defining_op().or_else(|| self.loops.get(&value).copied());
        match owner {
            _ if !self.machine.is_read => {}
            Some(op) if op.attr(NAME).is_none() && !op.is("arith.constant") => {
                op.set_attr(NAME, self.b.string(name))
            }
            Some(_) => {}
            None => drop(self.argument_names.entry(value).or_insert(name)),
        }
    }

    /// Says that `new` takes the place of `old`, one of its operands, as the running value `name`.
    pub fn update(&mut self, old: Value<'c>, new: Value<'c>, name: &'static str) -> Value<'c> {
        if let Some(op) = new.defining_op().filter(|_| self.machine.is_read)
            && let Some(position) = op.operands().iter().position(|&operand| operand == old)
        {
            op.set_attr(UPDATES, self.b.int(Element::I32, position as i64));
            self.name_value(new, name);
        }
        new
    }

    /// Says `text` before the barrier or loop that is built next.
    pub fn comment(&mut self, text: &'static str) {
        self.comment = self.machine.is_read.then_some(text);
    }

    pub(super) fn attach_comment(&mut self, op: Op<'c>) {
        self.comment.take().into_iter().for_each(|text| op.set_attr(COMMENT, self.b.string(text)));
    }
}
