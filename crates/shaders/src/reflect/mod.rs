//! What a host must know to run a compute module.

mod declarations;
mod report;
mod resources;
mod types;
mod values;

use std::collections::{BTreeMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};

use crate::error::{Error, Result, require};
use crate::module::{Id, Module, Scalar, uses};
pub use report::{
    Access, AddressSpace, Constant, Descriptor, Kernel, Member, Reflection, Resource,
    SpecializationConstant, Value,
};
use values::{Lane, Values};

/// Each is followed through the whole module.
const MAX_ENTRY_POINTS: usize = 256;

/// Each of `constants` is a specialization constant's name or id, and the value to give it.
pub fn reflect(module: &Module, constants: &[(String, String)]) -> Result<Reflection> {
    let entries: Vec<_> = module.all(Op::EntryPoint).collect();
    let count = entries.len();
    require!(count <= MAX_ENTRY_POINTS, Limit, "it has more than {MAX_ENTRY_POINTS} entry points");
    let is_compute = |entry: &Instruction| {
        entry.operands[0] == Operand::ExecutionModel(ExecutionModel::GLCompute)
    };
    let has_compute = entries.iter().any(|entry| is_compute(entry));
    require!(has_compute, Unsupported, "it has no compute shader (GLCompute)");

    let describe = |constants| -> Result<Vec<Kernel>> {
        let values = Values::new(module, constants)?;
        let found = resources::find(module, &values, count)?;
        let used: Vec<_> = entries.iter().map(|entry| used_by(module, entry, &found)).collect();
        let computes = entries.iter().zip(&used).filter(|(entry, _)| is_compute(entry));
        let kernels = computes.map(|(entry, own)| {
            // A resource that nothing uses is still part of the interface.
            let is_listed = |id: &Id| own.contains(id) || !used.iter().any(|ids| ids.contains(id));
            let resources = found.resources.iter().filter(|(id, _)| is_listed(id));
            kernel(module, entry, &values, &resources.collect(), &found.constants)
        });
        kernels.collect()
    };
    let kernels = describe(constants).map_err(|error| match error {
        // The values are to blame if the defaults are fine.
        Error::Invalid(why) | Error::Unsupported(why) | Error::Limit(why)
            if !constants.is_empty() && describe(&[]).is_ok() =>
        {
            Error::Constant(format!("with these constants, {why}"))
        }
        error => error,
    })?;
    let capability = |declared: &Instruction| declared.operands[0].to_string();
    let capabilities = module.all(Op::Capability).map(capability).collect();
    Ok(Reflection { spirv_version: module.version(), capabilities, kernels })
}

/// The resources that an entry point or anything it calls refers to.
fn used_by(module: &Module, entry: &Instruction, found: &resources::Found) -> HashSet<Id> {
    let (mut used, mut visited) = (HashSet::new(), HashSet::new());
    let mut pending: Vec<Id> = uses(entry).collect();
    while let Some(id) = pending.pop() {
        if found.resources.contains_key(&id) {
            used.insert(id);
        } else if module.definition(id).class.opcode == Op::Function && visited.insert(id) {
            // Debug information mentions variables that the function never touches.
            let code = module.body(id).filter(|it| !is_debug_information(module, it));
            pending.extend(code.flat_map(uses));
        }
    }
    used
}

fn is_debug_information(module: &Module, instruction: &Instruction) -> bool {
    instruction.class.opcode == Op::ExtInst && {
        let set = module.definition(instruction.operands[0].unwrap_id_ref());
        set.operands[0].unwrap_literal_string().starts_with("NonSemantic.")
    }
}

fn kernel(
    module: &Module,
    entry: &Instruction,
    values: &Values,
    resources: &BTreeMap<&Id, &Resource>,
    specialization_constants: &[SpecializationConstant],
) -> Result<Kernel> {
    let name = entry.operands[2].unwrap_literal_string();
    let axes = workgroup(module, entry.operands[1].unwrap_id_ref(), values)
        .ok_or_else(|| Error::Invalid(format!("cannot work out the workgroup size of {name:?}")))?;
    let [x, y, z] = axes.map(|axis| axis.ty.integer(axis.bits));
    let is_size = [x, y, z].iter().all(|size| (1..=u32::MAX.into()).contains(size));
    require!(is_size, Invalid, "the workgroup size of {name:?} is {x}x{y}x{z}");

    let those = |test: fn(&Resource) -> bool| -> Vec<Resource> {
        resources.values().filter(|resource| test(resource)).map(|&it| it.clone()).collect()
    };
    let mut bindings = those(|resource| resource.descriptor.is_some());
    bindings.sort_by_key(|resource| resource.descriptor.as_ref().map(|it| (it.set, it.binding)));
    Ok(Kernel {
        name: name.into(),
        workgroup_size: [x, y, z].map(|size| size as u32),
        workgroup_size_ids: axes.map(|axis| axis.spec_id),
        shared_bytes: shared_bytes(module, resources)
            .ok_or_else(|| Error::Limit("the size of its shared memory overflows".into()))?,
        bindings,
        push_constants: those(|resource| resource.address_space == AddressSpace::PushConstant),
        shared_variables: those(|resource| resource.address_space == AddressSpace::Workgroup),
        constants: named_constants(module, values),
        specialization_constants: specialization_constants.to_vec(),
    })
}

fn workgroup(module: &Module, function: Id, values: &Values) -> Option<[Lane; 3]> {
    // The built-in constant overrides the execution mode.
    let is_built_in = |id: &Id| {
        module.decoration(*id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
    };
    let constants = module.globals().filter(|global| global.class.opcode.is_constant());
    if let Some(id) = constants.flat_map(|constant| constant.result_id).find(is_built_in) {
        return values.get(id)?.try_into().ok();
    }
    let axis = |operand: &Operand| match *operand {
        Operand::LiteralBit32(size) => {
            Some(Lane { ty: Scalar::Unsigned(32), bits: size.into(), spec_id: None })
        }
        _ => values.scalar(operand.id_ref_any()?),
    };
    module.globals().find_map(|mode| match &mode.operands[..] {
        [
            Operand::IdRef(target),
            Operand::ExecutionMode(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId),
            x,
            y,
            z,
        ] if *target == function => Some([axis(x)?, axis(y)?, axis(z)?]),
        _ => None,
    })
}

/// Shared variables lie apart, except those declared as blocks, which all start at one place.
fn shared_bytes(module: &Module, resources: &BTreeMap<&Id, &Resource>) -> Option<u64> {
    let (mut apart, mut blocks) = (0_u64, 0);
    for (&&id, resource) in resources {
        if resource.address_space == AddressSpace::Workgroup {
            let pointer = module.definition(module.definition(id).result_type?);
            if uses(pointer).any(|ty| module.is_decorated(ty, Decoration::Block)) {
                blocks = resource.bytes?.max(blocks);
            } else {
                apart = apart.checked_add(resource.bytes?)?;
            }
        }
    }
    apart.checked_add(blocks)
}

fn named_constants(module: &Module, values: &Values) -> Vec<Constant> {
    let describe = |constant: &Instruction| {
        let id = constant.result_id.filter(|_| values::spec_id(module, constant).is_none())?;
        let (name, lane) = (module.name(id)?.into(), values.scalar(id)?);
        Some(Constant { name, ty: lane.ty.to_string(), value: value(lane.ty, lane.bits) })
    };
    module.globals().filter_map(describe).collect()
}

fn value(ty: Scalar, bits: u64) -> Value {
    match ty {
        Scalar::Bool => Value::Bool(bits != 0),
        Scalar::Signed(_) => Value::Signed(ty.sign_extend(bits)),
        Scalar::Unsigned(_) => Value::Unsigned(bits),
        // By way of its shortest text, so that an f32's 0.1 stays 0.1.
        Scalar::Float(_) => match ty.text(bits).parse::<f64>() {
            Ok(number) if number.is_finite() => Value::Float(number),
            _ => Value::NotFinite(ty.text(bits)),
        },
    }
}
