//! The compiler's options, set by name.

use std::ffi::c_char;

use tosac::Cache;
use tosac_c::arguments::{Place, create, given, text};
use tosac_c::error::{Error, Kind, Status, free, guard};
use tosac_c::program::Device;

use crate::refusal;

/// `tosac_options`.
#[derive(Default)]
pub struct Options {
    set: tosac::Options,
    names_target: bool,
    device: Option<Device>,
    pub cache: Option<Cache>,
}

impl Options {
    /// What was set, and for the rest what suits the device.
    pub fn settled(&self) -> Result<tosac::Options, Error> {
        let mut options = self.set.clone();
        if let Some(device) = &self.device {
            if !self.names_target {
                options.target = device.target().parse().map_err(refusal)?;
            }
            options.arch = options.arch.or_else(|| device.arch(options.target.name()));
        }
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let wrong = |why| Err(Error::new(Kind::Usage, format!("{name} is '{value}': {why}")));
        match (name, value) {
            ("cache", "false") => self.cache = None,
            ("cache", "true") if self.cache.is_some() => {}
            ("cache", "true") => self.cache = Some(Cache::from_env().map_err(refusal)?),
            ("cache", _) => return wrong("expected true or false"),
            ("cache-dir", "") => return wrong("expected a folder"),
            ("cache-dir", _) => {
                self.cache = Some(Cache::new(value).with_limit_from_env().map_err(refusal)?);
            }
            _ => self.set.set(name, value).map_err(refusal)?,
        }
        self.names_target |= name == "target";
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn tosac_options_new(options: Place<Options>) -> Status {
    guard(|| create("options", options, || Ok(Options::default())))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn tosac_options_set(
    options: Option<&mut Options>,
    name: *const c_char,
    value: *const c_char,
) -> Status {
    // SAFETY: the header asks for text.
    guard(|| unsafe { given("options", options)?.set(text("name", name)?, text("value", value)?) })
}

#[unsafe(no_mangle)]
extern "C" fn tosac_options_set_device(
    options: Option<&mut Options>,
    device: Option<&Device>,
) -> Status {
    guard(|| {
        let options = given("options", options)?;
        given("device", device).map(|device| options.device = Some(device.clone()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn tosac_options_free(options: Option<Box<Options>>) {
    free(options);
}
