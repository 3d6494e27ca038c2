//! What a nest does with its terms. Each is recognised in one place, and all else matches on it.

use super::attention::Attention;
use super::contraction::Contraction;
use super::scalar::ScalarOp;
use super::size::Size;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// The root is the element.
    Map,
    /// The root is a value to combine into the element.
    Reduce(Reduction),
    /// A sum of products that is a batch of matmuls. `Body::finish` tells it from other reductions.
    Contract(Contraction),
    Attention(Attention),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub extents: Vec<Size>,
    /// Associative and commutative, with an identity to start from.
    pub combiner: ScalarOp,
}

impl Operation {
    pub fn reduce(extents: &[Size], combiner: ScalarOp) -> Operation {
        Operation::Reduce(Reduction { extents: extents.to_vec(), combiner })
    }

    /// The extents of the loops that follow those over the result.
    pub fn inner_extents(&self) -> &[Size] {
        match self {
            Operation::Map => &[],
            Operation::Reduce(reduction) => &reduction.extents,
            Operation::Contract(contraction) => &contraction.reduction.extents,
            Operation::Attention(attention) => &attention.extents,
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Operation::Map => Kind::Map,
            Operation::Reduce(_) => Kind::Reduce,
            Operation::Contract(_) => Kind::Contract,
            Operation::Attention(_) => Kind::Attention,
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
    Scatter,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Map => "map",
            Kind::Reduce => "reduce",
            Kind::Contract => "contract",
            Kind::Attention => "attention",
            Kind::Scatter => "scatter",
        }
    }
}
