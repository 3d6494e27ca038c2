//! Goes through the host program and the fused function side by side, to describe each launch.

use std::collections::HashMap;

use tosac_report::{Access, Site, Step};
use tosac_runtime::manifest::{self, Condition, Manifest};

use super::shapes::Shapes;
use super::trace::{Trace, numbers};
use super::work;
use crate::error::{Error, Result};
use crate::graph::{self, Definition, StepKind, TensorId};
use crate::plan::Plan;

pub struct Program {
    pub steps: Vec<Step>,
    pub sites: Vec<Site>,
    /// For each of those, its number among all launches and copies. Variants that are not taken have none.
    pub numbers: Vec<usize>,
}

pub fn read(manifest: &Manifest, trace: &Trace, shapes: &Shapes) -> Result<Program> {
    let mut reader =
        Reader { manifest, trace, shapes, sites: Vec::new(), numbers: Vec::new(), next: 0 };
    let steps = reader.block(&manifest.program, &trace.main.body);
    let differs = || Error::internal("the numbered program has other launches than the real one");
    Ok(Program { steps: steps.ok_or_else(differs)?, sites: reader.sites, numbers: reader.numbers })
}

struct Reader<'a> {
    manifest: &'a Manifest,
    trace: &'a Trace,
    shapes: &'a Shapes,
    sites: Vec<Site>,
    numbers: Vec<usize>,
    next: usize,
}

/// The launches and copies of a step, in all its branches.
fn site_count(step: &manifest::Step) -> usize {
    match step {
        manifest::Step::Launch { .. } | manifest::Step::Copy { .. } => 1,
        manifest::Step::While { before: first, body: second, .. }
        | manifest::Step::If { then: first, otherwise: second, .. } => {
            first.iter().chain(second).map(site_count).sum()
        }
        _ => 0,
    }
}

impl Reader<'_> {
    fn block(&mut self, host: &[manifest::Step], fused: &graph::Block) -> Option<Vec<Step>> {
        // The nests that are left are conditions, which the host decides.
        let plans = &self.trace.plans;
        let has_steps = |step: &&graph::Step| match &step.kind {
            StepKind::Call(name, _) => plans.get(name).is_none_or(|it| !it.variants.is_empty()),
            kind => *kind != StepKind::Nest,
        };
        let mut twins = fused.steps.iter().filter(has_steps).peekable();
        let (mut steps, mut pending) =
            (Vec::new(), host.iter().rev().map(|it| (it, true)).collect::<Vec<_>>());
        while let Some((step, is_taken)) = pending.pop() {
            if !is_taken {
                self.next += site_count(step);
                continue;
            }
            let plan = twins.peek().and_then(|twin| match &twin.kind {
                StepKind::Call(name, _) => self.trace.plans.get(name),
                _ => None,
            });
            let site = match step {
                // Of a plan's variants, only the one for these shapes is described.
                manifest::Step::If {
                    condition: Condition::NotNegative(margin),
                    then,
                    otherwise,
                } if plan.is_some() => {
                    let holds = self.shapes.expression(margin) >= 0;
                    pending.extend(otherwise.iter().rev().map(|it| (it, !holds)));
                    pending.extend(then.iter().rev().map(|it| (it, holds)));
                    continue;
                }
                // A plan's own loop is never its last launch.
                manifest::Step::While { body, .. } if let Some(plan) = plan => {
                    let (call, mut inside) = (*twins.peek()?, Vec::new());
                    for step in body {
                        let manifest::Step::Launch { kernel, grid, .. } = step else { continue };
                        let site = self.launch(*kernel, grid, call, plan)?;
                        inside.push(self.add(site));
                    }
                    steps.push(Step::Loop {
                        operation: self.operations(call).pop(),
                        regions: [Vec::new(), inside],
                    });
                    continue;
                }
                manifest::Step::Launch { kernel, grid, .. } => {
                    let (plan, name) = (plan?, &self.manifest.kernels[*kernel].name);
                    let is_last = plan
                        .variants
                        .iter()
                        .any(|it| it.launches.last().is_some_and(|it| it.name == *name));
                    let call = if is_last { twins.next()? } else { *twins.peek()? };
                    self.launch(*kernel, grid, call, plan)?
                }
                manifest::Step::Copy { from, to, bytes } => Site::Copy {
                    from: from.buffer.to_string(),
                    to: to.buffer.to_string(),
                    bytes: self.shapes.expression(bytes) as u64,
                },
                manifest::Step::While { before: first, body: second, .. }
                | manifest::Step::If { then: first, otherwise: second, .. } => {
                    let twin = twins.next()?;
                    let [one, other] = &twin.blocks[..] else { return None };
                    let regions = [self.block(first, one)?, self.block(second, other)?];
                    let operation = self.operations(twin).pop();
                    steps.push(match twin.kind {
                        StepKind::If => Step::Branch { operation, regions },
                        _ => Step::Loop { operation, regions },
                    });
                    continue;
                }
                _ => continue,
            };
            steps.push(self.add(site));
        }
        twins.next().is_none().then_some(steps)
    }

    fn add(&mut self, site: Site) -> Step {
        self.sites.push(site);
        self.numbers.push(self.next);
        self.next += 1;
        Step::Site { site: self.sites.len() - 1 }
    }

    fn operations(&self, step: &graph::Step) -> Vec<usize> {
        let first = step.results.first().map(|&id| &self.trace.main.tensors[id].origins[..]);
        numbers(first.unwrap_or_default()).collect()
    }

    fn launch(
        &self,
        kernel: usize,
        grid: &[manifest::Size],
        call: &graph::Step,
        plan: &Plan,
    ) -> Option<Site> {
        let name = &self.manifest.kernels[kernel].name;
        let (tensors, launch) = plan.launches().find(|it| it.1.name == *name)?;
        let (f, cost) = (&launch.function, work::cost(tensors, &launch.function, self.shapes));
        let own = plan.whole.args.iter().chain(&plan.whole.results);
        let outer: HashMap<_, _> = own.zip(call.operands.iter().chain(&call.results)).collect();
        let access = |is_written: bool| {
            let outer = &outer;
            move |(&id, &bytes): (&TensorId, &u64)| Access {
                role: outer.get(&id).map_or("intermediate".into(), |&&id| self.role(id)),
                ty: self.shapes.ty(&tensors[id].ty).to_string(),
                bytes,
                is_written,
            }
        };
        let read = f.args.iter().zip(&cost.read).map(access(false));
        let written = f.results.iter().zip(&cost.written).map(access(true));
        Some(Site::Launch {
            kernel,
            workgroups: grid.iter().map(|it| self.shapes.expression(it) as u64).product(),
            operations: self.operations(call),
            tensors: read.chain(written).filter(|access| access.bytes > 0).collect(),
            work: cost.work.clone(),
        })
    }

    fn role(&self, id: TensorId) -> String {
        let (main, manifest) = (&self.trace.main, self.manifest);
        // The variables follow the inputs, and the outputs.
        let among = |ids: &[TensorId], name: &str, own: usize| {
            let position = ids.iter().position(|&known| known == id)?;
            Some(match position.checked_sub(own) {
                Some(variable) => format!("variable {variable}"),
                None => format!("{name} {position}"),
            })
        };
        if matches!(main.tensors[id].definition, Definition::Weight(_) | Definition::Literal(_)) {
            return "weight".into();
        }
        among(&main.body.args, "input", manifest.inputs.len())
            .or_else(|| among(&main.body.results, "output", manifest.outputs.len()))
            .unwrap_or_else(|| "intermediate".into())
    }
}
