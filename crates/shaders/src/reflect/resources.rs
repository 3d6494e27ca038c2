//! Asks spirq for a module's resources and specialization constants.

use std::collections::BTreeMap;

use rspirv::spirv::Decoration;
use spirq::parse::Instrs;
use spirq::prelude::{AccessType, DescriptorType, ReflectConfig, Type, Variable};
use spirq::reflect::ReflectIntermediate;
use spirq::ty::StorageClass;

use super::declarations::{declarations, is_resource};
use super::report::{Access, AddressSpace, Descriptor, Member, Resource, SpecializationConstant};
use super::types::{Layout, spell};
use super::value;
use super::values::Values;
use crate::error::{Error, Result, require};
use crate::guard::without_panic;
use crate::module::{Id, Module};

pub struct Found {
    pub resources: BTreeMap<Id, Resource>,
    pub constants: Vec<SpecializationConstant>,
}

pub fn find(module: &Module, values: &Values, copies: usize) -> Result<Found> {
    let words = declarations(module, values, copies)?;
    let mut config = ReflectConfig::new();
    config.ref_all_rscs(true);
    let read = || -> spirq::error::Result<_> {
        let mut reading = ReflectIntermediate::new(&config)?;
        reading.parse_global_declrs(&mut Instrs::new(&words[5..])?)?;
        let entries = reading.collect_entry_points()?;
        Ok((reading, entries))
    };
    let unreadable = |why: &str| {
        Error::Invalid(format!(
            "its declarations cannot be read{:.200}",
            why.escape_debug().to_string()
        ))
    };
    let (reading, entries) = without_panic(read)
        .ok_or_else(|| unreadable(""))?
        .map_err(|error| unreadable(&format!(": {error}")))?;

    let mut resources = BTreeMap::new();
    for variable in entries.iter().flat_map(|entry| &entry.vars) {
        let Some(id) = variable.name().and_then(|name| name.parse().ok()) else { continue };
        let resource = match variable {
            Variable::Descriptor { desc_bind, desc_ty, ty, nbind, .. } => {
                let is_bound = module.is_decorated(id, Decoration::Binding);
                require!(is_bound, Invalid, "{} has no binding number", module.describe(id));
                let (kind, space, access) = classify(desc_ty);
                let (set, binding) = desc_bind.into_inner();
                let count = Some(*nbind).filter(|count| *count > 0);
                let descriptor = Some(Descriptor { set, binding, kind, count });
                Resource { descriptor, ..resource(module, id, ty, space, access)? }
            }
            Variable::PushConstant { ty, .. } => {
                resource(module, id, ty, AddressSpace::PushConstant, Access::Read)?
            }
            _ => continue,
        };
        resources.insert(id, resource);
    }
    // spirq reads shared variables, but leaves them out of an entry point.
    for (&id, variable) in reading.var_reg.iter() {
        if variable.store_cls == StorageClass::Workgroup {
            let (ty, space) = (&variable.ptr_ty.pointee_ty, AddressSpace::Workgroup);
            resources.insert(id, resource(module, id, ty, space, Access::ReadWrite)?);
        }
    }
    for id in module.globals().filter(|global| is_resource(global)).flat_map(|it| it.result_id) {
        let is_read = resources.contains_key(&id);
        require!(is_read, Unsupported, "cannot work out the type of {}", module.describe(id));
    }
    Ok(Found { resources, constants: constants(&reading, values) })
}

fn classify(descriptor: &DescriptorType) -> (&'static str, AddressSpace, Access) {
    use AddressSpace::{Storage, Uniform, UniformConstant as Opaque};
    let declared = |access: &AccessType| match access {
        AccessType::ReadOnly => Access::Read,
        AccessType::WriteOnly => Access::Write,
        AccessType::ReadWrite => Access::ReadWrite,
    };
    match descriptor {
        DescriptorType::StorageBuffer(access) => ("storage_buffer", Storage, declared(access)),
        DescriptorType::UniformBuffer() => ("uniform_buffer", Uniform, Access::Read),
        DescriptorType::StorageImage(access) => ("storage_image", Opaque, declared(access)),
        DescriptorType::StorageTexelBuffer(access) => {
            ("storage_texel_buffer", Opaque, declared(access))
        }
        DescriptorType::UniformTexelBuffer() => ("uniform_texel_buffer", Opaque, Access::Read),
        DescriptorType::SampledImage() => ("sampled_image", Opaque, Access::Read),
        DescriptorType::CombinedImageSampler() => ("combined_image_sampler", Opaque, Access::Read),
        DescriptorType::Sampler() => ("sampler", Opaque, Access::Read),
        DescriptorType::InputAttachment(_) => ("input_attachment", Opaque, Access::Read),
        DescriptorType::AccelStruct() => ("acceleration_structure", Opaque, Access::Read),
    }
}

fn resource(
    module: &Module,
    id: Id,
    ty: &Type,
    address_space: AddressSpace,
    access: Access,
) -> Result<Resource> {
    let layout = Layout::of(ty);
    let is_sized = layout.is_some() || address_space == AddressSpace::UniformConstant;
    require!(is_sized, Invalid, "{} has no size that memory can hold", module.describe(id));
    let structure = ty.as_struct();
    let members = structure.iter().flat_map(|structure| &structure.members);
    let places = layout.iter().flat_map(|layout| &layout.members);
    let members = members.zip(places).map(|(member, &(offset, bytes))| Member {
        name: member.name.clone(),
        ty: spell(&member.ty),
        offset,
        bytes,
    });
    Ok(Resource {
        name: module.name(id).or(structure.and_then(|block| block.name())).map(String::from),
        descriptor: None,
        address_space,
        access,
        ty: spell(ty),
        members: members.collect(),
        bytes: layout.as_ref().map(|layout| layout.bytes),
        stride: layout.as_ref().and_then(|layout| layout.stride),
    })
}

fn constants(reading: &ReflectIntermediate, values: &Values) -> Vec<SpecializationConstant> {
    let describe = |(&id, constant): (&Id, &spirq::constant::Constant)| {
        let (spec_id, lane) = (constant.spec_id?, values.scalar(id)?);
        let bytes = constant.value.to_typeless()?;
        let default = bytes.iter().rev().fold(0, |bits, byte| (bits << 8) | u64::from(*byte));
        let found = SpecializationConstant {
            id: spec_id,
            name: constant.name.clone(),
            ty: spell(&constant.ty),
            default: value(lane.ty, default),
            value: value(lane.ty, lane.bits),
        };
        Some(((spec_id, found.name.is_none(), id), found))
    };
    let sorted: BTreeMap<_, _> = reading.interp.iter().filter_map(describe).collect();
    let mut constants: Vec<_> = sorted.into_values().collect();
    // glslang declares an axis of the workgroup again, without its name, for each way it is used.
    constants.dedup_by(|later, first| {
        later.name.is_none() && (later.id, &later.default) == (first.id, &first.default)
    });
    constants
}
