//! Khronos's validation layer, whose warnings and errors fail the call that caused them.

use std::ffi::{CStr, c_void};
use std::sync::{Mutex, PoisonError};
use std::{env, mem};

use ash::{ext, vk};

use super::{failed, fault};
use crate::Error;

pub const LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The layer's later versions follow a shader's accesses only on request, and by default go
/// quiet about a fault that they have reported often.
const SETTINGS: [(&CStr, &vk::Bool32); 3] = [
    (c"validate_sync", &vk::TRUE),
    (c"syncval_shader_accesses_heuristic", &vk::TRUE),
    (c"enable_message_limit", &vk::FALSE),
];

type Messages = Mutex<Vec<String>>;

pub fn is_wanted() -> bool {
    env::var_os("TOSAC_VULKAN_VALIDATE").is_some_and(|value| !value.is_empty() && value != "0")
}

pub fn settings() -> [vk::LayerSettingEXT<'static>; 3] {
    SETTINGS.map(|(name, value)| vk::LayerSettingEXT {
        value_count: 1,
        p_values: std::ptr::from_ref(value).cast(),
        ..vk::LayerSettingEXT::default()
            .layer_name(LAYER)
            .setting_name(name)
            .ty(vk::LayerSettingTypeEXT::BOOL32)
    })
}

/// Gathers what the layer says. It must be dropped before its instance.
pub struct Listener {
    functions: ext::debug_utils::Instance,
    messenger: vk::DebugUtilsMessengerEXT,
    /// Boxed, since the layer keeps its address.
    messages: Box<Messages>,
}

impl Listener {
    /// The instance has `VK_EXT_debug_utils`.
    pub fn new(entry: &ash::Entry, instance: &ash::Instance) -> Result<Self, Error> {
        use vk::{
            DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type,
        };
        let messages = Box::<Messages>::default();
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Type::GENERAL | Type::VALIDATION | Type::PERFORMANCE)
            .pfn_user_callback(Some(hear))
            .user_data(std::ptr::from_ref(&*messages).cast_mut().cast());
        let functions = ext::debug_utils::Instance::new(entry, instance);
        // SAFETY: the messages outlive the messenger.
        let messenger = unsafe { functions.create_debug_utils_messenger(&info, None) };
        let messenger = messenger.map_err(failed("listening to the validation layer"))?;
        Ok(Self { functions, messenger, messages })
    }

    /// Fails with what was said since the last check.
    pub fn check(&self) -> Result<(), Error> {
        let said = mem::take(&mut *self.messages.lock().unwrap_or_else(PoisonError::into_inner));
        match &said[..] {
            [] => Ok(()),
            [only] => Err(fault(format!("Vulkan validation: {only}"))),
            [first, rest @ ..] => {
                Err(fault(format!("Vulkan validation: {first}\n(and {} more)", rest.len())))
            }
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // No call is left to fail, and this is when a leak shows.
        if let Err(error) = self.check() {
            eprintln!("{error}");
        }
        // SAFETY: the instance is still there, and nothing else is using it.
        unsafe { self.functions.destroy_debug_utils_messenger(self.messenger, None) };
    }
}

unsafe extern "system" fn hear(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    messages: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid data with terminated strings, and the listener's own pointer.
    let (name, text, messages) = unsafe {
        (
            (*data).message_id_name_as_c_str(),
            (*data).message_as_c_str(),
            &*messages.cast::<Messages>(),
        )
    };
    // The loader speaks of how the machine is set up, such as of drivers for absent hardware.
    if name != Some(c"Loader Message") {
        let [name, text] = [name, text].map(|part| part.unwrap_or_default().to_string_lossy());
        messages.lock().unwrap_or_else(PoisonError::into_inner).push(format!("{name}: {text}"));
    }
    vk::FALSE
}
