//! The key of a launch in a tuning file: an outline that people can read, and a digest of the rest.
//!
//! Keys are stored, so they are spelled out here and depend on no type's layout or `Debug`.

use itertools::Itertools;

use super::function::Function;
use super::guard::Guard;
use crate::graph::attention::{BATCH, DEPTH, KEY, QUERY};
use crate::graph::index::Index;
use crate::graph::nest::Term;
use crate::graph::operation::{Kind, Operation};
use crate::graph::{TensorId, Tensors};
use crate::tuning::DIGEST_MARK;

/// The operation, its loops and the types that it reads and writes.
pub fn outline(tensors: &Tensors, f: &Function) -> String {
    let types = |ids: &[TensorId]| {
        ids.iter().map(|&id| tensors[id].ty.to_string().replace("tensor", "")).join(" ")
    };
    let loops = match f.kind() {
        Kind::Map => Vec::new(),
        Kind::Attention => [BATCH, QUERY, KEY, DEPTH].map(|axis| f.main().extents()[axis]).into(),
        _ => f.main().extents(),
    };
    format!(
        "{} [{}] {} -> {}",
        f.kind().name(),
        loops.iter().join(", "),
        types(&f.args),
        types(&f.results)
    )
}

/// With all else that changes the kernel: its arithmetic, how it walks its tensors, and its guard.
pub fn complete(tensors: &Tensors, f: &Function, guard: &Guard) -> String {
    let known: Vec<TensorId> =
        f.args.iter().copied().chain(f.members.iter().map(|it| it.0)).collect();
    let number = |id: &TensorId| known.iter().position(|known| known == id).unwrap_or_default();
    let walk = |index: &Index, rank: usize| {
        let strides = (0..rank).map(|axis| index.stride(axis)).join(",");
        format!("{strides}+{}/{}", index.offset().typical(), index.size())
    };
    let mut words = vec![guard.suffix()];
    for (_, nest) in &f.members {
        let rank = nest.extents().len();
        words.push(format!("{} {}", nest.operation.kind().name(), nest.extents().iter().join(",")));
        words.extend(nest.reduction().map(|it| it.combiner.spelling().0.to_owned()));
        if let Operation::Attention(it) = nest.operation {
            let ends = [it.band.least, it.band.greatest].map(|end| end.iter().join(""));
            words.push(format!("{} {}", ends.join(".."), it.weighting.element));
        }
        words.extend(nest.operation.axis().map(|axis| axis.to_string()));
        let combiner = nest.operation.combined().map(|(combiner, result)| {
            words.push(result.to_string());
            &combiner.body.terms
        });
        for (term, element) in nest.terms.iter().chain(combiner.into_iter().flatten()) {
            let own = match term {
                Term::Apply { op, args } => {
                    format!("{} {}", op.spelling().0, args.iter().join(","))
                }
                Term::Load { tensor, at } => {
                    format!("{} {}", number(tensor), walk(&tensors.position(*tensor, at), rank))
                }
                other => other.indices().iter().map(|index| walk(index, rank)).join(" "),
            };
            words.push(format!("{element} {own}"));
        }
    }
    for store in &f.stores {
        let (position, rank) =
            (tensors.position(store.result, &store.at), tensors.shape(store.member).len());
        words.push(format!("{} {}", number(&store.member), walk(&position, rank)));
    }
    let digest = blake3::hash(words.join(";").as_bytes()).to_hex();
    format!("{}{DIGEST_MARK}{}", outline(tensors, f), &digest[..8])
}
