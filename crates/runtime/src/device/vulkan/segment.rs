//! A batch of commands, recorded so that it can run any number of times.

use std::sync::Arc;

use ash::vk::{self, AccessFlags, DescriptorType, PipelineStageFlags as Stage};

use super::buffer::{Buffer, Purpose};
use super::command::{Batch, Command, Hazards, Launch, Range};
use super::failed;
use super::gpu::Gpu;
use crate::Error;

const RECORDING: &str = "recording commands";

/// Command buffers, which go with it. Its owner waits for the device before dropping it.
pub struct CommandPool {
    gpu: Arc<Gpu>,
    raw: vk::CommandPool,
}

impl CommandPool {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self, Error> {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(gpu.family);
        // SAFETY: the device has a queue of this family.
        let raw = unsafe { gpu.device.create_command_pool(&info, None) };
        Ok(Self { gpu: gpu.clone(), raw: raw.map_err(failed(RECORDING))? })
    }

    /// The result may be submitted again before it is done.
    pub fn record(
        &mut self,
        body: impl FnOnce(vk::CommandBuffer) -> Result<(), Error>,
    ) -> Result<vk::CommandBuffer, Error> {
        let (device, failed) = (&self.gpu.device, failed(RECORDING));
        let one =
            vk::CommandBufferAllocateInfo::default().command_pool(self.raw).command_buffer_count(1);
        let usage = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        // SAFETY: no other thread has the pool, and the buffer is new.
        let buffer = unsafe {
            let buffer = device.allocate_command_buffers(&one).map_err(&failed)?[0];
            device.begin_command_buffer(buffer, &usage).map_err(&failed)?;
            buffer
        };
        body(buffer)?;
        // SAFETY: it is being recorded.
        unsafe { device.end_command_buffer(buffer) }.map_err(&failed)?;
        self.gpu.check().map(|()| buffer)
    }
}

impl Drop for CommandPool {
    fn drop(&mut self) {
        // SAFETY: its owner has waited for the device.
        unsafe { self.gpu.device.destroy_command_pool(self.raw, None) };
    }
}

/// Its owner waits for the device before dropping it or changing its parameters.
pub struct Segment {
    pub recorded: vk::CommandBuffer,
    pool: CommandPool,
    bindings: Bindings,
    pub batch: Batch,
}

impl Segment {
    /// The buffers of the commands outlive the segment.
    pub fn record(gpu: &Arc<Gpu>, batch: Batch) -> Result<Self, Error> {
        let bindings = Bindings::new(gpu, &batch)?;
        let mut segment =
            Self { recorded: Default::default(), pool: CommandPool::new(gpu)?, bindings, batch };
        let Self { pool, bindings, batch, .. } = &mut segment;
        segment.recorded = pool.record(|buffer| {
            let (device, mut hazards) = (&gpu.device, Hazards::default());
            for command in &batch.commands {
                if hazards.needs_barrier(command) {
                    barrier(device, buffer, Stage::empty(), AccessFlags::empty());
                }
                match command {
                    Command::Launch(launch) => {
                        dispatch(device, buffer, launch, bindings.set(launch)?)
                    }
                    Command::Copy { from, to } => copy(device, buffer, *from, *to),
                }
            }
            // So no segment need know which ran before it.
            barrier(device, buffer, Stage::HOST, AccessFlags::HOST_READ);
            Ok(())
        })?;
        Ok(segment)
    }

    /// They are laid out as the old ones were.
    pub fn set_parameters(&mut self, parameters: Vec<u8>) {
        if let Some(buffer) = &mut self.bindings.parameters {
            buffer.write(0, &parameters);
        }
        self.batch.parameters = parameters;
    }
}

fn dispatch(
    device: &ash::Device,
    buffer: vk::CommandBuffer,
    launch: &Launch,
    set: vk::DescriptorSet,
) {
    let (compute, pipeline, [x, y, z]) =
        (vk::PipelineBindPoint::COMPUTE, &launch.pipeline, launch.grid);
    // SAFETY: the set is full and has the pipeline's layout, and the grid is within the limits.
    unsafe {
        device.cmd_bind_pipeline(buffer, compute, pipeline.raw);
        device.cmd_bind_descriptor_sets(buffer, compute, pipeline.module.layout, 0, &[set], &[]);
        device.cmd_dispatch(buffer, x, y, z);
    }
}

fn copy(device: &ash::Device, buffer: vk::CommandBuffer, from: Range, to: Range) {
    let region =
        vk::BufferCopy { src_offset: from.offset, dst_offset: to.offset, size: from.bytes };
    // SAFETY: the ranges are apart, inside their buffers and not empty.
    unsafe { device.cmd_copy_buffer(buffer, from.buffer, to.buffer, &[region]) };
}

/// Makes all later launches and copies, and `stage` too, wait for all earlier ones.
fn barrier(device: &ash::Device, buffer: vk::CommandBuffer, stage: Stage, access: AccessFlags) {
    let work = Stage::COMPUTE_SHADER | Stage::TRANSFER;
    let writes = AccessFlags::SHADER_WRITE | AccessFlags::TRANSFER_WRITE;
    let reads = AccessFlags::SHADER_READ | AccessFlags::TRANSFER_READ;
    let memory = [vk::MemoryBarrier::default()
        .src_access_mask(writes)
        .dst_access_mask(reads | writes | access)];
    // SAFETY: the buffer is being recorded, and a compute queue has these stages.
    unsafe {
        device.cmd_pipeline_barrier(
            buffer,
            work,
            work | stage,
            Default::default(),
            &memory,
            &[],
            &[],
        )
    };
}

/// The descriptor sets and parameters of a segment's launches.
struct Bindings {
    gpu: Arc<Gpu>,
    pool: vk::DescriptorPool,
    parameters: Option<Buffer>,
}

impl Bindings {
    fn new(gpu: &Arc<Gpu>, batch: &Batch) -> Result<Self, Error> {
        let mut bindings = Self { gpu: gpu.clone(), pool: Default::default(), parameters: None };
        if !batch.parameters.is_empty() {
            let buffer = Buffer::new(gpu, batch.parameters.len() as u64, Purpose::Parameters)?;
            bindings.parameters.insert(buffer).write(0, &batch.parameters);
        }
        let (mut launches, mut operands) = (0, 1);
        for command in &batch.commands {
            if let Command::Launch(launch) = command {
                (launches, operands) = (launches + 1, operands + launch.operands.len() as u32);
            }
        }
        if launches > 0 {
            let sizes = [
                (DescriptorType::STORAGE_BUFFER, operands),
                (DescriptorType::UNIFORM_BUFFER, launches),
            ]
            .map(|(ty, descriptor_count)| vk::DescriptorPoolSize { ty, descriptor_count });
            let info =
                vk::DescriptorPoolCreateInfo::default().max_sets(launches).pool_sizes(&sizes);
            // SAFETY: no count is 0.
            let pool = unsafe { gpu.device.create_descriptor_pool(&info, None) };
            bindings.pool = pool.map_err(failed(RECORDING))?;
        }
        Ok(bindings)
    }

    fn set(&mut self, launch: &Launch) -> Result<vk::DescriptorSet, Error> {
        let layouts = [launch.pipeline.module.set_layout];
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(self.pool)
            .set_layouts(&layouts);
        // SAFETY: no other thread has the pool.
        let set = unsafe { self.gpu.device.allocate_descriptor_sets(&info) }
            .map_err(failed(RECORDING))?[0];
        let bind = |binding, ty, Range { buffer, offset, bytes }| {
            let range = [vk::DescriptorBufferInfo { buffer, offset, range: bytes }];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(binding)
                .descriptor_type(ty)
                .buffer_info(&range);
            // SAFETY: the layout has this binding, and the range is aligned and within the limits.
            unsafe { self.gpu.device.update_descriptor_sets(&[write], &[]) };
        };
        for operand in &launch.operands {
            if let Some(binding) = operand.binding {
                bind(binding, DescriptorType::STORAGE_BUFFER, operand.range);
            }
        }
        if let Some((block, buffer)) = launch.block.as_ref().zip(self.parameters.as_ref()) {
            bind(
                block.binding,
                DescriptorType::UNIFORM_BUFFER,
                buffer.range(block.offset, block.bytes),
            );
        }
        Ok(set)
    }
}

impl Drop for Bindings {
    fn drop(&mut self) {
        // SAFETY: the segment's owner has waited for the device. Destroying null does nothing.
        unsafe { self.gpu.device.destroy_descriptor_pool(self.pool, None) };
    }
}
