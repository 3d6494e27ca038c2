//! What a program demands of its tensors when it runs.

use super::graph::Kind;
use super::shapes::shown;
use super::types::{BOOLEAN, Shaped, may_be_equal};
use super::{Builder, Combiner, IntoShape, Value};
use crate::Error;

/// # Checks
impl Builder {
    /// Fails the call with `message` unless all of `condition` is true.
    #[track_caller]
    pub fn assert(&self, condition: Value, message: &str) -> Result<(), Error> {
        let ty = self.type_of(condition)?;
        ty.require("assert", BOOLEAN)?;
        let all = self.reduce(condition, &Vec::from_iter(0..ty.rank()), Combiner::Min)?;
        let message = message.to_owned();
        let kind = Kind::plain(move |site| {
            let holds = site.value("tensor.extract", site.operands, site.ty("i1"), &[]);
            site.build("cf.assert", &[holds], &[], &[("msg", site.name(&message).into())], None)
        });
        self.record(kind, &[all], Vec::<Shaped>::new());
        Ok(())
    }

    /// Fails the call with `message` unless two sizes are equal. It is checked before the call starts,
    /// and dimensions that must be equal then share a symbol, which makes faster kernels.
    #[track_caller]
    pub fn assert_same_size(
        &self,
        a: impl IntoShape,
        b: impl IntoShape,
        message: &str,
    ) -> Result<(), Error> {
        let sizes = [self.sizes(&a)?, self.sizes(&b)?].concat();
        let fits = matches!(sizes[..], [a, b] if may_be_equal(a, b)) && self.sizes(&a)?.len() == 1;
        ensure!(fits, "{message}: {} are not two sizes that may be equal", shown(&sizes));
        // A shape's sizes reach `arith` only as a tensor's dimensions.
        let sides = [self.full(a, self.scalar(false))?, self.full(b, self.scalar(false))?];
        let message = message.to_owned();
        let kind = Kind::plain(move |site| {
            let sides = [0, 1].map(|side| site.dimension(site.operands[side], 0));
            let equality = [("predicate", site.integer("i64", 0))];
            let holds = site.value("arith.cmpi", &sides, site.ty("i1"), &equality);
            site.build("cf.assert", &[holds], &[], &[("msg", site.name(&message).into())], None)
        });
        self.record(kind, &sides, Vec::<Shaped>::new());
        Ok(())
    }

    /// The same tensor, with a type that states more of its sizes or fewer, as a loop's may need.
    #[track_caller]
    pub fn with_shape(&self, x: Value, shape: &[u64]) -> Result<Value, Error> {
        let from = self.type_of(x)?;
        let to = Shaped::declared(from.element, shape)?;
        let fits = to.rank() == from.rank()
            && from.shape.iter().zip(&to.shape).all(|(&a, &b)| may_be_equal(a, b));
        ensure!(fits, "with_shape: {from} cannot be {to}");
        if from == to {
            return Ok(x);
        }
        Ok(self.operation(&[x], to, |site| {
            site.build("tensor.cast", site.operands, site.results, &[], None)
        }))
    }
}
