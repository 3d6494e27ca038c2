//! The profiles that shaders are compiled for, and which of them a device can hold.

use ash::vk;

use super::abilities::Abilities;
use crate::manifest::Matrices;

/// The most that a kernel of the profile uses. The compiler has the same numbers.
#[derive(Clone, Copy)]
struct Profile {
    name: &'static str,
    version: u32,
    features: &'static [&'static str],
    threads: u32,
    shared_kib: u32,
    buffers: u32,
    matrices: Option<Matrices>,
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

/// The fastest is first. Those with matrices are faster still.
const PROFILES: [Profile; 3] = [USUAL, PORTABLE, LEAST];

impl Profile {
    fn with(matrices: Matrices) -> Profile {
        Profile { version: vk::API_VERSION_1_3, matrices: Some(matrices), ..USUAL }
    }

    fn named(name: &str) -> Option<Profile> {
        Matrices::of(name).map(Profile::with).or(PROFILES.into_iter().find(|it| it.name == name))
    }

    /// Whether the device takes code of this kind at all.
    fn is_understood_by(&self, able: &Abilities) -> bool {
        let has_matrices = |it: &Matrices| {
            able.matrix_shapes.contains(&it.shape)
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

pub fn best(able: &Abilities) -> String {
    // A CPU only emulates matrices.
    let shapes = able.matrix_shapes.iter().filter(|_| !able.is_cpu);
    let with_size = |&shape: &[u32; 3]| {
        // Intel's drivers have matrices in hardware only for subgroups as wide as they are.
        let (least, most) = able.subgroup_sizes.clone().into_inner();
        Matrices::new(shape, if least < 32 { shape[1] } else { 32 }.clamp(least, most))
    };
    // Tiles are made for sides of 16. Greater ones leave less choice, and lesser ones load more.
    let distance =
        |it: &Matrices| it.shape.map(|side| side.ilog2().abs_diff(4)).iter().sum::<u32>();
    let fitting = shapes.filter_map(with_size).filter(|&it| Profile::with(it).fits(able));
    let plain = PROFILES.into_iter().find(|it| it.fits(able)).unwrap_or(LEAST);
    fitting.min_by_key(distance).map_or(plain.name.into(), |it| it.to_string())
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
