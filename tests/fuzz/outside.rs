//! Runs `tosac` and Arm's reference model. Each is a process, so a crash ends only that.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use melior::Context;
use melior::dialect::DialectRegistry;
use melior::ir::Module;
use melior::ir::operation::{OperationLike, OperationPrintingFlags};

use tosac::runtime::Bundle;

use crate::array::Array;

const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The results, or what went wrong.
pub type Outcome = Result<Vec<Array>, String>;

/// The folder of the programs of tosa-tools, if `.venv` has it.
pub fn find_reference() -> Option<PathBuf> {
    let pythons = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".venv/lib")).ok()?;
    let folders =
        pythons.flatten().map(|python| python.path().join("site-packages/tosa_tools/bin"));
    folders.into_iter().find(|folder| folder.join("tosa_reference_model").is_file())
}

/// The target under test. Without fusion, programs always run as PTX.
pub fn target() -> String {
    std::env::var("TOSAC_FUZZ_TARGET").unwrap_or("ptx".into())
}

pub fn target_has_f64() -> bool {
    let is_portable = std::env::var("TOSAC_FUZZ_ARCH").is_ok_and(|arch| arch == "vulkan1.1");
    !is_portable && !["metal", "wgsl", "glsl", "hlsl"].contains(&target().as_str())
}

/// `arch` is the NVIDIA architecture to use unless another is asked for.
fn target_words(target: &str, arch: &str) -> String {
    let asked = std::env::var("TOSAC_FUZZ_ARCH").ok().filter(|_| target == self::target());
    let arch = asked.or(["ptx", "cuda"].contains(&target).then(|| arch.into()));
    let arch = arch.map(|arch| format!(" --arch {arch}")).unwrap_or_default();
    format!("--target {target}{arch}")
}

/// The words after `tosac` that run `model.mlir` on `input0.npy`...
pub fn run_words(target: &str, arch: &str, inputs: usize) -> String {
    let inputs: String = (0..inputs).map(|i| format!(" --input input{i}.npy")).collect();
    let device = if ["spirv", "wgsl", "glsl", "hlsl"].contains(&target) { "vulkan" } else { "sim" };
    format!("run model.mlir --device {device} {}{inputs}", target_words(target, arch))
}

fn tosac(words: &str) -> Result<Command, String> {
    let tosac = std::env::var_os("TOSAC").unwrap_or(env!("CARGO_BIN_EXE_tosac").into());
    let mut command = Command::new(std::path::absolute(tosac).map_err(|error| error.to_string())?);
    command.args(words.split(' '));
    Ok(command)
}

/// Compiles `model.mlir` to `bundle`, and returns the schedules of its kernels.
pub fn compile(folder: &Path, target: &str, arch: &str) -> Result<Vec<String>, String> {
    run(&mut tosac(&format!("model.mlir -o bundle {}", target_words(target, arch)))?, folder)?;
    let bundle = Bundle::load(folder.join("bundle")).map_err(|error| error.to_string())?;
    Ok(bundle.manifest().kernels.iter().map(|kernel| kernel.schedule.clone()).collect())
}

pub fn run_tosac(folder: &Path, words: &str, output: &str, results: usize) -> Outcome {
    run(tosac(words)?.args(["--output-dir", output]), folder)?;
    (0..results).map(|i| Array::read(&folder.join(output).join(format!("output{i}.npy")))).collect()
}

/// Runs a program that has no arguments.
pub fn run_reference(tools: &Path, folder: &Path, text: &str, results: usize) -> Outcome {
    fs::write(folder.join("reference.mlir"), generic_form(text)).expect("the folder is writable");
    let mut translate = Command::new(tools.join("tosa-translate"));
    run(translate.args(["--serialize", "reference.mlir", "-o", "reference.tosa"]), folder)?;
    let each = |name: fn(usize) -> String| (0..results).map(name).collect::<Vec<_>>();
    let files = each(|i| format!("reference{i}.npy"));
    let description = serde_json::json!({
        "tosa_file": "reference.tosa",
        "ifm_name": [],
        "ifm_file": [],
        "ofm_name": each(|i| format!("TosaOutput_{i}")),
        "ofm_file": files,
    });
    fs::write(folder.join("reference.json"), description.to_string()).expect("it is writable");
    let mut model = Command::new(tools.join("tosa_reference_model"));
    model.args(["--test_desc", "./reference.json", "--tosa_level", "NONE"]);
    // When it fails it starts gdb on itself, if it finds one.
    run(model.env("PATH", "/dev/null").env("OMP_NUM_THREADS", "1"), folder)?;
    files.iter().map(|file| Array::read(&folder.join(file))).collect()
}

/// The reference's MLIR is newer than ours, and shares only this form with it.
fn generic_form(text: &str) -> String {
    let registry = DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    let context = Context::new_with_registry(&registry, false);
    let module = Module::parse(&context, text).expect("MLIR reads what the builder prints");
    let flags = OperationPrintingFlags::new().print_generic_operation_form();
    module.as_operation().to_string_with_flags(flags).expect("the text is UTF-8")
}

fn run(command: &mut Command, folder: &Path) -> Result<(), String> {
    let log = File::create(folder.join("log")).expect("the folder is writable");
    command.current_dir(folder).stdout(log.try_clone().expect("the log opens twice")).stderr(log);
    let mut child = command.spawn().map_err(|error| format!("{command:?}: {error}"))?;
    let started = Instant::now();
    let status = loop {
        match child.try_wait().expect("it is our child") {
            Some(status) => break status,
            None if started.elapsed() < TIME_LIMIT => std::thread::sleep(Duration::from_millis(1)),
            None => {
                child.kill().and_then(|()| child.wait()).expect("it is our child");
                return Err(format!("it did not finish in {TIME_LIMIT:?}"));
            }
        }
    };
    if status.success() {
        return Ok(());
    }
    let log = fs::read(folder.join("log")).unwrap_or_default();
    let log = String::from_utf8_lossy(&log);
    Err(format!("{status}\n{}", log.lines().take(4).collect::<Vec<_>>().join("\n")))
}
