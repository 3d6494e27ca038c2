//! The cooperative matrices that a Vulkan profile's name asks for.

use std::fmt;

/// Products of f16 matrices that a subgroup of this size sums in f32.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub struct Matrices {
    /// M, N and K.
    pub shape: [u32; 3],
    pub subgroup_size: u32,
}

const PREFIX: &str = "vulkan1.3-coop";

const SHORT: [(&str, Matrices); 2] = [
    ("16", Matrices { shape: [16; 3], subgroup_size: 32 }),
    ("8", Matrices { shape: [8; 3], subgroup_size: 8 }),
];

impl Matrices {
    /// If the compiler has kernels for them.
    pub fn new(shape: [u32; 3], subgroup_size: u32) -> Option<Matrices> {
        let is_usual = |size: &u32| size.is_power_of_two() && (4..=64).contains(size);
        (shape.iter().all(is_usual) && is_usual(&subgroup_size) && subgroup_size >= 8)
            .then_some(Matrices { shape, subgroup_size })
    }

    /// Those of a profile such as `vulkan1.3-coop8x16x16-16`.
    pub fn of(arch: &str) -> Option<Matrices> {
        let name = arch.strip_prefix(PREFIX)?;
        if let Some((_, short)) = SHORT.iter().find(|(short, _)| *short == name) {
            return Some(*short);
        }
        let (shape, subgroup_size) = name.split_once('-')?;
        let shape: Vec<u32> = shape.split('x').map(|it| it.parse().ok()).collect::<Option<_>>()?;
        Matrices::new(shape.try_into().ok()?, subgroup_size.parse().ok()?)
    }
}

/// The name of their profile.
impl fmt::Display for Matrices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Matrices { shape: [m, n, k], subgroup_size } = self;
        match SHORT.iter().find(|(_, short)| short == self) {
            Some((name, _)) => write!(f, "{PREFIX}{name}"),
            None => write!(f, "{PREFIX}{m}x{n}x{k}-{subgroup_size}"),
        }
    }
}
