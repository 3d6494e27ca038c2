//! The combiner of an Aggregate or a Scan, on a thread's values.

use super::kernel::Kernel;
use super::site::Site;
use super::tile::reduce::Combine;
use crate::graph::combiner::Combiner;
use crate::graph::nest::Nest;
use crate::graph::scalar::{Element, ScalarOp};
use crate::mlir::Value;

/// One of each of a combiner's values.
pub type State<'c> = Vec<Value<'c>>;

impl Combine for Combiner {
    fn elements(&self) -> Vec<Element> {
        Combiner::elements(self)
    }

    fn name(&self) -> &'static str {
        "combined"
    }

    /// `own` is the earlier.
    fn combine<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        own: &[Value<'c>],
        other: &[Value<'c>],
    ) -> State<'c> {
        let arguments = own.iter().chain(other).map(|&value| vec![value]).collect();
        states(k, &Site { arguments, ..Site::new([Vec::new()]) }, &self.body).remove(0)
    }
}

impl Combiner {
    pub fn start<'c>(&self, k: &mut Kernel<'_, 'c>) -> State<'c> {
        self.identity.iter().map(|&value| k.scalar(value)).collect()
    }

    pub fn select<'c>(
        &self,
        k: &mut Kernel<'_, 'c>,
        test: Value<'c>,
        then: &[Value<'c>],
        otherwise: &[Value<'c>],
    ) -> State<'c> {
        let one = |(i, element): (usize, Element)| {
            k.apply(ScalarOp::Select, &[test, then[i], otherwise[i]], element)
        };
        self.elements().into_iter().enumerate().map(one).collect()
    }
}

/// The parts of a nest, in each lane.
pub fn states<'c>(k: &mut Kernel<'_, 'c>, site: &Site<'c>, nest: &Nest) -> Vec<State<'c>> {
    let parts = site.evaluate_all(k, nest, &nest.parts());
    (0..site.points.len()).map(|lane| parts.iter().map(|part| part[lane]).collect()).collect()
}
