//! Ways through a host program.

use super::{Access, Condition, Kernel, Operand, Size, Step};

/// Memory that one step reads or writes.
pub(crate) struct Use<'a> {
    pub operand: &'a Operand,
    pub bytes: Size,
    pub access: Access,
}

impl Step {
    /// These steps and all inside them, each before its inner ones.
    pub fn all(steps: &[Step]) -> impl Iterator<Item = &Step> {
        let mut pending: Vec<&Step> = steps.iter().rev().collect();
        std::iter::from_fn(move || {
            let step = pending.pop()?;
            if let Step::While { before: first, body: second, .. }
            | Step::If { then: first, otherwise: second, .. } = step
            {
                pending.extend(first.iter().chain(second).rev());
            }
            Some(step)
        })
    }

    /// Whether the host reads device memory for this step itself.
    pub(crate) fn waits(&self) -> bool {
        match self {
            Step::While { condition, .. } | Step::If { condition, .. } => {
                matches!(condition, Condition::Flag(_))
            }
            other => matches!(other, Step::Read { .. }),
        }
    }

    /// Without those of its inner steps. The step must be of a checked manifest with these `kernels`.
    pub(crate) fn uses(&self, kernels: &[Kernel]) -> Vec<Use<'_>> {
        let used = |operand, bytes: &Size, access| Use { operand, bytes: bytes.clone(), access };
        match self {
            Step::Launch { kernel, operands, .. } => {
                let bound = operands.iter().zip(&kernels[*kernel].bindings);
                bound.map(|(operand, it)| used(operand, &it.bytes, it.access)).collect()
            }
            Step::Copy { from, to, bytes } => {
                vec![used(from, bytes, Access::Read), used(to, bytes, Access::Write)]
            }
            Step::Read { from, element, .. } => {
                vec![used(from, &Size::Fixed(element.bytes() as u64), Access::Read)]
            }
            Step::While { condition, .. } | Step::If { condition, .. } => match condition {
                Condition::Flag(flag) => vec![used(flag, &Size::Fixed(1), Access::Read)],
                Condition::NotNegative(_) => Vec::new(),
            },
        }
    }
}
