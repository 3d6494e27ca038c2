//! What a physical device can do: its version, limits and optional features.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ash::{khr, vk};

use super::instance::Instance;
use super::{failed, offers, unavailable};
use crate::Error;

pub struct Abilities {
    pub name: String,
    pub is_cpu: bool,
    pub version: u32,
    pub limits: vk::PhysicalDeviceLimits,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    pub max_buffer_bytes: u64,
    /// The sizes that a pipeline can be sure to get.
    pub subgroup_sizes: RangeInclusive<u32>,
    /// The most subgroups in a workgroup, if a pipeline can ask for their size.
    pub max_sized_subgroups: Option<u32>,
    /// M, N and K of a subgroup's products of f16 matrices, summed in f32.
    pub matrix_shapes: Vec<[u32; 3]>,
    pub denorm_independence: vk::ShaderFloatControlsIndependence,
    pub rounding_independence: vk::ShaderFloatControlsIndependence,
    /// Features and properties, as the specification names them.
    names: BTreeSet<String>,
}

/// The features to turn on, and the extensions that go with them.
#[derive(Default)]
pub struct Features {
    pub v10: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub v13: vk::PhysicalDeviceVulkan13Features<'static>,
    pub matrices: vk::PhysicalDeviceCooperativeMatrixFeaturesKHR<'static>,
    pub has_matrix_extension: bool,
    pub is_portability_subset: bool,
}

impl Features {
    /// Links the structures that the device knows. It can be done only once.
    pub fn chain(&mut self, version: u32) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.v10);
        if version >= vk::API_VERSION_1_2 {
            chain = chain.push_next(&mut self.v11).push_next(&mut self.v12);
        }
        if version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut self.v13);
        }
        if self.has_matrix_extension {
            chain = chain.push_next(&mut self.matrices);
        }
        chain
    }
}

impl Abilities {
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn of(instance: &Instance, device: vk::PhysicalDevice) -> Result<(Self, Features), Error> {
        // SAFETY: the device is one of this instance's.
        let (v10, memory) = unsafe {
            (
                instance.raw.get_physical_device_properties(device),
                instance.raw.get_physical_device_memory_properties(device),
            )
        };
        let name = v10.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned();
        let version = v10.api_version.min(instance.version);
        if version < vk::API_VERSION_1_1 {
            return Err(unavailable(format!("{name} is older than Vulkan 1.1")));
        }

        let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
        let mut allocations = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut floats = vk::PhysicalDeviceFloatControlsProperties::default();
        let mut v13 = vk::PhysicalDeviceVulkan13Properties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default()
            .push_next(&mut subgroups)
            .push_next(&mut allocations);
        if version >= vk::API_VERSION_1_2 {
            chain = chain.push_next(&mut floats);
        }
        if version >= vk::API_VERSION_1_3 {
            chain = chain.push_next(&mut v13);
        }
        // SAFETY: the chain has only structures of the device's version.
        unsafe { instance.raw.get_physical_device_properties2(device, &mut chain) };

        let mut names = property_names(&subgroups, &floats);
        let features = choose_features(instance, device, version, &mut names)?;
        let compute = vk::ShaderStageFlags::COMPUTE;
        let can_ask = names.contains("subgroupSizeControl")
            && v13.required_subgroup_size_stages.contains(compute);
        let (usual, least, most) =
            (subgroups.subgroup_size, v13.min_subgroup_size, v13.max_subgroup_size);
        let abilities = Self {
            name,
            is_cpu: v10.device_type == vk::PhysicalDeviceType::CPU,
            version,
            limits: v10.limits,
            memory,
            max_buffer_bytes: match v13.max_buffer_size {
                0 => allocations.max_memory_allocation_size,
                limit => allocations.max_memory_allocation_size.min(limit),
            },
            subgroup_sizes: if can_ask { least..=most } else { usual..=usual },
            max_sized_subgroups: can_ask.then_some(v13.max_compute_workgroup_subgroups),
            matrix_shapes: match names.contains("cooperativeMatrix") {
                true => matrix_shapes(instance, device)?,
                false => Vec::new(),
            },
            denorm_independence: floats.denorm_behavior_independence,
            rounding_independence: floats.rounding_mode_independence,
            names,
        };
        Ok((abilities, features))
    }
}

/// Those that the device has, of the features that shaders use. Others, such as robust buffer
/// access, may cost time.
fn choose_features(
    instance: &Instance,
    device: vk::PhysicalDevice,
    version: u32,
    names: &mut BTreeSet<String>,
) -> Result<Features, Error> {
    // SAFETY: the device is one of this instance's.
    let extensions = unsafe { instance.raw.enumerate_device_extension_properties(device) };
    let extensions = extensions.map_err(failed("listing the device's extensions"))?;
    let none = || Features {
        has_matrix_extension: version >= vk::API_VERSION_1_3
            && offers(&extensions, khr::cooperative_matrix::NAME),
        is_portability_subset: offers(&extensions, khr::portability_subset::NAME),
        ..Features::default()
    };
    let (mut found, mut chosen) = (none(), none());
    let mut chain = found.chain(version);
    // SAFETY: the chain has only structures that the device knows.
    unsafe { instance.raw.get_physical_device_features2(device, &mut chain) };
    found.v10 = chain.features;

    macro_rules! choose {
        ($($group:ident.$field:ident => $name:literal,)*) => {$(
            chosen.$group.$field = found.$group.$field;
            names.extend((found.$group.$field == vk::TRUE).then(|| $name.into()));
        )*};
    }
    choose! {
        v10.shader_float64 => "shaderFloat64",
        v10.shader_int64 => "shaderInt64",
        v10.shader_int16 => "shaderInt16",
        v11.storage_buffer16_bit_access => "storageBuffer16BitAccess",
        v11.uniform_and_storage_buffer16_bit_access => "uniformAndStorageBuffer16BitAccess",
        v11.variable_pointers_storage_buffer => "variablePointersStorageBuffer",
        v11.variable_pointers => "variablePointers",
        v12.shader_float16 => "shaderFloat16",
        v12.shader_int8 => "shaderInt8",
        v12.storage_buffer8_bit_access => "storageBuffer8BitAccess",
        v12.uniform_and_storage_buffer8_bit_access => "uniformAndStorageBuffer8BitAccess",
        v12.shader_buffer_int64_atomics => "shaderBufferInt64Atomics",
        v12.shader_subgroup_extended_types => "shaderSubgroupExtendedTypes",
        v12.scalar_block_layout => "scalarBlockLayout",
        v12.uniform_buffer_standard_layout => "uniformBufferStandardLayout",
        v12.buffer_device_address => "bufferDeviceAddress",
        v12.vulkan_memory_model => "vulkanMemoryModel",
        v12.vulkan_memory_model_device_scope => "vulkanMemoryModelDeviceScope",
        v13.subgroup_size_control => "subgroupSizeControl",
        v13.compute_full_subgroups => "computeFullSubgroups",
        v13.shader_integer_dot_product => "shaderIntegerDotProduct",
        v13.maintenance4 => "maintenance4",
        matrices.cooperative_matrix => "cooperativeMatrix",
    }
    Ok(chosen)
}

fn property_names(
    subgroups: &vk::PhysicalDeviceSubgroupProperties,
    floats: &vk::PhysicalDeviceFloatControlsProperties,
) -> BTreeSet<String> {
    use vk::SubgroupFeatureFlags as Group;
    let mut names = BTreeSet::new();
    for (operation, name) in [
        (Group::BASIC, "BASIC"),
        (Group::VOTE, "VOTE"),
        (Group::ARITHMETIC, "ARITHMETIC"),
        (Group::BALLOT, "BALLOT"),
        (Group::SHUFFLE, "SHUFFLE"),
        (Group::SHUFFLE_RELATIVE, "SHUFFLE_RELATIVE"),
        (Group::CLUSTERED, "CLUSTERED"),
        (Group::QUAD, "QUAD"),
    ] {
        if subgroups.supported_operations.contains(operation) {
            names.insert(format!("VK_SUBGROUP_FEATURE_{name}_BIT"));
        }
    }
    macro_rules! controls {
        ($($name:literal: $($field:ident)*,)*) => {$(
            for (width, has) in [16, 32, 64].into_iter().zip([$(floats.$field),*]) {
                names.extend((has == vk::TRUE).then(|| format!("shader{}Float{width}", $name)));
            }
        )*};
    }
    controls! {
        "DenormPreserve": shader_denorm_preserve_float16 shader_denorm_preserve_float32
            shader_denorm_preserve_float64,
        "DenormFlushToZero": shader_denorm_flush_to_zero_float16
            shader_denorm_flush_to_zero_float32 shader_denorm_flush_to_zero_float64,
        "SignedZeroInfNanPreserve": shader_signed_zero_inf_nan_preserve_float16
            shader_signed_zero_inf_nan_preserve_float32 shader_signed_zero_inf_nan_preserve_float64,
        "RoundingModeRTE": shader_rounding_mode_rte_float16 shader_rounding_mode_rte_float32
            shader_rounding_mode_rte_float64,
        "RoundingModeRTZ": shader_rounding_mode_rtz_float16 shader_rounding_mode_rtz_float32
            shader_rounding_mode_rtz_float64,
    }
    names
}

fn matrix_shapes(instance: &Instance, device: vk::PhysicalDevice) -> Result<Vec<[u32; 3]>, Error> {
    let functions = khr::cooperative_matrix::Instance::new(&instance.entry, &instance.raw);
    let mut matrices = vk::PhysicalDeviceCooperativeMatrixPropertiesKHR::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut matrices);
    // SAFETY: the device has the extension.
    unsafe { instance.raw.get_physical_device_properties2(device, &mut chain) };
    if !matrices.cooperative_matrix_supported_stages.contains(vk::ShaderStageFlags::COMPUTE) {
        return Ok(Vec::new());
    }
    // SAFETY: the device has the extension.
    let shapes = unsafe { functions.get_physical_device_cooperative_matrix_properties(device) };
    let (half, single) = (vk::ComponentTypeKHR::FLOAT16, vk::ComponentTypeKHR::FLOAT32);
    let sides = |shape: vk::CooperativeMatrixPropertiesKHR| {
        let types = [shape.a_type, shape.b_type, shape.c_type, shape.result_type];
        (types == [half, half, single, single] && shape.scope == vk::ScopeKHR::SUBGROUP)
            .then_some([shape.m_size, shape.n_size, shape.k_size])
    };
    Ok(shapes.map_err(failed("listing the matrix shapes"))?.into_iter().filter_map(sides).collect())
}
