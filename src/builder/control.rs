//! Loops and branches.

use super::graph::{Kind, Region};
use super::types::{BOOLEAN, Shaped, WIDE_INTEGERS, listed};
use super::{Builder, Value};
use crate::Error;

/// The values that pass into or out of a region: a `[Value; N]` or a `Vec<Value>`.
///
/// Only tosac implements it.
pub trait Values: sealed::List {}

mod sealed {
    use super::Value;

    pub trait List {
        fn list(&self) -> Vec<Value>;
        /// There are as many values as `Self` holds.
        fn from_list(values: Vec<Value>) -> Self;
    }
}

impl<const N: usize> Values for [Value; N] {}
impl<const N: usize> sealed::List for [Value; N] {
    fn list(&self) -> Vec<Value> {
        self.to_vec()
    }

    fn from_list(values: Vec<Value>) -> Self {
        std::array::from_fn(|i| values[i])
    }
}

impl Values for Vec<Value> {}
impl sealed::List for Vec<Value> {
    fn list(&self) -> Vec<Value> {
        self.clone()
    }

    fn from_list(values: Vec<Value>) -> Self {
        values
    }
}

/// # Control flow
///
/// Each closure is called once, to build its region. It may use outer values, and what it makes
/// cannot be used once it returns. A condition is a single `i1`, of any rank.
impl Builder {
    /// `tosa.while_loop`: replaces the carried values by `body`'s results for as long as
    /// `condition` holds, starting from `initial`, and gives their last state.
    #[track_caller]
    pub fn while_loop<V: Values>(
        &self,
        initial: V,
        condition: impl FnOnce(&Self, V) -> Result<Value, Error>,
        body: impl FnOnce(&Self, V) -> Result<V, Error>,
    ) -> Result<V, Error> {
        let initial = initial.list();
        ensure!(!initial.is_empty(), "while_loop needs at least one carried value");
        let carried = self.types_of(&initial)?;
        let tested = condition(self, V::from_list(self.open(&carried)));
        let (condition, _) = self.close(self.with_condition(tested.map(|test| (test, []))))?;
        let next = body(self, V::from_list(self.open(&carried)));
        let body = self.close_round("while_loop", next, &carried)?;
        Ok(V::from_list(self.record(Kind::WhileLoop([condition, body]), &initial, carried)))
    }

    /// `tosa.cond_if`: the results of `then` or of `otherwise`, which both receive `inputs` and
    /// give the same types.
    #[track_caller]
    pub fn cond_if<V: Values, R: Values>(
        &self,
        condition: Value,
        inputs: V,
        then: impl FnOnce(&Self, V) -> Result<R, Error>,
        otherwise: impl FnOnce(&Self, V) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let types = self.types_of(&inputs.list())?;
        let operands = self.with_condition(Ok((condition, inputs)))?;
        let then = self.close(then(self, V::from_list(self.open(&types))).map(|x| x.list()))?;
        let otherwise = otherwise(self, V::from_list(self.open(&types)));
        let (regions, results) = self.close_branches("cond_if", then, otherwise)?;
        Ok(R::from_list(self.record(Kind::CondIf(regions), &operands, results)))
    }

    /// `scf.if`: the results of `then` or of `otherwise`, which give the same types.
    #[track_caller]
    pub fn scf_if<R: Values>(
        &self,
        condition: Value,
        then: impl FnOnce(&Self) -> Result<R, Error>,
        otherwise: impl FnOnce(&Self) -> Result<R, Error>,
    ) -> Result<R, Error> {
        let operands = self.with_condition(Ok((condition, [])))?;
        self.open(&[]);
        let then = self.close(then(self).map(|results| results.list()))?;
        self.open(&[]);
        let (regions, results) = self.close_branches("scf_if", then, otherwise(self))?;
        Ok(R::from_list(self.record(Kind::ScfIf(regions), &operands, results)))
    }

    /// `scf.while`: `before` gives a condition and some values. While it holds, `after` turns them
    /// into the next carried values. Once it does not, they are the results.
    #[track_caller]
    pub fn scf_while<V: Values, R: Values>(
        &self,
        initial: V,
        before: impl FnOnce(&Self, V) -> Result<(Value, R), Error>,
        after: impl FnOnce(&Self, R) -> Result<V, Error>,
    ) -> Result<R, Error> {
        let initial = initial.list();
        let carried = self.types_of(&initial)?;
        let tested = before(self, V::from_list(self.open(&carried)));
        let (before, mut results) = self.close(self.with_condition(tested))?;
        results.remove(0);
        let next = after(self, R::from_list(self.open(&results)));
        let after = self.close_round("scf_while", next, &carried)?;
        Ok(R::from_list(self.record(Kind::ScfWhile([before, after]), &initial, results)))
    }

    /// `scf.for`: runs `body` with a counter from `start` to below `end`, and the carried values.
    ///
    /// The bounds and the positive `step` are single `i32` or `i64`. The counter has rank 0.
    #[track_caller]
    pub fn scf_for<V: Values>(
        &self,
        start: Value,
        end: Value,
        step: Value,
        initial: V,
        body: impl FnOnce(&Self, Value, V) -> Result<V, Error>,
    ) -> Result<V, Error> {
        let start = self.single("scf_for's start", start, WIDE_INTEGERS, 0)?;
        let counter = self.type_of(start)?;
        let end = self.single("scf_for's end", end, &[counter.element], 0)?;
        let step = self.single("scf_for's step", step, &[counter.element], 0)?;
        for step in self.known_integers(step)? {
            ensure!(step > 0, "scf_for's step must be positive, not {step}");
        }
        let carried = self.types_of(&initial.list())?;
        let arguments = self.open(&[&[counter], &carried[..]].concat());
        let next = body(self, arguments[0], V::from_list(arguments[1..].to_vec()));
        let body = self.close_round("scf_for", next, &carried)?;
        let operands = [vec![start, end, step], initial.list()].concat();
        Ok(V::from_list(self.record(Kind::ScfFor(body), &operands, carried)))
    }

    fn open(&self, arguments: &[Shaped]) -> Vec<Value> {
        self.graph.borrow_mut().open_region(arguments, false)
    }

    /// Gives the region and the types of its results. It is closed after a mistake too, so that
    /// building can go on outside it.
    #[track_caller]
    pub(super) fn close(
        &self,
        results: Result<Vec<Value>, Error>,
    ) -> Result<(Region, Vec<Shaped>), Error> {
        let types = self.types_of(results.as_deref().unwrap_or_default());
        let region = self.graph.borrow_mut().close_region(results.as_deref().unwrap_or_default());
        results?;
        Ok((region, types?))
    }

    #[track_caller]
    fn close_round(
        &self,
        operation: &str,
        next: Result<impl Values, Error>,
        carried: &[Shaped],
    ) -> Result<Region, Error> {
        let (region, types) = self.close(next.map(|next| next.list()))?;
        let (before, after) = (listed(carried), listed(&types));
        ensure!(types == carried, "{operation}'s body turns ({before}) into ({after})");
        Ok(region)
    }

    #[track_caller]
    fn close_branches(
        &self,
        operation: &str,
        (then, types): (Region, Vec<Shaped>),
        otherwise: Result<impl Values, Error>,
    ) -> Result<([Region; 2], Vec<Shaped>), Error> {
        let (otherwise, other_types) = self.close(otherwise.map(|results| results.list()))?;
        let (first, second) = (listed(&types), listed(&other_types));
        ensure!(types == other_types, "{operation}'s branches give ({first}) and ({second})");
        Ok(([then, otherwise], types))
    }

    /// The condition at rank 0, followed by the values.
    #[track_caller]
    fn with_condition(
        &self,
        given: Result<(Value, impl Values), Error>,
    ) -> Result<Vec<Value>, Error> {
        let (condition, values) = given?;
        Ok([vec![self.single("a condition", condition, BOOLEAN, 0)?], values.list()].concat())
    }
}
