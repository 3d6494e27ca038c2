//! A loaded kernel: checked against the device, with the pipelines that were built of it.

use std::sync::Arc;

use ash::vk;

use super::abilities::Abilities;
use super::command::{Batch, Command, Launch, Operand, ParameterBlock};
use super::editor::Editor;
use super::float_controls::ask_for_ieee;
use super::gpu::Gpu;
use super::loop_limit::LoopWatch;
use super::memory::Memory;
use super::pipeline::{Module, Pipeline};
use super::spirv::Needs;
use super::{check_limit, compile, fault, unavailable};
use crate::Error;
use crate::device::Span;
use crate::device::recent::Recent;
use crate::manifest::{Access, Constant, ConstantMeaning, Kernel, Shader};

/// How many sets of constants keep their pipelines.
const KEPT_PIPELINES: usize = 8;

pub struct LoadedKernel {
    pub name: String,
    gpu: Arc<Gpu>,
    shader: Shader,
    accesses: Vec<Access>,
    module: Arc<Module>,
    watch: Option<LoopWatch>,
    /// With the values of their constants. Launches use the latest.
    pipelines: Recent<(Vec<i32>, Arc<Pipeline>)>,
}

impl LoadedKernel {
    pub fn new(gpu: &Arc<Gpu>, target: &str, kernel: &Kernel, code: &[u8]) -> Result<Self, Error> {
        let shader = kernel.shader.clone().expect("the bundle's checks ask for it");
        let words = compile::to_spirv(target, code, &shader.entry_point)?;
        let needs = Needs::of(&words)?;
        check_interface(&needs, &shader)?;
        check_device(&gpu.abilities, needs, kernel, &shader)?;
        let mut module = Editor::new(&words)?;
        ask_for_ieee(&mut module, &shader.entry_point, &gpu.abilities)?;
        let watch = LoopWatch::add(gpu, &mut module, &shader)?;
        let added = watch.as_ref().map(|watch| watch.binding);
        Ok(Self {
            name: kernel.name.clone(),
            gpu: gpu.clone(),
            accesses: kernel.bindings.iter().map(|binding| binding.access).collect(),
            module: Arc::new(Module::new(gpu, &module.finish(), &shader, added)?),
            watch,
            shader,
            pipelines: Recent::new(KEPT_PIPELINES),
        })
    }

    /// `threads` is the workgroup's size with these values. Returns the pipeline that had to go.
    pub fn specialize(
        &mut self,
        threads: [u32; 3],
        values: &[i32],
    ) -> Result<Option<Arc<Pipeline>>, Error> {
        if self.pipelines.promote(|(built_with, _)| built_with == values) {
            return Ok(None);
        }
        check_threads(&self.gpu.abilities, threads, self.shader.subgroup_size)?;
        let pipeline = Pipeline::new(&self.module, &self.shader, values)?;
        Ok(self.pipelines.push((values.to_vec(), Arc::new(pipeline))).map(|(_, oldest)| oldest))
    }

    pub fn launch(
        &mut self,
        batch: &mut Batch,
        memory: &Memory,
        grid: [u32; 3],
        spans: &[Span],
        parameters: &[i32],
    ) -> Result<(), Error> {
        let limits = &self.gpu.abilities.limits;
        for (count, limit) in grid.into_iter().zip(limits.max_compute_work_group_count) {
            let is_set = |it: &Constant| it.meaning == ConstantMeaning::WorkgroupSize;
            let what = match self.shader.constants.iter().any(is_set) {
                true => "workgroups in a row at this workgroup_size",
                false => "workgroups in a row",
            };
            check_limit(count.into(), what, "maxComputeWorkGroupCount", limit)?;
        }
        let (mut operands, mut values) = (Vec::with_capacity(spans.len()), Vec::new());
        for ((&span, slot), &access) in spans.iter().zip(&self.shader.slots).zip(&self.accesses) {
            check_operand(limits, span, slot.binding.is_some())
                .map_err(|e| e.context(&slot.name))?;
            if slot.binding.is_none() {
                values.extend(memory.address(span).to_le_bytes());
            }
            operands.push(Operand { range: memory.words(span), access, binding: slot.binding });
        }
        operands.extend(self.watch.as_ref().map(LoopWatch::operand));
        values.extend(parameters.iter().flat_map(|value| value.to_le_bytes()));
        values.resize(values.len().max(1).next_multiple_of(16), 0);

        let block = self.shader.parameter_block.as_ref().and_then(|slot| slot.binding);
        let block = block.map(|binding| {
            let alignment = limits.min_uniform_buffer_offset_alignment as usize;
            let offset = batch.parameters.len().next_multiple_of(alignment);
            batch.parameters.resize(offset, 0);
            batch.parameters.extend(&values);
            ParameterBlock { binding, offset: offset as u64, bytes: values.len() as u64 }
        });
        let pipeline = self.pipelines.latest().expect("a plan specializes its kernels").1.clone();
        batch.commands.push(Command::Launch(Launch { pipeline, grid, operands, block }));
        Ok(())
    }

    /// Fails if the driver has cut its loops short since the last check. The device is idle.
    pub fn check_loops(&mut self) -> Result<(), Error> {
        let checked = self.watch.as_mut().map_or(Ok(()), LoopWatch::check);
        checked.map_err(|error| error.context(format!("kernel {}", self.name)))
    }
}

fn check_interface(needs: &Needs, shader: &Shader) -> Result<(), Error> {
    if !needs.entry_points.contains(&shader.entry_point) {
        return Err(fault(format!("the code has no compute entry point {}", shader.entry_point)));
    }
    let slots = || shader.slots.iter().chain(&shader.parameter_block);
    match needs.bindings.iter().find(|&&used| slots().all(|slot| slot.binding != Some(used))) {
        Some(used) => Err(fault(format!("the code has binding {used}, and the manifest does not"))),
        None => Ok(()),
    }
}

fn check_device(
    able: &Abilities,
    needs: Needs,
    kernel: &Kernel,
    shader: &Shader,
) -> Result<(), Error> {
    let Needs { minor_version, mut features, shared_bytes, .. } = needs;
    let newest = match vk::api_version_minor(able.version) {
        1 => 3,
        2 => 5,
        _ => 6,
    };
    if minor_version > newest {
        let message = format!("it is SPIR-V 1.{minor_version}, and the device takes 1.{newest}");
        return Err(unavailable(message));
    }
    let buffers = shader.slots.iter().filter(|slot| slot.binding.is_some()).count() as u64;
    let addresses = shader.slots.len() as u64 - buffers;
    features.extend((addresses > 0).then(|| "bufferDeviceAddress".into()));
    features.extend(shader.subgroup_size.map(|_| "computeFullSubgroups".into()));
    let missing: Vec<String> = features.into_iter().filter(|name| !able.has(name)).collect();
    if !missing.is_empty() {
        let missing = missing.join(", ");
        let way_out =
            if missing.contains("Float64") { "; --narrow-f64 computes f64 in f32" } else { "" };
        return Err(unavailable(format!("it needs {missing}, which the device lacks{way_out}")));
    }
    let limits = &able.limits;
    check_limit(
        shared_bytes.max(kernel.shared_bytes.into()),
        "bytes of shared memory",
        "maxComputeSharedMemorySize",
        limits.max_compute_shared_memory_size,
    )?;
    check_limit(
        buffers,
        "storage buffers",
        "maxPerStageDescriptorStorageBuffers",
        limits.max_per_stage_descriptor_storage_buffers,
    )?;
    check_limit(
        8 * addresses + 4 * kernel.parameters.len() as u64,
        "bytes of parameters",
        "maxUniformBufferRange",
        limits.max_uniform_buffer_range,
    )
}

fn check_threads(able: &Abilities, threads: [u32; 3], subgroup: Option<u32>) -> Result<(), Error> {
    for (count, limit) in threads.into_iter().zip(able.limits.max_compute_work_group_size) {
        check_limit(count.into(), "threads in a row", "maxComputeWorkGroupSize", limit)?;
    }
    let all = threads.into_iter().map(u64::from).fold(1, u64::saturating_mul);
    let limit = able.limits.max_compute_work_group_invocations;
    check_limit(all, "threads in a workgroup", "maxComputeWorkGroupInvocations", limit)?;

    let Some(size) = subgroup else { return Ok(()) };
    if !able.subgroup_sizes.contains(&size) {
        let (least, most) = able.subgroup_sizes.clone().into_inner();
        let has = if least == most { least.to_string() } else { format!("{least} to {most}") };
        return Err(unavailable(format!(
            "it needs subgroups of {size}, and the device's have {has}"
        )));
    }
    let limit = able.max_sized_subgroups.unwrap_or(u32::MAX);
    check_limit(all / u64::from(size), "subgroups", "maxComputeWorkgroupSubgroups", limit)
}

fn check_operand(
    limits: &vk::PhysicalDeviceLimits,
    span: Span,
    is_bound: bool,
) -> Result<(), Error> {
    let mut alignment = 4;
    if is_bound {
        let (bytes, limit) = (span.bytes.next_multiple_of(4), limits.max_storage_buffer_range);
        check_limit(bytes, "bytes in one binding", "maxStorageBufferRange", limit)?;
        alignment = limits.min_storage_buffer_offset_alignment.max(alignment);
    }
    if span.bytes > 0 && !span.offset.is_multiple_of(alignment) {
        let offset = span.offset;
        let message =
            format!("it is at offset {offset}, and the device needs a multiple of {alignment}");
        return Err(unavailable(message));
    }
    Ok(())
}
