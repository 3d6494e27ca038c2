//! The generators of Attention: two products and the softmax between them, whose scores are never stored.

pub mod decode;
mod deferred;
mod fallback;
mod live;
mod overlapped;
mod parts;
mod scores;
mod softmax;
pub mod tiled;
mod weigher;

use super::kernel::Kernel;
use crate::plan::attention::Work;

fn name_tensors(k: &mut Kernel, work: &Work) {
    let operands = [&work.query, &work.key, &work.value];
    for (operand, name) in operands.into_iter().zip(["query", "key", "value"]) {
        let is_alone = operands.iter().filter(|it| it.tensor == operand.tensor).count() == 1;
        k.tensor_names
            .extend(operand.tensor.map(|tensor| (tensor, if is_alone { name } else { "heads" })));
    }
}
