//! The registers that a thread of each kernel takes, as NVIDIA's and AMD's tools count them.

use std::collections::{BTreeMap, BTreeSet};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use tosac::runtime::Bundle;

use crate::cli::{Failure, print};

/// By the kernel's name.
pub type Counts = BTreeMap<String, u32>;

struct Tool {
    target: &'static str,
    program: &'static str,
    source: &'static str,
    flags: &'static [&'static str],
    arch_flag: &'static str,
    /// What comes before a kernel's name in its report, and before the count.
    marks: [&'static str; 2],
    /// The most code that it compiles in a second or two.
    quick_bytes: usize,
}

const NVIDIA_MARKS: [&str; 2] = ["Compiling entry function '", ": Used "];

const TOOLS: [Tool; 3] = [
    Tool {
        target: "ptx",
        program: "ptxas",
        source: "kernels.ptx",
        flags: &["--verbose"],
        arch_flag: "-arch",
        marks: NVIDIA_MARKS,
        quick_bytes: 256 << 10,
    },
    Tool {
        target: "cuda",
        program: "nvcc",
        source: "kernels.cu",
        flags: &["--cubin", "--resource-usage"],
        arch_flag: "-arch",
        marks: NVIDIA_MARKS,
        quick_bytes: 32 << 10,
    },
    Tool {
        target: "hip",
        program: "hipcc",
        source: "kernels.hip",
        flags: &["--cuda-device-only", "-c", "-O3", "-Rpass-analysis=kernel-resource-usage"],
        arch_flag: "--offload-arch",
        marks: ["Function Name: ", " VGPRs: "],
        quick_bytes: 32 << 10,
    },
];

/// Unless they are `required`, there are none where the tool is missing, slow or fails.
pub fn count(bundle: &Bundle, required: bool) -> Result<Counts, Failure> {
    let manifest = bundle.manifest();
    let files: BTreeSet<_> = manifest.kernels.iter().map(|kernel| &kernel.file).collect();
    let code: Vec<&[u8]> = files.into_iter().map(|file| &bundle.code()[file][..]).collect();
    let tool = TOOLS.iter().find(|tool| tool.target == manifest.target);
    let why = match tool {
        Some(tool) if tool.is_installed() => {
            if !required && code.iter().map(|code| code.len()).sum::<usize>() > tool.quick_bytes {
                let program = tool.program;
                print::note(format_args!(
                    "--registers has {program} count this bundle's registers"
                ));
                return Ok(Counts::new());
            }
            let each = code.iter().map(|code| tool.count(code, &manifest.arch));
            match each.collect::<io::Result<Vec<_>>>() {
                Ok(counts) => return Ok(counts.into_iter().flatten().collect()),
                Err(error) => format!("{} failed: {error}", tool.program),
            }
        }
        _ if !required => return Ok(Counts::new()),
        Some(tool) => format!("{} is not on PATH", tool.program),
        None => format!("tosac knows no tool for the target {:?}", manifest.target),
    };
    let message = format!("cannot count registers: {why}");
    if required {
        return Err(Failure::refused(message));
    }
    print::note(message);
    Ok(Counts::new())
}

impl Tool {
    fn is_installed(&self) -> bool {
        let file = format!("{}{}", self.program, env::consts::EXE_SUFFIX);
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path).any(|folder| folder.join(&file).is_file())
    }

    fn count(&self, code: &[u8], arch: &str) -> io::Result<Counts> {
        // nvcc and hipcc hand their arguments to a shell, and this one comes from a file.
        if !arch.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(io::Error::other(format!("{arch:?} is not an architecture")));
        }
        let folder = tempfile::tempdir()?;
        let source = folder.path().join(self.source);
        fs::write(&source, code)?;
        let output = Command::new(self.program)
            .args(self.flags)
            .args([&format!("{}={arch}", self.arch_flag), "-o"])
            .args([source.with_extension("cubin"), source])
            .stdin(Stdio::null())
            .output()?;
        let report = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        if !output.status.success() {
            let first = report.lines().find(|line| line.contains("error"));
            let first = first.or(report.lines().next()).map(String::from);
            return Err(io::Error::other(first.unwrap_or(output.status.to_string())));
        }
        let entry = |entry: &str| {
            let count = first_word(entry.split_once(self.marks[1])?.1).parse().ok()?;
            Some((first_word(entry).into(), count))
        };
        Ok(report.split(self.marks[0]).skip(1).filter_map(entry).collect())
    }
}

fn first_word(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or_default()
}
