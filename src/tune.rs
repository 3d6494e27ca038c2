//! Tuning files: for each kind of kernel, the schedule that was measured to be fastest.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde_json::{Value, json};

use crate::error::{Diagnostic, Error, ErrorKind, Result};
use crate::fuse::Generator;
use crate::graph::{Graph, TensorId};
use crate::session::Session;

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

/// What decides a kernel's best schedule. It leaves out the fused arithmetic, so that an entry
/// outlasts small changes to a model and to the compiler.
pub fn key(generator: Generator, function: &Graph) -> String {
    let Graph { tensors, body } = function;
    let types = |ids: &[TensorId]| {
        let all = ids.iter().map(|&id| tensors[id].ty.to_string().replace("tensor", ""));
        all.collect::<Vec<_>>().join(" ")
    };
    let nests = body.nests().into_iter().map(|id| tensors.nest(id));
    let loops = { nests }.find(|nest| nest.reduction.is_some()).map(|nest| nest.extents());
    let loops: Vec<String> = loops.iter().flatten().map(ToString::to_string).collect();
    let (name, loops) = (generator.name(), loops.join(", "));
    format!("{name} [{loops}] {} -> {}", types(&body.args), types(&body.results))
}

/// After the kernels are generated: refuses a file for another machine, and says what went unused.
pub fn check(session: &Session) -> Result<()> {
    let (tuning, choices) = (&session.options.tuning, session.choices.borrow());
    let (own_target, own_arch) = (session.options.target.name(), session.machine.arch);
    if let Some([target, arch, _]) = &tuning.machine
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
    let (used, all) = (tuning.schedules.iter().filter(is_used).count(), tuning.schedules.len());
    if used < all {
        let message = format!("only {used} of the tuning file's {all} schedules fit these kernels");
        session.notes.borrow_mut().push(Diagnostic::note(message, None));
    }
    Ok(())
}
