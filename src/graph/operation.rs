//! What a nest does with its terms. Each is recognised in one place, and all else matches on it.

use super::attention::Attention;
use super::combiner::Combiner;
use super::contraction::Contraction;
use super::index::Index;
use super::scalar::ScalarOp;
use super::size::Size;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The root is the element.
    Map,
    /// The root is a value to combine into the element.
    Reduce(Reduction),
    /// A Reduce of several values, with a combiner of their own. The root is the tuple of them.
    Aggregate(Aggregate),
    /// A sum of products that is a batch of matmuls. `Body::finish` tells it from other reductions.
    Contract(Contraction),
    Attention(Attention),
    /// The root is a tuple of values, which are combined with all before them along an axis.
    Scan(Scan),
    /// The root is the tuple of a key, and of a value that follows it.
    Sort(Sort),
    /// The root is the tuple of the old element, an index, and the update that goes there.
    Update(Update),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub extents: Vec<Size>,
    /// Associative and commutative, with an identity to start from.
    pub combiner: ScalarOp,
}

/// A nest has one result, so an operation with several is a nest for each: see `Nest::is_sibling`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    pub extents: Vec<Size>,
    /// Commutative too.
    pub combiner: Combiner,
    /// Which of the values the nest is.
    pub result: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    pub axis: usize,
    pub combiner: Combiner,
    pub result: usize,
}

/// Stable. A NaN is greater than any number, and -0 equals 0. A result that is shorter than `length`
/// along the axis is a top-k.
///
/// The terms have the inner loop in place of the axis. A key is an i32, an i64, an f32 or an f64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    pub axis: usize,
    pub length: Size,
    pub is_descending: bool,
}

/// The index and the update have the inner loop in place of the axis. An index that is out of range
/// changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Update {
    pub axis: usize,
    /// Of the updates along the axis.
    pub count: Size,
    pub repeats: Repeats,
}

impl Update {
    /// The shape of the updates, for a result of this one.
    pub fn domain(self, result: &[Size]) -> Vec<Size> {
        let mut shape = result.to_vec();
        shape[self.axis] = self.count;
        shape
    }

    /// The nest's loops at a point of the updates.
    pub fn loops_at(self, point: &[Index]) -> Vec<Index> {
        let mut loops = point.to_vec();
        let inner = std::mem::take(&mut loops[self.axis]);
        [loops, vec![inner]].concat()
    }
}

/// What becomes of the updates that have one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Repeats {
    /// The program promises that there are none.
    Absent,
    LastWins,
    /// They and the old element are combined, in the updates' type.
    Combined(ScalarOp),
}

impl Operation {
    pub fn reduce(extents: &[Size], combiner: ScalarOp) -> Operation {
        Operation::Reduce(Reduction { extents: extents.to_vec(), combiner })
    }

    /// The extents of the loops that follow those over the result.
    pub fn inner_extents(&self) -> &[Size] {
        match self {
            Operation::Map | Operation::Scan(_) => &[],
            Operation::Reduce(reduction) => &reduction.extents,
            Operation::Aggregate(aggregate) => &aggregate.extents,
            Operation::Sort(sort) => std::slice::from_ref(&sort.length),
            Operation::Update(update) => std::slice::from_ref(&update.count),
            Operation::Contract(contraction) => &contraction.reduction.extents,
            Operation::Attention(attention) => &attention.extents,
        }
    }

    /// The same Reduce, over other loops.
    pub fn over(&self, extents: &[Size]) -> Operation {
        match self {
            Operation::Reduce(it) => Operation::reduce(extents, it.combiner),
            Operation::Aggregate(it) => {
                Operation::Aggregate(Aggregate { extents: extents.to_vec(), ..it.clone() })
            }
            other => other.clone(),
        }
    }

    /// Of an Aggregate or a Scan: its combiner, and which of the values it is.
    pub fn combined(&self) -> Option<(&Combiner, usize)> {
        match self {
            Operation::Aggregate(Aggregate { combiner, result, .. })
            | Operation::Scan(Scan { combiner, result, .. }) => Some((combiner, *result)),
            _ => None,
        }
    }

    /// Of a Scan, a Sort or an Update.
    pub fn axis(&self) -> Option<usize> {
        match self {
            Operation::Scan(Scan { axis, .. })
            | Operation::Sort(Sort { axis, .. })
            | Operation::Update(Update { axis, .. }) => Some(*axis),
            _ => None,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Operation::Map => Kind::Map,
            Operation::Reduce(_) | Operation::Aggregate(_) => Kind::Reduce,
            Operation::Contract(_) => Kind::Contract,
            Operation::Attention(_) => Kind::Attention,
            Operation::Scan(_) => Kind::Scan,
            Operation::Sort(_) => Kind::Sort,
            Operation::Update(_) => Kind::Update,
        }
    }
}

/// An operation's name. A kernel has that of its main one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Map,
    Reduce,
    Contract,
    Attention,
    Scan,
    Sort,
    Update,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Map => "map",
            Kind::Reduce => "reduce",
            Kind::Contract => "contract",
            Kind::Attention => "attention",
            Kind::Scan => "scan",
            Kind::Sort => "sort",
            Kind::Update => "update",
        }
    }
}
