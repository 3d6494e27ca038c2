//! A kernel's code file as SPIR-V.

use std::process::Command;
use std::{fs, io};

use super::{fault, spirv, unavailable};
use crate::Error;

const GLSLANG: &str = "glslangValidator";

pub fn to_spirv(target: &str, code: &[u8], entry_point: &str) -> Result<Vec<u32>, Error> {
    match target {
        "wgsl" => with_naga(&String::from_utf8_lossy(code)),
        "glsl" => with_glslang(code, &[]),
        "hlsl" => with_glslang(code, &["-D", "-e", entry_point]),
        _ => spirv::words(code),
    }
}

fn with_glslang(source: &[u8], flags: &[&str]) -> Result<Vec<u32>, Error> {
    let folder = tempfile::tempdir();
    let folder = folder.map_err(|error| Error::io("write in", &std::env::temp_dir(), error))?;
    let [input, output] = ["source", "module.spv"].map(|name| folder.path().join(name));
    fs::write(&input, source).map_err(|error| Error::io("write", &input, error))?;
    let done = Command::new(GLSLANG)
        .current_dir(&folder)
        .args(["-V", "--target-env", "vulkan1.1", "-S", "comp", "-o", "module.spv"])
        .args(flags)
        .arg("source")
        .output()
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => unavailable(format!(
                "GLSL and HLSL need {GLSLANG} on PATH; Debian has it in glslang-tools"
            )),
            _ => unavailable(format!("cannot run {GLSLANG}: {error}")),
        })?;
    if !done.status.success() {
        let log = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
        return Err(fault(format!("{GLSLANG} refuses it:\n{}", log.trim())));
    }
    spirv::words(&fs::read(&output).map_err(|error| Error::io("read", &output, error))?)
}

#[cfg(feature = "wgsl")]
fn with_naga(source: &str) -> Result<Vec<u32>, Error> {
    use naga::back::spv;
    use naga::valid::{Capabilities, ValidationFlags, Validator};

    let refused = |log: String| fault(format!("naga refuses it:\n{}", log.trim()));
    // naga has subgroups, and does not yet take the line that browsers need for them.
    let source = &source.replace("enable subgroups;", "");
    let module = naga::front::wgsl::parse_str(source);
    let module = module.map_err(|error| refused(error.emit_to_string(source)))?;
    let optional = Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP;
    let info = Validator::new(ValidationFlags::all(), Capabilities::default() | optional)
        .validate(&module);
    let info = info.map_err(|error| refused(error.emit_to_string(source)))?;
    // The kernels write shared memory before they read it, and their loops end. Drivers take
    // minutes over the code that naga would add for these.
    let options = spv::Options {
        lang_version: (1, 3),
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        force_loop_bounding: false,
        ..spv::Options::default()
    };
    let words = spv::write_vec(&module, &info, &options, None);
    Ok(without_shared_strides(&words.map_err(|error| refused(error.to_string()))?))
}

/// naga gives every array a stride, which Vulkan forbids for one in shared memory.
#[cfg(feature = "wgsl")]
fn without_shared_strides(words: &[u32]) -> Vec<u32> {
    const STRUCT: u32 = 30;
    const POINTER: u32 = 32;
    const DECORATE: u32 = 71;
    const WORKGROUP: u32 = 4;
    const ARRAY_STRIDE: u32 = 6;

    let (header, mut rest) = words.split_at(5);
    let mut all = Vec::new();
    while let Some((one, later)) = rest.first().map(|first| rest.split_at(*first as usize >> 16)) {
        all.push((one[0] & 0xffff, one));
        rest = later;
    }
    let is_only_shared = |ty: u32| {
        all.iter().any(|(op, one)| *op == POINTER && one[2..] == [WORKGROUP, ty])
            && !all.iter().any(|(op, one)| *op == STRUCT && one[2..].contains(&ty))
    };
    let kept = all
        .iter()
        .filter(|(op, one)| !(*op == DECORATE && one[2] == ARRAY_STRIDE && is_only_shared(one[1])));
    header.iter().chain(kept.flat_map(|(_, one)| *one)).copied().collect()
}

#[cfg(not(feature = "wgsl"))]
fn with_naga(_: &str) -> Result<Vec<u32>, Error> {
    Err(unavailable("WGSL needs tosac-runtime built with its feature `wgsl`"))
}
