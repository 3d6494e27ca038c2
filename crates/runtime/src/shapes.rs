//! The inputs' shapes in one call: whether the program takes them, and the sizes that follow.

use std::collections::BTreeMap;

use crate::manifest::{Buffer, Condition, Operand, Size, Step, TensorType};
use crate::{Error, ErrorKind, Manifest};

/// What sizes are expressions of.
#[derive(Default)]
pub(crate) struct Values<'a> {
    pub shapes: &'a [Vec<u64>],
    pub registers: BTreeMap<usize, i64>,
}

impl Values<'_> {
    pub fn of(&self, size: &Size) -> Option<i128> {
        size.evaluate(&|leaf| match *leaf {
            Size::Dimension { input, axis } => Some((*self.shapes.get(input)?.get(axis)?).into()),
            Size::Register(number) => Some((*self.registers.get(&number)?).into()),
            _ => None,
        })
    }

    /// The dimensions that `size` depends on, with their values.
    fn causes(&self, size: &Size) -> String {
        let cause = |(input, axis): (usize, usize)| {
            let value = self.of(&Size::Dimension { input, axis })?;
            Some(format!("dimension {axis} of input {input} is {value}"))
        };
        size.dimensions().into_iter().filter_map(cause).collect::<Vec<_>>().join(" and ")
    }

    fn fix(&self, size: &mut Size) -> Result<(), Error> {
        let value = self.of(size).and_then(|value| u64::try_from(value).ok());
        let no_value = || Error::new(ErrorKind::Bundle, format!("the size {size} is no count"));
        *size = Size::Fixed(value.ok_or_else(no_value)?);
        Ok(())
    }

    /// Leaves out launches and copies with no work, and the sides of branches that are not taken.
    fn fix_steps(&self, steps: &mut Vec<Step>) -> Result<(), Error> {
        let fix_operand = |operand: &mut Operand| self.fix(&mut operand.offset);
        let is_zero = |size: &Size| self.of(size) == Some(0);
        for mut step in std::mem::take(steps) {
            match &mut step {
                Step::Launch { grid, .. } if grid.iter().any(is_zero) => continue,
                Step::Launch { grid, operands, .. } => {
                    grid.iter_mut().try_for_each(|size| self.fix(size))?;
                    operands.iter_mut().try_for_each(fix_operand)?;
                }
                Step::Copy { bytes, .. } if is_zero(bytes) => continue,
                Step::Copy { from, to, bytes } => {
                    fix_operand(from).and(fix_operand(to)).and(self.fix(bytes))?;
                }
                Step::Read { from, .. } => fix_operand(from)?,
                Step::If { condition: Condition::NotNegative(size), then, otherwise }
                    if self.of(size).is_some() =>
                {
                    let taken = if self.of(size) >= Some(0) { then } else { otherwise };
                    self.fix_steps(taken)?;
                    steps.append(taken);
                    continue;
                }
                Step::While { before: first, condition, body: second, .. }
                | Step::If { condition, then: first, otherwise: second } => {
                    if let Condition::Flag(flag) = condition {
                        fix_operand(flag)?;
                    }
                    self.fix_steps(first).and(self.fix_steps(second))?;
                }
            }
            steps.push(step);
        }
        Ok(())
    }
}

/// Sizes must fit an `i64`, as frameworks count them.
fn check_sizes(name: fn(usize) -> Buffer, types: &[TensorType]) -> Result<(), Error> {
    let overflows = |ty: &TensorType| ty.bytes().is_none_or(|bytes| i64::try_from(bytes).is_err());
    types.iter().position(overflows).map_or(Ok(()), |index| {
        let message = format!("{} is {}, whose size overflows", name(index), types[index]);
        Err(Error::new(ErrorKind::Tensor, message))
    })
}

impl Manifest {
    fn differing_axis(&self, input: usize, found: &TensorType) -> Option<usize> {
        let wanted = &self.inputs[input].shape;
        let differs = |(wanted, found): (&Size, _)| wanted.as_fixed().is_some() && wanted != found;
        wanted
            .iter()
            .zip(&found.shape)
            .position(differs)
            .filter(|_| wanted.len() == found.shape.len())
    }

    /// The end of a message about an input that misfits a dimension which the program declares dynamic.
    #[doc(hidden)]
    pub fn why_fixed(&self, input: usize, found: &TensorType) -> String {
        let axis = self.differing_axis(input, found);
        let own = axis.map(|axis| format!("dimension {axis} of input {input} "));
        let why = own.and_then(|own| self.narrowed.iter().find(|it| it.contains(&own)));
        why.map_or(String::new(), |why| format!("; {why}"))
    }

    /// Whether some dimension of an input is known only when the program is called.
    pub fn is_dynamic(&self) -> bool {
        self.inputs.iter().any(|ty| ty.dimensions().is_none())
    }

    /// The inputs' types, with `size(input, axis)` for each dimension that is free to choose, if
    /// the program takes those.
    #[doc(hidden)]
    pub fn input_types(
        &self,
        size: impl Fn(usize, usize) -> u64,
    ) -> Result<Vec<TensorType>, Error> {
        let shape = |(input, ty): (usize, &TensorType)| {
            (0..ty.shape.len()).map(|axis| size(input, axis)).collect()
        };
        let shapes: Vec<Vec<u64>> = self.inputs.iter().enumerate().map(shape).collect();
        let (mut types, values) =
            (self.inputs.clone(), Values { shapes: &shapes, ..Values::default() });
        types.iter_mut().flat_map(|ty| &mut ty.shape).try_for_each(|size| values.fix(size))?;
        self.check_inputs(&types).map(|()| types)
    }

    /// The types of the results for inputs of these types, if the program takes those.
    pub fn output_types(&self, inputs: &[TensorType]) -> Result<Vec<TensorType>, Error> {
        self.check_inputs(inputs)?;
        let shapes: Vec<_> = inputs.iter().filter_map(TensorType::dimensions).collect();
        let (mut types, values) =
            (self.outputs.clone(), Values { shapes: &shapes, ..Values::default() });
        types.iter_mut().flat_map(|ty| &mut ty.shape).try_for_each(|size| values.fix(size))?;
        check_sizes(Buffer::Output, &types).map(|()| types)
    }

    /// Checks that the program takes inputs of these types. If not, the error names the input and
    /// the dimension.
    pub(crate) fn check_inputs(&self, given: &[TensorType]) -> Result<(), Error> {
        let refuse = |message| Err(Error::new(ErrorKind::Tensor, message));
        let (entry, taken) = (&self.entry, self.inputs.len());
        if taken != given.len() {
            let types: Vec<_> = self.inputs.iter().map(TensorType::to_string).collect();
            let (plural, types) = (if taken == 1 { "" } else { "s" }, types.join(", "));
            let given = given.len();
            return refuse(format!("@{entry}({types}) takes {taken} input{plural}, not {given}"));
        }
        let mut shapes = Vec::new();
        for (index, (wanted, found)) in self.inputs.iter().zip(given).enumerate() {
            let fits = |shape: &Vec<u64>| {
                let agrees =
                    |(size, &value): (&Size, _)| size.as_fixed().is_none_or(|n| n == value);
                (found.element, shape.len()) == (wanted.element, wanted.shape.len())
                    && wanted.shape.iter().zip(shape).all(agrees)
            };
            let Some(shape) = found.dimensions().filter(fits) else {
                let axis = self.differing_axis(index, found);
                let which = axis.map(|axis| format!(": dimension {axis} differs"));
                let (which, why) = (which.unwrap_or_default(), self.why_fixed(index, found));
                return refuse(format!(
                    "input {index} is {found}, but @{entry} takes {wanted} there{which}{why}"
                ));
            };
            shapes.push(shape);
        }
        check_sizes(Buffer::Input, given)?;

        let values = Values { shapes: &shapes, ..Values::default() };
        for (input, (wanted, shape)) in self.inputs.iter().zip(&shapes).enumerate() {
            for (axis, (size, &found)) in wanted.shape.iter().zip(shape).enumerate() {
                let what = format_args!("dimension {axis} of input {input} is {found}");
                // One with no value breaks a requirement, which has the better message.
                if let Some(needed) = values.of(size).filter(|needed| *needed != found.into()) {
                    let causes = values.causes(size);
                    return refuse(format!("{what}, but must be {needed} because {causes}"));
                }
            }
        }
        for requirement in &self.requirements {
            if values.of(&requirement.holds).is_none_or(|value| value < 0) {
                let (message, causes) = (&requirement.otherwise, values.causes(&requirement.holds));
                return refuse(format!("{causes}: {message}"));
            }
        }
        Ok(())
    }

    /// The manifest for inputs of these shapes, with only the steps that have work to do. Every size
    /// is fixed, but for parameters and conditions, which may depend on registers, and for those of
    /// kernels that are not launched.
    pub(crate) fn for_shapes(&self, shapes: &[Vec<u64>]) -> Result<Manifest, Error> {
        let (mut fixed, values) = (self.clone(), Values { shapes, ..Values::default() });
        let types = fixed.inputs.iter_mut().chain(&mut fixed.outputs);
        (types.flat_map(|ty| &mut ty.shape))
            .chain([&mut fixed.workspace_bytes])
            .try_for_each(|size| values.fix(size))?;
        values.fix_steps(&mut fixed.program)?;
        let launched = fixed.launched_kernels();
        for (kernel, _) in fixed.kernels.iter_mut().zip(launched).filter(|it| it.1) {
            let maps = kernel.tensor_maps.iter_mut();
            (kernel.bindings.iter_mut().map(|binding| &mut binding.bytes))
                .chain(maps.flat_map(|map| map.sizes.iter_mut().chain(&mut map.strides)))
                .try_for_each(|size| values.fix(size))?;
        }
        Ok(fixed)
    }

    /// For each kernel, whether some step of this entry launches it.
    pub(crate) fn launched_kernels(&self) -> Vec<bool> {
        let mut launched = vec![false; self.kernels.len()];
        for step in Step::all(&self.program) {
            if let Step::Launch { kernel, .. } = step
                && let Some(is_launched) = launched.get_mut(*kernel)
            {
                *is_launched = true;
            }
        }
        launched
    }
}
