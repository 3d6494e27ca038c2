//! What generators know about the hardware. They never ask for a target's name.

use tosac_runtime::manifest::Matrices;

use crate::error::{Error, ErrorKind, Result};
use crate::graph::scalar::Element;
use crate::graph::size::Size;
use crate::layout::atom::{self, Atom, Family, Shape};
use crate::options::{Options, Precision, Target};

#[derive(Clone, Debug)]
pub struct Machine {
    pub arch: String,
    /// Threads that run in step and can shuffle values.
    pub subgroup_size: i64,
    /// Threads in a workgroup.
    pub max_threads: i64,
    /// On every GPU that runs the architecture's code.
    pub max_shared_bytes: i64,
    /// On the architecture's own GPU, if that has more. Only a schedule in a tuning file may use it.
    pub own_shared_bytes: Option<i64>,
    /// Workgroups along one axis of a grid, if that is too few for any launch.
    pub max_groups: Option<i64>,
    /// Different tensors that one kernel may use.
    pub max_tensors: usize,
    /// The widest memory access.
    pub vector_bytes: i64,
    /// The most elements in a vector.
    pub vector_lanes: i64,
    /// Whether one pointer can be read at any width. If not, a tensor has a binding for each.
    pub pointer_casts: bool,
    /// Whether a launch's threads in all, and not only its workgroups, must fit 32 bits.
    pub counts_threads: bool,
    pub has_f64: bool,
    /// Whether people read its code, which then gets names and comments.
    pub is_read: bool,
    /// Whether its code keeps the loops over a tile's registers, for its compiler to unroll.
    pub keeps_loops: bool,
    /// Multiprocessors of the architecture's usual chip: how many workgroups fill it.
    pub processors: i64,
    pub processor: Processor,
    /// Whether global memory can be copied to shared memory in the background.
    pub async_copy: bool,
    /// Whether its compiler delays loads, unless it is told not to.
    pub sinks_loads: bool,
    /// Whether a subgroup can vote.
    pub votes: bool,
    /// Its matrix instructions, the preferred first.
    pub atoms: &'static [Atom],
    /// Whether it has Hopper's tensor memory accelerator, which feeds `wgmma`.
    pub has_tma: bool,
    pub has_clusters: bool,
    /// Whether its kernels use programmatic dependent launch.
    pub overlaps_launches: bool,
    /// Whether the user lets an MMA round f32 operands to 10 bits.
    pub allows_tf32: bool,
    /// Whether the user wants a tensor of dynamic size to be indexed in 64 bits.
    pub expects_large_tensors: bool,
    /// The version of the instruction set to write, times ten.
    pub isa_version: u32,
    /// What its SPIR-V may use, if that is its code.
    pub profile: Option<Profile>,
}

/// What the workgroups on one multiprocessor share.
#[derive(Clone, Copy, Debug)]
pub struct Processor {
    pub registers: i64,
    /// Shared memory that each workgroup takes besides its own.
    pub reserved_bytes: i64,
    /// Instructions of 32 threads that it starts in a cycle.
    pub issue_rate: f64,
    /// What a kernel can tell its compiler of how many it must hold.
    pub occupancy: Option<Occupancy>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Occupancy {
    Workgroups,
    /// In each of its four partitions.
    Subgroups,
}

const STREAMING: Processor =
    Processor { registers: 1 << 16, reserved_bytes: 1024, issue_rate: 4.0, occupancy: None };

#[derive(Clone, Copy, Debug)]
pub struct Profile {
    /// Of SPIR-V 1.
    pub minor_version: u8,
    /// Whether it has no optional feature, and nothing else that naga cannot translate.
    pub is_portable: bool,
    /// Whether it goes on through naga, to become text.
    pub is_translated: bool,
    /// Whether that is WGSL, which allows barriers only under conditions that it sees to be uniform.
    pub is_for_web: bool,
    /// Whether it stores an f16 as such, though it is portable.
    pub has_f16: bool,
    pub has_subgroups: bool,
}

const AMPERE: &[Atom] = &[atom::MMA_M16N8K16, atom::MMA_M16N8K8_TF32, atom::MMA_M16N8K32];
const HOPPER: &[Atom] =
    &[atom::WGMMA, atom::MMA_M16N8K16, atom::MMA_M16N8K8_TF32, atom::MMA_M16N8K32];

/// Name, compute units, KiB of shared memory, matrix instructions.
const AMD: [(&str, i64, i64, &[Atom]); 10] = [
    ("gfx90a", 104, 64, &atom::mfma(512.0, 512.0)),
    ("gfx942", 304, 64, &atom::mfma(1024.0, 2048.0)),
    ("gfx950", 256, 160, &atom::mfma(2048.0, 4096.0)),
    ("gfx1030", 80, 64, &[]),
    ("gfx1100", 96, 64, &[atom::WMMA_RDNA3]),
    ("gfx1101", 60, 64, &[atom::WMMA_RDNA3]),
    ("gfx1102", 32, 64, &[atom::WMMA_RDNA3]),
    ("gfx1151", 40, 64, &[atom::WMMA_RDNA3]),
    ("gfx1200", 32, 64, &[atom::WMMA_RDNA4]),
    ("gfx1201", 64, 64, &[atom::WMMA_RDNA4]),
];

/// Code also runs on every later GPU, so it may use only the least shared memory of them all: that of
/// 8.6, 8.9 and 12.0. `sm_90a` runs on 9.0 alone.
const PORTABLE_SHARED_KIB: i64 = 99;

/// Name, KiB of shared memory for a workgroup, multiprocessors, PTX version.
const NVIDIA: [(&str, i64, i64, u32); 8] = [
    ("sm_75", 64, 40, 70),
    ("sm_80", 163, 108, 70),
    ("sm_86", 99, 82, 71),
    ("sm_89", 99, 128, 78),
    ("sm_90", 227, 132, 78),
    ("sm_90a", 227, 132, 80),
    ("sm_100", 227, 148, 86),
    ("sm_120", 99, 170, 87),
];

const VULKAN: [&str; 5] =
    ["vulkan1.1", "vulkan1.2", "vulkan1.3-coop16", "vulkan1.3-coop8", "vulkan1.1-min"];

const WEBGPU: [&str; 4] = ["vulkan1.1", "webgpu-f16", "webgpu-subgroups", "webgpu-f16-subgroups"];

impl Machine {
    pub fn for_options(options: &Options) -> Result<Machine> {
        let (machines, usual) = match options.target {
            Target::Ptx => (NVIDIA.map(nvidia).to_vec(), "sm_80"),
            Target::Cuda => (NVIDIA.map(nvidia).map(for_source).to_vec(), "sm_80"),
            Target::Hip => (AMD.map(amd).to_vec(), "gfx942"),
            Target::Metal => (vec![apple()], "apple7"),
            Target::Spirv => {
                let shaped = options.arch.as_deref().filter(|it| Matrices::of(it).is_some());
                (VULKAN.into_iter().chain(shaped).map(vulkan).collect(), "vulkan1.2")
            }
            Target::Wgsl => (WEBGPU.map(webgpu).to_vec(), "vulkan1.1"),
            Target::Glsl | Target::Hlsl => (vec![for_naga(vulkan(VULKAN[0]))], "vulkan1.1"),
        };
        let wanted = options.arch.as_deref().unwrap_or(usual);
        let machine = machines.iter().find(|machine| machine.arch == wanted).ok_or_else(|| {
            let known: Vec<&str> = machines.iter().map(|machine| &*machine.arch).collect();
            let (target, known) = (options.target, known.join(", "));
            Error::new(
                ErrorKind::Usage,
                format!("{target} has no architecture '{wanted}'; choose one of {known}"),
            )
        })?;
        if !options.specialized_dimensions.is_empty() && !machine.specializes() {
            let message = "specialization constants need the target spirv, and vulkan1.2 or later";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        if options.large_tensors && !machine.has_long_indices() {
            let message =
                "tensors of more than 2^31 elements need the target ptx, cuda, hip or metal";
            return Err(Error::new(ErrorKind::Usage, message));
        }
        Ok(Machine {
            allows_tf32: options.precision == Precision::Tf32,
            expects_large_tensors: options.large_tensors,
            ..machine.clone()
        })
    }

    /// Whether a map of so many elements may need a grid of several rows, whose spare workgroups do
    /// the work of the last once more.
    pub fn may_repeat_workgroups(&self, elements: Size) -> bool {
        let fits_a_row = |most: i64| elements.is_at_most(most * self.subgroup_size);
        !self.specializes() && !self.max_groups.is_none_or(fits_a_row)
    }

    /// Whether a tensor can be indexed in 64 bits.
    pub fn has_long_indices(&self) -> bool {
        self.profile.is_none()
    }

    /// Whether its code has specialization constants.
    pub fn specializes(&self) -> bool {
        self.profile.is_some_and(|profile| !profile.is_portable)
    }

    /// How many elements the widest access moves.
    pub fn vector_width(&self, element: Element) -> i64 {
        (self.vector_bytes / element.bytes() as i64).min(self.vector_lanes)
    }

    /// The matrix instructions that take operands of this type.
    pub fn atoms_for(&self, element: Element) -> impl Iterator<Item = &'static Atom> + use<> {
        let (all, may_round) = (self.atoms.iter(), self.allows_tf32);
        all.filter(move |it| it.elements.contains(&element) && (may_round || !it.rounds(element)))
    }

    /// The first of them that a single subgroup runs.
    pub fn mma(&self, element: Element) -> Option<&'static Atom> {
        self.atoms_for(element).find(|atom| atom.family != Family::Wgmma)
    }

    /// Whether a register holds two 16-bit floats, and an instruction works on both.
    pub fn has_pairs(&self) -> bool {
        self.votes && !self.keeps_loops
    }

    pub fn multiplies(&self, element: Element) -> bool {
        self.mma(element).is_some()
    }
}

fn nvidia((arch, shared_kib, processors, isa_version): (&'static str, i64, i64, u32)) -> Machine {
    let since_ampere = arch != "sm_75";
    let portable_kib =
        if arch == "sm_90a" { shared_kib } else { shared_kib.min(PORTABLE_SHARED_KIB) };
    Machine {
        arch: arch.into(),
        subgroup_size: 32,
        max_threads: 1024,
        max_shared_bytes: portable_kib * 1024,
        own_shared_bytes: (shared_kib > portable_kib).then_some(shared_kib * 1024),
        // 4 KiB of parameters hold 512 pointers, and a tensor takes one for each access width.
        max_tensors: 96,
        vector_bytes: 16,
        vector_lanes: 16,
        pointer_casts: false,
        counts_threads: false,
        has_f64: true,
        is_read: false,
        keeps_loops: false,
        processors,
        processor: Processor { occupancy: Some(Occupancy::Workgroups), ..STREAMING },
        async_copy: since_ampere,
        sinks_loads: false,
        votes: true,
        atoms: match arch {
            "sm_75" => &[atom::MMA_M16N8K8],
            "sm_90a" => HOPPER,
            _ => AMPERE,
        },
        has_tma: arch == "sm_90a",
        has_clusters: arch == "sm_90a",
        overlaps_launches: arch == "sm_90a",
        allows_tf32: false,
        expects_large_tensors: false,
        isa_version,
        max_groups: None,
        profile: None,
    }
}

fn for_source(machine: Machine) -> Machine {
    // The helpers have only the instructions for 16-bit floats.
    let count = machine.atoms.iter().take_while(|it| it.elements.contains(&Element::F16)).count();
    Machine {
        pointer_casts: true,
        is_read: true,
        keeps_loops: true,
        overlaps_launches: false,
        has_clusters: false,
        atoms: &machine.atoms[..count],
        ..machine
    }
}

fn for_naga(machine: Machine) -> Machine {
    let profile = machine.profile.map(|profile| Profile { is_translated: true, ..profile });
    Machine { profile, ..machine }
}

fn webgpu(arch: &str) -> Machine {
    let (machine, [has_f16, has_subgroups]) =
        (for_naga(vulkan(VULKAN[0])), ["f16", "subgroups"].map(|it| arch.contains(it)));
    let profile =
        machine.profile.map(|it| Profile { is_for_web: true, has_f16, has_subgroups, ..it });
    Machine { arch: arch.into(), profile, ..machine }
}

fn amd((arch, processors, shared_kib, atoms): (&str, i64, i64, &'static [Atom])) -> Machine {
    let is_cdna = arch.starts_with("gfx9");
    Machine {
        arch: arch.into(),
        subgroup_size: if is_cdna { 64 } else { 32 },
        max_threads: 1024,
        max_shared_bytes: shared_kib * 1024,
        own_shared_bytes: None,
        max_tensors: 96,
        vector_bytes: 16,
        vector_lanes: 16,
        pointer_casts: true,
        counts_threads: true,
        has_f64: true,
        is_read: true,
        keeps_loops: true,
        processors,
        processor: Processor {
            registers: if is_cdna { 1 << 17 } else { 1 << 16 },
            reserved_bytes: 0,
            issue_rate: 2.0,
            occupancy: is_cdna.then_some(Occupancy::Subgroups),
        },
        async_copy: false,
        sinks_loads: true,
        votes: true,
        atoms,
        has_tma: false,
        has_clusters: false,
        overlaps_launches: false,
        allows_tf32: false,
        expects_large_tensors: false,
        isa_version: 0,
        max_groups: None,
        profile: None,
    }
}

/// The M1 and later.
fn apple() -> Machine {
    Machine {
        arch: "apple7".into(),
        subgroup_size: 32,
        max_threads: 1024,
        max_shared_bytes: 32 * 1024,
        own_shared_bytes: None,
        // Of Metal's 31 buffers, one is the parameter block.
        max_tensors: 30,
        vector_bytes: 16,
        vector_lanes: 4,
        pointer_casts: true,
        counts_threads: true,
        has_f64: false,
        is_read: true,
        keeps_loops: true,
        processors: 32,
        processor: Processor { reserved_bytes: 0, ..STREAMING },
        async_copy: false,
        sinks_loads: false,
        votes: true,
        atoms: &[atom::SIMDGROUP],
        has_tma: false,
        has_clusters: false,
        overlaps_launches: false,
        allows_tf32: false,
        expects_large_tensors: false,
        isa_version: 0,
        max_groups: None,
        profile: None,
    }
}

/// The portable profile has WebGPU's default limits, and its least form those that Vulkan guarantees.
fn vulkan(arch: &str) -> Machine {
    let (is_portable, is_least) = (arch.starts_with("vulkan1.1"), arch == "vulkan1.1-min");
    let matrices = Matrices::of(arch);
    let minor_version = if is_portable { 3 } else { 5 + u8::from(matrices.is_some()) };
    let subgroup_size = matrices.map_or(32, |it| it.subgroup_size.into());
    let shape = matrices.map(|it| it.shape.map(i64::from)).map(|[m, n, k]| Shape::new(m, n, k));
    Machine {
        arch: arch.into(),
        subgroup_size,
        max_threads: if is_least { 128 } else { 256 },
        max_shared_bytes: if is_portable { 16 * 1024 } else { 32 * 1024 },
        own_shared_bytes: None,
        max_groups: Some(65535),
        max_tensors: if is_least {
            4
        } else if is_portable {
            8
        } else {
            16
        },
        vector_bytes: 16,
        vector_lanes: 16,
        pointer_casts: true,
        counts_threads: false,
        has_f64: !is_portable,
        is_read: true,
        keeps_loops: false,
        processors: 32,
        processor: STREAMING,
        async_copy: false,
        sinks_loads: false,
        votes: false,
        atoms: shape.and_then(atom::cooperative).map_or(&[], std::slice::from_ref),
        has_tma: false,
        has_clusters: false,
        overlaps_launches: false,
        allows_tf32: false,
        expects_large_tensors: false,
        isa_version: 0,
        profile: Some(Profile {
            minor_version,
            is_portable,
            is_translated: false,
            is_for_web: false,
            has_f16: false,
            has_subgroups: !is_portable,
        }),
    }
}
