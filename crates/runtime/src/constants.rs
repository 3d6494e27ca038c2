//! Specialization constants: what a caller has set, and the values that they take in a call.

use std::collections::BTreeMap;

use crate::manifest::{Constant, ConstantMeaning, Kernel, Size, Step};
use crate::shapes::Values;
use crate::{Error, ErrorKind, Manifest, Tensor};

pub(crate) const MAX_WORKGROUP_SIZE: i32 = 1024;

/// The values that a caller has set, by id.
#[derive(Clone, Default)]
pub(crate) struct Overrides(BTreeMap<u32, i32>);

impl Overrides {
    /// `key` is a name or an id, and `value` a scalar.
    pub fn set(&mut self, manifest: &Manifest, key: &str, value: &Tensor) -> Result<(), Error> {
        let all = || manifest.kernels.iter().flat_map(constants);
        let Some(constant) = all().find(|it| it.name == key || key.parse() == Ok(it.id)) else {
            let known: BTreeMap<_, _> =
                all().map(|it| (it.id, format!("{} ({})", it.name, it.id))).collect();
            let known = known.into_values().collect::<Vec<_>>().join(", ");
            let known = if known.is_empty() { "none" } else { &known };
            return Err(wrong(format!(
                "there is no constant {key}; @{} has {known}",
                manifest.entry
            )));
        };
        let (name, wanted, given) = (&constant.name, constant.element, value.element());
        if wanted != given {
            return Err(wrong(format!("constant {name} is an {wanted}, not an {given}")));
        }
        let value = value.to_vec::<i32>()?[0];
        for kernel in &manifest.kernels {
            for constant in constants(kernel).iter().filter(|it| it.id == constant.id) {
                check_value(kernel, constant, value)?;
            }
        }
        self.0.insert(constant.id, value);
        Ok(())
    }

    /// Gives each kernel's values for a call, and fits the workgroups and grids of `fixed` to them.
    pub fn apply(&self, fixed: &mut Manifest, shapes: &[Vec<u64>]) -> Result<Vec<Vec<i32>>, Error> {
        let sizes = Values { shapes, ..Values::default() };
        let mut all = Vec::new();
        for (index, kernel) in fixed.kernels.iter_mut().enumerate() {
            let values = constants(kernel).iter().map(|constant| self.value(constant, &sizes));
            let values: Vec<i32> = values.collect::<Result<_, _>>()?;
            let threads = constants(kernel)
                .iter()
                .position(|it| it.meaning == ConstantMeaning::WorkgroupSize);
            let old = kernel.workgroup_size[0];
            if let Some(new) = threads.map(|at| values[at] as u32).filter(|&new| new != old) {
                kernel.workgroup_size[0] = new;
                resize_grids(&mut fixed.program, index, old.into(), new.into());
            }
            all.push(values);
        }
        Ok(all)
    }

    fn value(&self, constant: &Constant, sizes: &Values) -> Result<i32, Error> {
        let (name, set) = (&constant.name, self.0.get(&constant.id).copied());
        let ConstantMeaning::Size(size) = &constant.meaning else {
            return Ok(set.unwrap_or(constant.default as i32));
        };
        let no_value = || Error::new(ErrorKind::Bundle, format!("{size} has no value"));
        let needed = sizes.of(size).ok_or_else(no_value)?;
        if let Some(set) = set.filter(|&set| needed != set.into()) {
            return Err(wrong(format!(
                "constant {name} is set to {set}, but {size} is {needed} in this call"
            )));
        }
        i32::try_from(needed).map_err(|_| {
            let message = format!("{size} is {needed}, which constant {name} cannot hold");
            Error::new(ErrorKind::Unavailable, message)
        })
    }
}

/// What can be told of a value before a call.
fn check_value(kernel: &Kernel, constant: &Constant, value: i32) -> Result<(), Error> {
    let subgroup = kernel.shader.as_ref().and_then(|shader| shader.subgroup_size).unwrap_or(1);
    let rule = match constant.meaning {
        ConstantMeaning::WorkgroupSize if !(1..=MAX_WORKGROUP_SIZE).contains(&value) => {
            format!("from 1 to {MAX_WORKGROUP_SIZE}")
        }
        ConstantMeaning::WorkgroupSize if !(value as u32).is_multiple_of(subgroup) => {
            format!("a multiple of {subgroup}")
        }
        ConstantMeaning::Size(Size::Dimension { .. }) if value < 0 => "at least 0".into(),
        _ => return Ok(()),
    };
    Err(wrong(format!("constant {} must be {rule}, not {value}", constant.name)))
}

/// Keeps as many threads in x, now that a workgroup has `new` and not `old`.
fn resize_grids(steps: &mut [Step], index: usize, old: u64, new: u64) {
    for step in steps {
        match step {
            Step::Launch { kernel, grid: [Size::Fixed(groups), ..], .. } if *kernel == index => {
                *groups = groups.saturating_mul(old).div_ceil(new);
            }
            Step::While { before: first, body: second, .. }
            | Step::If { then: first, otherwise: second, .. } => {
                resize_grids(first, index, old, new);
                resize_grids(second, index, old, new);
            }
            _ => {}
        }
    }
}

fn constants(kernel: &Kernel) -> &[Constant] {
    kernel.shader.as_ref().map_or(&[], |shader| &shader.constants)
}

fn wrong(message: String) -> Error {
    Error::new(ErrorKind::Constant, message)
}
