//! Tuning files: for each kind of kernel, the schedule that was measured to be fastest.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::error::{Diagnostic, Error, ErrorKind, Result};

const FORMAT_VERSION: u64 = 2;

/// Between a key's outline and its digest. A key with no digest is for every kernel with that outline,
/// as all keys of format 1 are.
pub(crate) const DIGEST_MARK: &str = " #";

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
        self.schedules.get(key).or_else(|| self.schedules.get(outline(key))).map(String::as_str)
    }
}

fn outline(key: &str) -> &str {
    key.split_once(DIGEST_MARK).map_or(key, |(outline, _)| outline)
}

/// Today's name of a schedule in a file of format 1.
fn migrated(name: &str) -> String {
    let name = name.replace("matrix units", "MMA");
    let name = name.replace("tensor copies and warpgroups", "TMA and wgmma");
    match name.strip_suffix(" slices of the depth").and_then(|rest| rest.rsplit_once(", ")) {
        Some((start, slices)) => format!("{start}, split-K in {slices} slices"),
        None => name,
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
        let version = file["format_version"].as_u64();
        match version {
            Some(1..=FORMAT_VERSION) => {}
            Some(newer @ 3..) => {
                let message = format!("a tuning file of format {newer}, which needs a newer tosac");
                return Err(Error::unsupported(message));
            }
            _ => return Err(wrong("it has no format_version".into())),
        }
        let field = |name: &str| file[name].as_str().map(String::from);
        let machine = field("target").zip(field("arch"));
        let machine =
            machine.map(|(target, arch)| [target, arch, field("device").unwrap_or_default()]);
        let mut schedules: BTreeMap<String, String> =
            serde_json::from_value(file["schedules"].clone())
                .map_err(|error| wrong(format!("its schedules: {error}")))?;
        if version == Some(1) {
            schedules.values_mut().for_each(|name| *name = migrated(name));
        }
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
        // `sm_90a` is the same GPU as `sm_90`, and has all its schedules.
        let same_gpu = [own_arch, own_arch.strip_suffix('a').unwrap_or(own_arch)];
        if let Some([target, arch, _]) = &self.machine
            && (target != own_target || !same_gpu.contains(&arch.as_str()))
        {
            let message = format!(
                "the tuning file is for --target {target} --arch {arch}, not {own_target} and {own_arch}"
            );
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let is_used = |(key, schedule): &(&String, &String)| {
            let is_for =
                |choice: &&Choice| [&choice.key, outline(&choice.key)].contains(&key.as_str());
            choices.iter().filter(is_for).any(|choice| choice.schedules.contains(schedule))
        };
        let (used, all) = (self.schedules.iter().filter(is_used).count(), self.schedules.len());
        let message = format!("only {used} of the tuning file's {all} schedules fit these kernels");
        Ok((used < all).then(|| Diagnostic::note(message, None)))
    }
}
