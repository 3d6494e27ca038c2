//! The Vulkan loader, found at run time, and the devices that it lists.

use std::sync::{LazyLock, Mutex};

use ash::{ext, khr, vk};

use super::validation::{self, LAYER, Listener};
use super::{failed, offers, unavailable};
use crate::Error;
use crate::device::gpu::library::{Library, Symbols};

static LOADER: LazyLock<Result<ash::Entry, Error>> = LazyLock::new(|| {
    let files = ["libvulkan.so.1", "libvulkan.so", "libvulkan.1.dylib", "vulkan-1.dll"];
    let library = Library::open("the Vulkan loader (libvulkan)", &files)?;
    // SAFETY: ash has the function's type from the registry, and the library stays loaded.
    unsafe {
        let get_instance_proc_addr = library.function("vkGetInstanceProcAddr")?;
        Ok(ash::Entry::from_static_fn(ash::StaticFn { get_instance_proc_addr }))
    }
});

const LOADER_WITH_SETTINGS: u32 = vk::make_api_version(0, 1, 3, 272);

/// Older loaders load and unload drivers without a lock of their own.
pub static LOADING: Mutex<()> = Mutex::new(());

pub struct Instance {
    pub entry: ash::Entry,
    pub raw: ash::Instance,
    /// The newest version of Vulkan that may be used through it.
    pub version: u32,
    listener: Option<Listener>,
}

impl Instance {
    pub fn new() -> Result<Self, Error> {
        let entry = LOADER.clone()?;
        let guard = LOADING.lock();
        // SAFETY: these only ask the loader what it has.
        let (version, offered, of_layer) = unsafe {
            (
                entry.try_enumerate_instance_version().ok().flatten(),
                entry.enumerate_instance_extension_properties(None).unwrap_or_default(),
                validation::is_wanted()
                    .then(|| entry.enumerate_instance_extension_properties(Some(LAYER))),
            )
        };
        let version = version.ok_or_else(|| unavailable("the loader is older than Vulkan 1.1"))?;
        let (loader, version) = (version, version.min(vk::API_VERSION_1_3));
        let application = vk::ApplicationInfo::default().engine_name(c"tosac").api_version(version);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        let (mut layers, mut extensions) = (Vec::new(), Vec::new());
        // Without this the loader hides drivers that sit on another API, such as MoltenVK.
        if offers(&offered, khr::portability_enumeration::NAME) {
            extensions.push(khr::portability_enumeration::NAME.as_ptr());
            info.flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
        }

        let no_layer =
            || unavailable(format!("TOSAC_VULKAN_VALIDATE is set, but {LAYER:?} is not installed"));
        let settings = validation::settings();
        let mut new_way = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
        let mut old_way = vk::ValidationFeaturesEXT::default().enabled_validation_features(&[
            vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION,
        ]);
        if let Some(of_layer) = of_layer {
            layers.push(LAYER.as_ptr());
            extensions.push(ext::debug_utils::NAME.as_ptr());
            if offers(&of_layer.map_err(|_| no_layer())?, ext::layer_settings::NAME) {
                // Older loaders refuse the extension's name. The layer reads its settings anyway.
                if loader >= LOADER_WITH_SETTINGS {
                    extensions.push(ext::layer_settings::NAME.as_ptr());
                }
                info = info.push_next(&mut new_way);
            } else {
                extensions.push(ext::validation_features::NAME.as_ptr());
                info = info.push_next(&mut old_way);
            }
        }

        let info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions);
        // SAFETY: all that `info` points to lives to the end of this function.
        let raw = unsafe { entry.create_instance(&info, None) }.map_err(|status| match status {
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => unavailable("the loader finds no driver"),
            vk::Result::ERROR_LAYER_NOT_PRESENT => unavailable(format!(
                "{LAYER:?} is installed but does not load; VK_LOADER_DEBUG=error says why"
            )),
            _ => failed("starting Vulkan")(status),
        })?;
        drop(guard);
        let mut instance = Self { entry, raw, version, listener: None };
        if !layers.is_empty() {
            instance.listener = Some(Listener::new(&instance.entry, &instance.raw)?);
        }
        Ok(instance)
    }

    /// Discrete GPUs come first and CPUs last but for what is too old, so that device 0 is the one to use.
    pub fn device(&self, index: u32) -> Result<vk::PhysicalDevice, Error> {
        let _guard = LOADING.lock();
        // SAFETY: the instance is valid.
        let mut devices = match unsafe { self.raw.enumerate_physical_devices() } {
            // So the loader says that no driver has found its hardware.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            listed => listed.map_err(failed("listing the devices"))?,
        };
        devices.sort_by_key(|&device| {
            // SAFETY: the device is one of this instance's.
            let properties = unsafe { self.raw.get_physical_device_properties(device) };
            match properties.device_type {
                _ if properties.api_version < vk::API_VERSION_1_1 => 3,
                vk::PhysicalDeviceType::DISCRETE_GPU => 0,
                vk::PhysicalDeviceType::CPU => 2,
                _ => 1,
            }
        });
        devices.get(index as usize).copied().ok_or_else(|| {
            unavailable(format!(
                "the drivers find {}, so there is no device {index}",
                devices.len()
            ))
        })
    }

    /// Fails with what the validation layer has said since the last check.
    pub fn check(&self) -> Result<(), Error> {
        self.listener.as_ref().map_or(Ok(()), Listener::check)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.listener = None;
        let _guard = LOADING.lock();
        // SAFETY: the device that was made from it owned it, and is gone.
        unsafe { self.raw.destroy_instance(None) };
    }
}
