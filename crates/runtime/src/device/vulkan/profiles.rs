//! The profiles that shaders are compiled for, and which of them a device can hold.

use ash::vk;

use super::abilities::Abilities;

/// The most that a kernel of the profile uses. The compiler has the same numbers.
struct Profile {
    name: &'static str,
    version: u32,
    features: &'static [&'static str],
    threads: u32,
    shared_kib: u32,
    buffers: u32,
    matrices: Option<Matrices>,
}

struct Matrices {
    side: u32,
    subgroup_size: u32,
}

/// Vulkan guarantees all this.
const LEAST: Profile = Profile {
    name: "vulkan1.1-min",
    version: vk::API_VERSION_1_1,
    features: &[],
    threads: 128,
    shared_kib: 16,
    buffers: 4,
    matrices: None,
};

const PORTABLE: Profile = Profile { name: "vulkan1.1", threads: 256, buffers: 8, ..LEAST };

/// f64 is not among its features, since a lower profile is no help with that.
const USUAL: Profile = Profile {
    name: "vulkan1.2",
    version: vk::API_VERSION_1_2,
    features: &[
        "shaderInt64",
        "storageBuffer8BitAccess",
        "storageBuffer16BitAccess",
        "bufferDeviceAddress",
        "shaderSignedZeroInfNanPreserveFloat32",
        "VK_SUBGROUP_FEATURE_SHUFFLE_BIT",
    ],
    shared_kib: 32,
    buffers: 16,
    ..PORTABLE
};

const fn with_matrices(name: &'static str, side: u32, subgroup_size: u32) -> Profile {
    let matrices = Some(Matrices { side, subgroup_size });
    Profile { name, version: vk::API_VERSION_1_3, matrices, ..USUAL }
}

/// The fastest is first.
const PROFILES: [Profile; 5] = [
    with_matrices("vulkan1.3-coop16", 16, 32),
    with_matrices("vulkan1.3-coop8", 8, 8),
    USUAL,
    PORTABLE,
    LEAST,
];

impl Profile {
    fn named(name: &str) -> Option<&'static Self> {
        PROFILES.iter().find(|profile| profile.name == name)
    }

    /// Whether the device takes code of this kind at all.
    fn is_understood_by(&self, able: &Abilities) -> bool {
        let has_matrices = |it: &Matrices| {
            able.matrix_sides.contains(&it.side)
                && able.subgroup_sizes.contains(&it.subgroup_size)
                && ["shaderFloat16", "vulkanMemoryModel", "computeFullSubgroups"]
                    .iter()
                    .all(|feature| able.has(feature))
        };
        able.version >= self.version && self.matrices.iter().all(has_matrices)
    }

    /// Whether the device takes every kernel that the profile allows.
    fn fits(&self, able: &Abilities) -> bool {
        let limits = &able.limits;
        let subgroups = self.matrices.as_ref().map_or(0, |it| self.threads / it.subgroup_size);
        self.is_understood_by(able)
            && self.features.iter().all(|feature| able.has(feature))
            && self.threads <= limits.max_compute_work_group_invocations
            && self.threads <= limits.max_compute_work_group_size[0]
            && self.shared_kib * 1024 <= limits.max_compute_shared_memory_size
            && self.buffers <= limits.max_per_stage_descriptor_storage_buffers
            && subgroups <= able.max_sized_subgroups.unwrap_or(u32::MAX)
    }
}

pub fn best(able: &Abilities) -> &'static str {
    // A CPU only emulates matrices.
    let suits = |it: &&Profile| it.fits(able) && !(able.is_cpu && it.matrices.is_some());
    PROFILES.iter().find(suits).map_or(LEAST.name, |profile| profile.name)
}

/// Few kernels use all that their profile allows, so each is held to the device's limits by itself.
pub fn may_run(able: &Abilities, arch: &str) -> bool {
    Profile::named(arch).is_some_and(|profile| profile.is_understood_by(able))
}

/// What to tell a user whose code for `arch` was refused, if a lower profile would help.
pub fn advice(able: &Abilities, arch: &str) -> Option<String> {
    let best = best(able);
    (arch != best && !Profile::named(arch)?.fits(able)).then(|| {
        format!(
            "{} has less than {arch} needs, so compile for it with --target spirv --arch {best}",
            able.name
        )
    })
}
