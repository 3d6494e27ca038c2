//! Takes constants' values out of the IR.

use std::collections::BTreeSet;

use melior::ir::r#type::RankedTensorType;
use melior::ir::{ShapedTypeLike, TypeLike};

use crate::error::Result;
use crate::graph::TensorType;
use crate::graph::scalar::Scalar;
use crate::graph::weights::LITERAL_LIMIT;
use crate::mlir::write::{declare_weight, load_weight};
use crate::mlir::{Attr, Builder, Dense, Op, Ty, describe_tensor};
use crate::session::Session;

/// Replaces resources and large literals by handles. Small constants stay, or move, inline.
pub fn lift_weights<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    let mut weights = session.weights.borrow_mut();
    let mut declared = BTreeSet::new();
    for op in module.descendants() {
        let Some((key, ty)) = constant(op) else { continue };
        let data = match op.attr(key).and_then(Attr::dense) {
            Some(Dense::Bytes(data)) => data.into(),
            Some(Dense::Resource(name)) => {
                session.lifted.resource(&name, &ty).map_err(|error| error.or_at(op.place()))?
            }
            _ => continue,
        };
        let (b, size) = (Builder::before(session.context, op), ty.element.bytes());
        if is_of_indices(op) {
            // A handle would be of i64, and its users want `index`.
            op.set_attr(key, b.dense_of(op.result().ty(), &ty, &data));
        } else if data[size..] == data[..data.len() - size] {
            op.set_attr(key, b.splat(Ty::from(&ty), Scalar::read(ty.element, &data, 0)));
        } else if ty.count().fixed() <= LITERAL_LIMIT {
            op.set_attr(key, b.dense(&ty, &data));
        } else {
            let name = weights.intern(&ty, data);
            if declared.insert(name.clone()) {
                declare_weight(Builder::at_end(session.context, module.blocks()[0]), &name, &ty);
            }
            op.result().replace_with(load_weight(b, &name, &ty));
            op.erase();
        }
    }
    Ok(())
}

/// Gives constants their values back, so that upstream's passes see them and they are printed.
pub fn inline_weights<'c>(session: &Session<'c>, module: Op<'c>) -> Result<()> {
    for op in module.descendants() {
        if let Some((key, ty)) = constant(op)
            && let Some(Dense::Resource(name)) = op.attr(key).and_then(Attr::dense)
            && session.lifted.blobs.contains_key(&name)
        {
            let data =
                session.lifted.resource(&name, &ty).map_err(|error| error.or_at(op.place()))?;
            let b = Builder::before(session.context, op);
            op.set_attr(key, b.dense_of(op.result().ty(), &ty, &data));
        }
    }
    Ok(())
}

/// The name of the attribute with a constant's values, and their type.
fn constant(op: Op) -> Option<(&'static str, TensorType)> {
    let key = match op.name().as_str() {
        "tosa.const" => "values",
        "arith.constant" => "value",
        _ => return None,
    };
    // Lowering refuses what is skipped here, with the better message.
    let ty = describe_tensor(op.result().ty()).ok()?;
    ty.count().is_fixed().then_some((key, ty))
}

fn is_of_indices(constant: Op) -> bool {
    RankedTensorType::try_from(constant.result().ty()).is_ok_and(|ty| ty.element().is_index())
}
