//! WGSL, GLSL and HLSL, which naga writes from a module of the portable profile.

use naga::back::{glsl, hlsl, wgsl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{
    BinaryOperator, Expression, GlobalVariable, Handle, Module, ResourceBinding, ShaderStage,
};
use tosac_runtime::manifest::{Shader, Slot};

use super::threads::UNIFORM;
use crate::error::{Error, Result};
use crate::options::Target;

fn failed(error: impl std::fmt::Debug) -> Error {
    Error::internal(format!("naga cannot translate a kernel: {error:?}"))
}

fn slots(shader: &mut Shader) -> impl Iterator<Item = (u32, &mut Slot)> {
    let all = shader.slots.iter_mut().chain(&mut shader.parameter_block);
    all.filter_map(|slot| Some((slot.binding?, slot)))
}

fn bindings(module: &Module) -> impl Iterator<Item = ResourceBinding> {
    module.global_variables.iter().filter_map(|(_, variable)| variable.binding)
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The last word between `mark` and the `end` that follows it.
fn name_after(text: &str, mark: &str, end: &str) -> Option<String> {
    words(text.split_once(mark)?.1.split_once(end)?.0).next_back().map(String::from)
}

/// Returns the text, and gives `shader` the names as it spells them.
pub fn translate(target: Target, words: &[u32], shader: &mut Shader) -> Result<String> {
    let options =
        naga::front::spv::Options { adjust_coordinate_space: false, ..Default::default() };
    let mut module =
        naga::front::spv::Frontend::new(words.iter().copied(), &options).parse().map_err(failed)?;
    if target == Target::Wgsl {
        drop_short_circuits(&mut module);
    }
    let info = Validator::new(
        ValidationFlags::all(),
        Capabilities::default() | Capabilities::SHADER_FLOAT16 | Capabilities::SUBGROUP,
    )
    .validate(&module)
    .map_err(failed)?;
    match target {
        Target::Wgsl => as_wgsl(&module, &info, shader),
        Target::Glsl => as_glsl(&module, &info, shader),
        _ => as_hlsl(&module, &info, shader),
    }
}

/// Chromium makes a branch of each `&&` and `||`, and SwiftShader takes gigabytes for a loop of many.
fn drop_short_circuits(module: &mut Module) {
    let functions = module.functions.iter_mut();
    for (_, expression) in functions.flat_map(|(_, it)| it.expressions.iter_mut()) {
        if let Expression::Binary { op, .. } = expression {
            *op = match *op {
                BinaryOperator::LogicalAnd => BinaryOperator::And,
                BinaryOperator::LogicalOr => BinaryOperator::InclusiveOr,
                other => other,
            };
        }
    }
}

fn as_wgsl(module: &Module, info: &ModuleInfo, shader: &mut Shader) -> Result<String> {
    let text = wgsl::write_string(module, info, wgsl::WriterFlags::empty()).map_err(failed)?;
    for (binding, slot) in slots(shader) {
        slot.name =
            name_after(&text, &format!("@binding({binding})"), ":").unwrap_or(slot.name.clone());
    }
    let entry = text.split_once("@compute").and_then(|(_, rest)| name_after(rest, "fn ", "("));
    shader.entry_point = entry.ok_or_else(|| failed("it wrote no entry point"))?;
    let text = with_uniform_built_ins(&text).unwrap_or(text);
    let text = with_uniform_loads(&text).unwrap_or(text);
    // naga does not write this yet.
    let uses_subgroups = text.contains("@builtin(subgroup_size)");
    Ok(if uses_subgroups { format!("enable subgroups;\n{text}") } else { text })
}

/// naga's entry point copies built-ins to private variables, and calls the kernel. WGSL allows a barrier
/// under a test of one only if it comes as a parameter, so one of that name hides the variable.
fn with_uniform_built_ins(text: &str) -> Option<String> {
    let (functions, entry) = text.split_once("@compute")?;
    let passed = |(built_in, ty): (&str, &str)| {
        let own = name_after(entry, &format!("@builtin({built_in})"), ":")?;
        let variable = words(entry.split_once(&format!(" = {own};"))?.0).next_back()?;
        Some((format!("{variable}: {ty}"), own))
    };
    let uniform =
        [("workgroup_id", "vec3<u32>"), ("subgroup_size", "u32"), ("num_subgroups", "u32")];
    let (parameters, arguments): (Vec<_>, Vec<_>) = uniform.into_iter().filter_map(passed).unzip();
    let kernel = words(entry.split_once("();")?.0).next_back()?;
    let head = format!("fn {kernel}({})", parameters.join(", "));
    let functions = functions.replace(&format!("fn {kernel}()"), &head);
    Some(format!(
        "{functions}@compute{}",
        entry.replace("();", &format!("({});", arguments.join(", ")))
    ))
}

/// SPIR-V has nothing that naga would turn into `workgroupUniformLoad`, so a function stands in for that.
fn with_uniform_loads(text: &str) -> Option<String> {
    let (before, rest) = text.split_once(&format!("fn {UNIFORM}("))?;
    let after = rest.split_once("\n}\n")?.1;
    Some(format!(
        "{before}var<workgroup> uniform_word: u32;

fn {UNIFORM}(value: u32, thread: u32) -> u32 {{
    if thread == 0u {{
        uniform_word = value;
    }}
    return workgroupUniformLoad(&uniform_word);
}}
{after}"
    ))
}

fn as_glsl(module: &Module, info: &ModuleInfo, shader: &mut Shader) -> Result<String> {
    let options = glsl::Options {
        version: glsl::Version::Desktop(450),
        writer_flags: glsl::WriterFlags::empty(),
        binding_map: bindings(module).map(|each| (each, each.binding as u8)).collect(),
        zero_initialize_workgroup_memory: false,
    };
    let entry_point = std::mem::replace(&mut shader.entry_point, "main".into());
    let stage =
        glsl::PipelineOptions { shader_stage: ShaderStage::Compute, entry_point, multiview: None };
    let mut text = String::new();
    let writer = glsl::Writer::new(&mut text, module, info, &options, &stage, Default::default());
    let blocks = writer.and_then(|mut writer| writer.write()).map_err(failed)?.uniforms;
    for (binding, slot) in slots(shader) {
        let is_own = |handle: Handle<GlobalVariable>| {
            module.global_variables[handle].binding.is_some_and(|it| it.binding == binding)
        };
        let block = blocks.iter().find(|(handle, _)| is_own(**handle));
        slot.name = block.map_or(slot.name.clone(), |(_, name)| name.clone());
    }
    Ok(text)
}

fn as_hlsl(module: &Module, info: &ModuleInfo, shader: &mut Shader) -> Result<String> {
    let register = |each: ResourceBinding| {
        (each, hlsl::BindTarget { register: each.binding, ..Default::default() })
    };
    // The kernels' indices stay inside their arrays, and their loops end.
    let options = hlsl::Options {
        binding_map: bindings(module).map(register).collect(),
        zero_initialize_workgroup_memory: false,
        restrict_indexing: false,
        force_loop_bounding: false,
        ..Default::default()
    };
    let (mut text, stage) = (String::new(), hlsl::PipelineOptions::default());
    let written = hlsl::Writer::new(&mut text, &options, &stage).write(module, info, None);
    let entry = written.map_err(failed)?.entry_point_names.pop();
    shader.entry_point = entry.ok_or_else(|| failed("it wrote no entry point"))?.map_err(failed)?;
    for (binding, slot) in slots(shader) {
        let marks = ['t', 'u', 'b'].map(|kind| format!(": register({kind}{binding})"));
        let name = marks.iter().find_map(|mark| words(text.split_once(mark)?.0).next_back());
        slot.name = name.map_or(slot.name.clone(), String::from);
    }
    Ok(text)
}
