//! Shader modules, and the pipelines that specialize them.

use std::sync::Arc;

use ash::vk;

use super::failed;
use super::gpu::Gpu;
use crate::Error;
use crate::device::gpu::library::c_string;
use crate::manifest::Shader;

/// A kernel's code and the layout of its bindings.
pub struct Module {
    gpu: Arc<Gpu>,
    code: vk::ShaderModule,
    pub set_layout: vk::DescriptorSetLayout,
    pub layout: vk::PipelineLayout,
}

impl Module {
    /// The code and the shader were checked against each other and against the device. `added`
    /// is the binding of a storage buffer that the code has beyond the shader's.
    pub fn new(
        gpu: &Arc<Gpu>,
        words: &[u32],
        shader: &Shader,
        added: Option<u32>,
    ) -> Result<Self, Error> {
        let describe = |binding: Option<u32>, ty| {
            let binding = vk::DescriptorSetLayoutBinding::default()
                .binding(binding?)
                .descriptor_type(ty)
                .descriptor_count(1);
            Some(binding.stage_flags(vk::ShaderStageFlags::COMPUTE))
        };
        let buffers = shader
            .slots
            .iter()
            .map(|it| it.binding)
            .chain([added])
            .map(|it| describe(it, vk::DescriptorType::STORAGE_BUFFER));
        let block = shader
            .parameter_block
            .iter()
            .map(|it| describe(it.binding, vk::DescriptorType::UNIFORM_BUFFER));
        let bindings: Vec<_> = buffers.chain(block).flatten().collect();

        let (device, failed) = (&gpu.device, failed("loading the code"));
        let (code, set_layout, layout) = Default::default();
        let mut module = Self { gpu: gpu.clone(), code, set_layout, layout };
        // SAFETY: the bindings differ and are within the limits. A bundle's code is trusted.
        unsafe {
            let info = vk::ShaderModuleCreateInfo::default().code(words);
            let code = device.create_shader_module(&info, None);
            module.code = code.unwrap_or_default();
            // The layer's words say more than a status does.
            gpu.check().and(code.map_err(&failed))?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            module.set_layout =
                device.create_descriptor_set_layout(&info, None).map_err(&failed)?;
            let sets = [module.set_layout];
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets);
            module.layout = device.create_pipeline_layout(&info, None).map_err(&failed)?;
        }
        gpu.check().map(|()| module)
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let device = &self.gpu.device;
        // SAFETY: its pipelines are gone, since they hold it. Destroying null does nothing.
        unsafe {
            device.destroy_pipeline_layout(self.layout, None);
            device.destroy_descriptor_set_layout(self.set_layout, None);
            device.destroy_shader_module(self.code, None);
        }
    }
}

pub struct Pipeline {
    pub module: Arc<Module>,
    pub raw: vk::Pipeline,
}

impl Pipeline {
    /// `values` has one for each of the shader's constants, and gives a workgroup that fits.
    pub fn new(module: &Arc<Module>, shader: &Shader, values: &[i32]) -> Result<Self, Error> {
        let gpu = &module.gpu;
        let entries: Vec<_> = (0..)
            .zip(&shader.constants)
            .map(|(index, it)| vk::SpecializationMapEntry {
                constant_id: it.id,
                offset: 4 * index,
                size: 4,
            })
            .collect();
        let data: Vec<u8> = values.iter().flat_map(|value| value.to_ne_bytes()).collect();
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let name = c_string(shader.entry_point.as_bytes())?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module.code)
            .name(&name)
            .specialization_info(&constants);
        let mut subgroups = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = shader.subgroup_size {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            if gpu.abilities.max_sized_subgroups.is_some() {
                subgroups.required_subgroup_size = size;
                stage = stage.push_next(&mut subgroups);
            }
        }
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(module.layout);
        // SAFETY: the module has this entry point, and the device all that it needs.
        let built =
            unsafe { gpu.device.create_compute_pipelines(Default::default(), &[info], None) };
        let built = built.map(|built| Self { module: module.clone(), raw: built[0] });
        gpu.check().and(built.map_err(|(_, status)| failed("building its pipeline")(status)))
    }
}

impl PartialEq for Pipeline {
    fn eq(&self, other: &Self) -> bool {
        self.raw == other.raw
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: each segment that uses it holds it, until the device is done.
        unsafe { self.module.gpu.device.destroy_pipeline(self.raw, None) };
    }
}
