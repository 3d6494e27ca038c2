//! Tuning files: for each kind of kernel, the schedule that was measured to be fastest.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::error::{Diagnostic, Error, ErrorKind, Result};

const FORMAT_VERSION: u64 = 1;

/// What `tosac tune` found. It parses from and prints as the file's text.
#[derive(Clone, Debug, Default)]
pub struct Tuning {
    /// The target, the architecture and the device that it was measured on.
    machine: Option<[String; 3]>,
    schedules: BTreeMap<String, String>,
}

/// A kernel, the key of its entry in a tuning file, and its schedules. The default is first.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Choice {
    pub kernel: String,
    pub key: String,
    pub schedules: Vec<String>,
}

impl Tuning {
    #[doc(hidden)]
    pub fn new(machine: Option<[String; 3]>, schedules: BTreeMap<String, String>) -> Tuning {
        Tuning { machine, schedules }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.schedules.is_empty()
    }

    pub(crate) fn schedule(&self, key: &str) -> Option<&str> {
        self.schedules.get(key).map(String::as_str)
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut file = json!({"format_version": FORMAT_VERSION, "schedules": self.schedules});
        for (field, value) in
            ["target", "arch", "device"].into_iter().zip(self.machine.iter().flatten())
        {
            file[field] = value.as_str().into();
        }
        writeln!(f, "{file:#}")
    }
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Tuning> {
        let wrong = |why: String| Error::invalid(format!("not a tuning file: {why}"));
        let file: Value = serde_json::from_str(text).map_err(|error| wrong(error.to_string()))?;
        match file["format_version"].as_u64() {
            Some(FORMAT_VERSION) => {}
            Some(newer @ 2..) => {
                let message = format!("a tuning file of format {newer}, which needs a newer tosac");
                return Err(Error::unsupported(message));
            }
            _ => return Err(wrong("it has no format_version".into())),
        }
        let field = |name: &str| file[name].as_str().map(String::from);
        let machine = field("target").zip(field("arch"));
        let machine =
            machine.map(|(target, arch)| [target, arch, field("device").unwrap_or_default()]);
        let schedules = serde_json::from_value(file["schedules"].clone())
            .map_err(|error| wrong(format!("its schedules: {error}")))?;
        Ok(Tuning { machine, schedules })
    }
}

impl Tuning {
    /// Refuses a file for another machine. Says how much of it went unused, if any did.
    pub(crate) fn check(
        &self,
        [own_target, own_arch]: [&str; 2],
        choices: &[Choice],
    ) -> Result<Option<Diagnostic>> {
        if let Some([target, arch, _]) = &self.machine
            && (target != own_target || arch != own_arch)
        {
            let message = format!(
                "the tuning file is for --target {target} --arch {arch}, not {own_target} and {own_arch}"
            );
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let is_used = |(key, schedule): &(&String, &String)| {
            choices.iter().any(|choice| choice.key == **key && choice.schedules.contains(schedule))
        };
        let (used, all) = (self.schedules.iter().filter(is_used).count(), self.schedules.len());
        let message = format!("only {used} of the tuning file's {all} schedules fit these kernels");
        Ok((used < all).then(|| Diagnostic::note(message, None)))
    }
}
