//! Asks for IEEE arithmetic as far as the device has it. The compiler cannot, since a module that
//! asks for a float control does not load on a device without it.

use ash::vk::ShaderFloatControlsIndependence as Independence;
use spirv::{Capability, ExecutionMode as Mode, Op};

use super::abilities::Abilities;
use super::editor::{Editor, string};
use crate::Error;

pub fn ask_for_ieee(module: &mut Editor, entry_point: &str, able: &Abilities) -> Result<(), Error> {
    let entry = module.entry_point(entry_point)?[1];
    let controls = [
        (
            Mode::RoundingModeRTE,
            Capability::RoundingModeRTE,
            Some(Mode::RoundingModeRTZ),
            able.rounding_independence,
        ),
        (
            Mode::DenormPreserve,
            Capability::DenormPreserve,
            Some(Mode::DenormFlushToZero),
            able.denorm_independence,
        ),
        (
            Mode::SignedZeroInfNanPreserve,
            Capability::SignedZeroInfNanPreserve,
            None,
            Independence::ALL,
        ),
    ];
    for (mode, capability, opposite, independence) in controls {
        let opposite = opposite.map(|mode| mode as u32);
        if module.all(Op::ExecutionMode).any(|it| it.get(1).copied() == opposite) {
            continue;
        }
        let has = |width: &u32| able.has(&format!("shader{mode:?}Float{width}"));
        let groups = set_together(independence).iter().filter(|group| group.iter().all(has));
        for &width in groups.copied().flatten() {
            if module.minor_version() < 4 {
                module.declare(Op::Extension, &string("SPV_KHR_float_controls"));
            }
            module.declare(Op::Capability, &[capability as u32]);
            module.declare(Op::ExecutionMode, &[entry, mode as u32, width]);
        }
    }
    Ok(())
}

/// The widths of floats that must have the same mode.
fn set_together(independence: Independence) -> &'static [&'static [u32]] {
    match independence {
        Independence::ALL => &[&[16], &[32], &[64]],
        Independence::TYPE_32_ONLY => &[&[16, 64], &[32]],
        _ => &[&[16, 32, 64]],
    }
}
