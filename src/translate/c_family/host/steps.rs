//! The steps of a manifest's program, as calls of the templates' functions.

use tosac_runtime::manifest::{Access, Buffer, Condition, Kernel, Operand, Size, Step};

use super::Host;
use super::sizes::{as_type, expression};
use crate::error::Result;
use crate::translate::c_family::helpers::tokens;
use crate::translate::c_family::operations::scalar_of;
use crate::translate::c_family::print::sizes_struct;

impl Host<'_> {
    fn place(&self, operand: &Operand) -> Result<String> {
        let buffer = match operand.buffer {
            Buffer::Input(number) => format!("input{number}"),
            Buffer::Output(number) => format!("output{number}"),
            Buffer::Weight(number) => format!("model->buffers[{number}]"),
            Buffer::State(number) => {
                format!("model->buffers[{}]", self.manifest.weights.len() + number)
            }
            Buffer::Workspace => "model->workspace".into(),
        };
        Ok(match operand.offset {
            Size::Fixed(0) => buffer,
            _ => format!("at({buffer}, {})", as_type("size_t", &operand.offset)?),
        })
    }

    /// Reads what a condition needs, and returns it as an expression.
    fn test(&mut self, depth: usize, condition: &Condition) -> Result<String> {
        Ok(match condition {
            Condition::NotNegative(size) => format!("{} >= 0", expression(size)?),
            Condition::Flag(flag) => {
                let (model, flag) = (self.model(), self.place(flag)?);
                self.printer.line(
                    depth,
                    &format!("TRY(fetch<signed char>({model}{flag}, &model->flag, stream));"),
                );
                "model->flag != 0".into()
            }
        })
    }

    pub fn steps(&mut self, depth: usize, steps: &[Step]) -> Result<()> {
        steps.iter().try_for_each(|step| self.step(depth, step))
    }

    fn step(&mut self, depth: usize, step: &Step) -> Result<()> {
        let (api, model) = (self.api(), self.model());
        let line = match step {
            Step::Launch { kernel, grid, operands } => {
                // No check before the call knows what a loop counts to.
                for size in &self.manifest.kernels[*kernel].parameters {
                    let size = expression(size)?;
                    if tokens(&size).any(|word| word.starts_with('r')) {
                        let test = format!("int({size}) != {size}");
                        let error = match self.is_metal() {
                            true => "refusal(\"a loop has counted past 32 bits\")".into(),
                            false => format!("{api}ErrorInvalidValue"),
                        };
                        self.printer.line(depth, &format!("if ({test}) return {error};"));
                    }
                }
                let own = &self.manifest.kernels[*kernel];
                if !own.tensor_maps.is_empty() {
                    return self.launch_with_maps(depth, *kernel, &grid[0], operands);
                }
                self.launch(*kernel, &grid[0], operands)?
            }
            Step::Copy { from, to, bytes } => {
                let (from, to, bytes) =
                    (self.place(from)?, self.place(to)?, as_type("size_t", bytes)?);
                format!("TRY(copy_bytes({model}{to}, {from}, {bytes}, stream));")
            }
            Step::Read { from, element, register } => {
                self.registers.insert(*register);
                format!(
                    "TRY(fetch<int{}_t>({model}{}, &r{register}, stream));",
                    8 * element.bytes(),
                    self.place(from)?
                )
            }
            Step::While { counter, before, condition, body, .. } => {
                self.registers.extend(counter);
                let head =
                    counter.map_or(";;".into(), |number| format!("r{number} = 0;; ++r{number}"));
                self.printer.line(depth, &format!("for ({head}) {{"));
                self.steps(depth + 1, before)?;
                let test = self.test(depth + 1, condition)?;
                self.printer.line(depth + 1, &format!("if (!({test})) break;"));
                self.steps(depth + 1, body)?;
                "}".into()
            }
            Step::If { condition, then, otherwise } => {
                let test = self.test(depth, condition)?;
                self.printer.line(depth, &format!("if ({test}) {{"));
                self.steps(depth + 1, then)?;
                self.printer.line(depth, "} else {");
                self.steps(depth + 1, otherwise)?;
                "}".into()
            }
        };
        self.printer.line(depth, &line);
        Ok(())
    }

    /// Only a launch with work has tensors to describe.
    fn launch_with_maps(
        &mut self,
        depth: usize,
        kernel: usize,
        groups: &Size,
        operands: &[Operand],
    ) -> Result<()> {
        let Kernel { tensor_maps, bindings, .. } = &self.manifest.kernels[kernel];
        let test = groups
            .as_fixed()
            .map_or(format!("if ({} > 0) ", expression(groups)?), |_| String::new());
        let mut lines = vec![format!("TensorMap maps[{}];", tensor_maps.len())];
        for (number, map) in tensor_maps.iter().enumerate() {
            let bytes = bindings[map.binding].element.bytes() as u64;
            let listed = |sizes: &[Size], unit: &str| {
                let each =
                    sizes.iter().map(|size| Ok(format!("{}{unit}", as_type("cuuint64_t", size)?)));
                each.collect::<Result<Vec<_>>>().map(|all| all.join(", "))
            };
            let (sizes, strides) =
                (listed(&map.sizes, "")?, listed(&map.strides, &format!(" * {bytes}ull"))?);
            let (start, offset, height) =
                (self.place(&operands[map.binding])?, map.offset * bytes, map.box_sizes[1]);
            lines.push(format!(
                "TRY(encode_map(&maps[{number}], {{at({start}, {offset}), {{{sizes}}}, {{{strides}}}, {height}}}));"
            ));
        }
        lines.push(self.launch(kernel, groups, operands)?);
        self.printer.line(depth, &format!("{test}{{"));
        lines.iter().for_each(|line| self.printer.line(depth + 1, line));
        self.printer.line(depth, "}");
        Ok(())
    }

    fn launch(&self, number: usize, groups: &Size, operands: &[Operand]) -> Result<String> {
        let kernel = &self.manifest.kernels[number];
        let places: Vec<String> =
            operands.iter().map(|it| self.place(it)).collect::<Result<_>>()?;
        let sizes: Vec<String> =
            kernel.parameters.iter().map(|size| as_type("int", size)).collect::<Result<_>>()?;
        let (mut groups, sizes) = (as_type("unsigned", groups)?, sizes.join(", "));
        if kernel.persistent {
            groups = format!("std::min<unsigned>({groups}, model->processors)");
        }
        let shape =
            format!("{groups}, {}, {}, stream", kernel.workgroup_size[0], kernel.shared_bytes);
        if self.is_metal() {
            let places = places.join(", ");
            return Ok(format!(
                "TRY(launch(model->pipelines[{number}], {shape}, {{{places}}}, {{{sizes}}}));"
            ));
        }
        let mut arguments: Vec<_> =
            (0..kernel.tensor_maps.len()).map(|it| format!("maps[{it}]")).collect();
        for (place, binding) in places.iter().zip(&kernel.bindings) {
            let constant = if binding.access == Access::Read { "const " } else { "" };
            let element = self.printer.language.scalar(scalar_of(binding.element));
            arguments.push(format!("({constant}{element}*){place}"));
        }
        if !sizes.is_empty() {
            arguments.push(format!("{}{{{sizes}}}", sizes_struct(&kernel.name)));
        }
        Ok(format!("TRY(launch({}, {shape}, {}));", kernel.name, arguments.join(", ")))
    }
}
