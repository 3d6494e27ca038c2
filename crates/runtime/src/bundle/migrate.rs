//! Brings the manifest of an older format to the present one, so that one executor serves them all.

use crate::Manifest;
use crate::manifest::{Operator, Requirement, Size};

pub(super) fn manifest(manifest: &mut Manifest) {
    if manifest.format_version == 1 {
        refuse_empty_inputs(manifest);
        manifest.format_version = 2;
    }
}

/// The kernels of format 1 take every dynamic dimension to be at least 1.
fn refuse_empty_inputs(manifest: &mut Manifest) {
    let mut added = Vec::new();
    for (input, ty) in manifest.inputs.iter().enumerate() {
        for axis in (0..ty.shape.len()).filter(|&axis| ty.shape[axis].as_fixed().is_none()) {
            let less = Size::Apply(Operator::Negate, vec![Size::Fixed(1)]);
            added.push(Requirement {
                holds: Size::Apply(Operator::Add, vec![Size::Dimension { input, axis }, less]),
                otherwise: "a bundle of format 1 takes no empty tensor; compile it again".into(),
            });
        }
    }
    manifest.requirements.splice(..0, added);
}
