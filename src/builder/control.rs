//! Control flow.

use std::panic::Location;

use super::graph::{Kind, Region};
use super::types::Shaped;
use super::{Builder, Value, mistake};
use crate::Error;
use crate::runtime::ElementType;

impl Builder {
    /// Replaces the carried values by `body`'s results for as long as `condition` holds, starting
    /// from `initial`, and gives their last state.
    ///
    /// `condition` gives a single `i1`, and `body` values of the types it was given. Both may use
    /// outer values. What they make cannot be used once they return.
    #[track_caller]
    pub fn while_loop<const N: usize>(
        &self,
        initial: [Value; N],
        condition: impl FnOnce(&Self, [Value; N]) -> Result<Value, Error>,
        body: impl FnOnce(&Self, [Value; N]) -> Result<[Value; N], Error>,
    ) -> Result<[Value; N], Error> {
        if N == 0 {
            return Err(mistake("while_loop needs at least one carried value"));
        }
        let types = self.types_of(&initial)?;
        let carried: [Shaped; N] = std::array::from_fn(|i| types[i].clone());

        let arguments = self.open_region(&carried);
        let results = self.checked_condition(condition(self, arguments));
        let condition = self.close_region(results)?;

        let arguments = self.open_region(&carried);
        let results = self.checked_round(body(self, arguments), &carried);
        let body = self.close_region(results)?;

        let kind = Kind::While { condition, body };
        Ok(self.graph.borrow_mut().add(kind, &initial, carried, Location::caller()))
    }

    #[track_caller]
    fn checked_condition(&self, given: Result<Value, Error>) -> Result<Vec<Value>, Error> {
        let condition = given?;
        let ty = self.type_of(condition)?;
        if ty.element != ElementType::I1 || ty.element_count() != 1 {
            return Err(mistake(format!("a condition must be a single i1, not {ty}")));
        }
        Ok(vec![self.reshape(condition, &[])?])
    }

    #[track_caller]
    fn checked_round<const N: usize>(
        &self,
        given: Result<[Value; N], Error>,
        carried: &[Shaped; N],
    ) -> Result<Vec<Value>, Error> {
        let next = given?;
        for (i, (before, after)) in carried.iter().zip(self.types_of(&next)?).enumerate() {
            if *before != after {
                return Err(mistake(format!(
                    "while_loop's body turns carried value {i} from {before} into {after}"
                )));
            }
        }
        Ok(next.to_vec())
    }

    fn open_region<const N: usize>(&self, arguments: &[Shaped; N]) -> [Value; N] {
        self.graph.borrow_mut().open_region(arguments.clone())
    }

    /// Closes it after a mistake too, so that building can go on outside it.
    fn close_region(&self, results: Result<Vec<Value>, Error>) -> Result<Region, Error> {
        let mut region = self.graph.borrow_mut().close_region();
        region.results = results?;
        Ok(region)
    }
}
