//! Compiles a bundle's source, unchanged, into a program for this machine.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::{Bundle, Error, ErrorKind};

const HEADERS: [(&str, &str); 7] = [
    ("threads.h", include_str!("include/threads.h")),
    ("serve.h", include_str!("include/serve.h")),
    ("cuda_words.h", include_str!("include/cuda_words.h")),
    ("cuda_device.h", include_str!("include/cuda_device.h")),
    ("hopper.h", include_str!("include/hopper.h")),
    ("hip/hip_runtime.h", include_str!("include/hip_device.h")),
    ("metal_stdlib", include_str!("include/metal_stdlib")),
];

/// It must be Clang, for the vector types and `_Float16`.
const COMPILERS: [&str; 2] = ["clang++-22", "clang++"];

/// The threads in a subgroup, if this is code that can be compiled here.
pub fn subgroup_size(target: &str, arch: &str) -> Option<u32> {
    match target {
        "hip" if arch.starts_with("gfx9") => Some(64),
        "cuda" | "hip" | "metal" => Some(32),
        _ => None,
    }
}

/// Builds in the folder `dir`, and returns the program's path.
pub fn compile(bundle: &Bundle, dir: &Path) -> Result<PathBuf, Error> {
    let (manifest, main) = (bundle.manifest(), main_file(bundle)?);
    let headers = HEADERS.iter().map(|(name, text)| (format!("include/{name}"), text.as_bytes()));
    let code = bundle.code().iter().map(|(name, text)| (format!("code/{name}"), &text[..]));
    for (name, text) in headers.chain(code).chain([("main.cpp".into(), main.as_bytes())]) {
        let path = dir.join(name);
        (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)))
            .map_err(|error| Error::io("write", &path, error))?;
    }

    let subgroup = subgroup_size(&manifest.target, &manifest.arch).unwrap_or(32);
    let mut flags = format!(
        "-std=c++17 -nostdinc++ -fno-exceptions -O1 -Iinclude -DSUBGROUP_SIZE={subgroup} -fno-strict-aliasing -fsigned-char \
         -U_FORTIFY_SOURCE -w -ferror-limit=3 main.cpp -o kernels"
    );
    // Helpers choose their instructions by this.
    if manifest.target == "hip" && manifest.arch.chars().all(|c| c.is_ascii_alphanumeric()) {
        flags += &format!(" -D__{}__", manifest.arch);
    }
    if cfg!(target_arch = "x86_64") {
        flags += " -march=native";
    }
    if env::var_os("TOSAC_SIM_SANITIZE").is_some_and(|value| value == "1") {
        flags += " -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all";
        // That check keeps frames on a stack of its own, which fibers do not hand over.
        flags += " -fsanitize-address-use-after-return=never";
    } else {
        flags += " -nostdlib++";
    }
    let run = |compiler: &std::ffi::OsStr| {
        Command::new(compiler).args(flags.split_whitespace()).current_dir(dir).output().ok()
    };
    let output = match env::var_os("TOSAC_SIM_CXX") {
        Some(compiler) => run(&compiler),
        None => COMPILERS.iter().find_map(|compiler| run(compiler.as_ref())),
    };
    let output = output.ok_or_else(|| {
        let message = format!(
            "sim needs clang++ to run {} code; install it, or name it in TOSAC_SIM_CXX",
            manifest.target
        );
        Error::new(ErrorKind::Unavailable, message)
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(
            ErrorKind::Fault,
            format!("the code does not compile for sim:\n{said:.4000}"),
        ));
    }
    Ok(dir.join("kernels"))
}

/// Includes the code, and calls each kernel with the arguments that its manifest lists.
fn main_file(bundle: &Bundle) -> Result<String, Error> {
    let manifest = bundle.manifest();
    let is_metal = manifest.target == "metal";
    let mut text = String::from("#include \"serve.h\"\n");
    if manifest.target == "cuda" {
        text += "#include \"cuda_device.h\"\n";
    }
    for file in bundle
        .code()
        .keys()
        .filter(|file| manifest.kernels.iter().any(|kernel| kernel.file == **file))
    {
        let _ = writeln!(text, "#include \"code/{file}\"");
    }
    text += "int main() {\n  sim::serve([](size_t number) {\n";
    for (number, kernel) in manifest.kernels.iter().enumerate() {
        let name = &kernel.name;
        if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Err(Error::new(ErrorKind::Bundle, format!("{name:?} cannot name a kernel")));
        }
        let mut arguments: Vec<String> =
            (0..kernel.bindings.len()).map(|i| format!("sim::arguments[{i}]")).collect();
        let block = format!("sim::arguments[{}]", arguments.len());
        if !kernel.parameters.is_empty() {
            arguments.push(if is_metal { block } else { format!("sim::Block{{{block}.address}}") });
        }
        let first_map = kernel.bindings.len() + 1;
        let maps = (first_map..).take(kernel.tensor_maps.len());
        arguments
            .splice(..0, maps.map(|i| format!("sim::tensor_map<TensorMap>(sim::arguments, {i})")));
        if is_metal {
            arguments.extend((kernel.shared_bytes > 0).then(|| "shared_memory".into()));
            arguments.push("sim::group, sim::thread_number".into());
        }
        let _ = writeln!(text, "    if (number == {number}) {name}({});", arguments.join(", "));
    }
    Ok(text + "  });\n}\n")
}
