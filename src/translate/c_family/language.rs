//! What differs between CUDA, HIP and Metal. Trees and shared helpers use CUDA's words, and a
//! language has a table of its own for some. Its helpers are in `include/`.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::helpers::tokens;
use super::operations::{GROUP, THREAD};
use super::tree::{Scalar, Space};
use crate::options::Target;

pub struct Language {
    pub extension: &'static str,
    /// The start of every file.
    pub preamble: &'static str,
    pub helpers: &'static str,
    pub words: &'static [(&'static str, &'static str)],
    /// Defines the vector type `NAME` of `COUNT` times `SCALAR`, unless the language has them.
    pub vector: Option<&'static str>,
    /// Goes before a pointer's type.
    pub space: fn(Space) -> &'static str,
    /// Whether a kernel's arguments are numbered slots, and include what CUDA has as globals.
    pub has_slots: bool,
    /// Whether it has no pragma to keep a product from fusing with a sum. One that is rounded for a
    /// maximum and fused when that is subtracted would not cancel.
    pub fuses_products: bool,
    /// Whether a load saves instructions if its offset in bytes is known to fit 32 bits.
    pub has_short_offsets: bool,
    /// Starts the names in its runtime API.
    pub api: &'static str,
}

pub const COMMON_HELPERS: &str = include_str!("include/common.h");

const CUDA: Language = Language {
    extension: "cu",
    preamble: include_str!("include/cuda_preamble.h"),
    helpers: concat!(include_str!("include/cuda.h"), "\n", include_str!("include/hopper.h")),
    words: &[
        (GROUP, "blockIdx.x"),
        (THREAD, "threadIdx.x"),
        ("HELPER", "__device__ __forceinline__"),
        ("leading_zeros", "__clz"),
        ("leading_zeros_64", "__clzll"),
    ],
    vector: Some("using NAME = Vector<SCALAR, COUNT>;"),
    space: |_| "",
    has_slots: false,
    fuses_products: true,
    has_short_offsets: false,
    api: "cuda",
};

const HIP: Language = Language {
    extension: "hip",
    preamble: include_str!("include/hip_preamble.h"),
    helpers: include_str!("include/hip.h"),
    words: &[
        (GROUP, "blockIdx.x"),
        (THREAD, "threadIdx.x"),
        ("HELPER", "__device__ inline"),
        ("leading_zeros", "__clz"),
        ("leading_zeros_64", "__clzll"),
        ("shuffle_xor", "__shfl_xor"),
        ("any_lane", "__any"),
        ("fast_exp2", "__builtin_amdgcn_exp2f"),
        ("to_f16", "f16"),
        ("f16_to_float", "float"),
    ],
    vector: Some("using NAME = SCALAR __attribute__((ext_vector_type(COUNT)));"),
    space: |_| "",
    has_slots: false,
    fuses_products: false,
    has_short_offsets: true,
    api: "hip",
};

const METAL: Language = Language {
    extension: "metal",
    preamble: include_str!("include/metal_preamble.h"),
    helpers: include_str!("include/metal.h"),
    words: &[
        (GROUP, "group_position"),
        (THREAD, "thread_position"),
        ("HELPER", "inline"),
        ("i8", "char"),
        ("u8", "uchar"),
        ("i16", "short"),
        ("u16", "ushort"),
        ("u32", "uint"),
        ("i64", "long"),
        ("u64", "ulong"),
        ("f16", "half"),
        ("to_f16", "half"),
        ("f16_to_float", "float"),
        ("bit_cast", "as_type"),
        ("shuffle_xor", "simd_shuffle_xor"),
        ("__syncthreads", "sync_threads"),
        ("__umulhi", "mulhi"),
        ("fminf", "precise::fmin"),
        ("fmaxf", "precise::fmax"),
        ("fabsf", "fabs"),
        ("fmaf", "fma"),
        ("sqrtf", "precise::sqrt"),
        ("floorf", "floor"),
        ("ceilf", "ceil"),
        ("rintf", "rint"),
        ("expf", "precise::exp"),
        ("fast_exp2", "precise::exp2"),
        ("any_lane", "simd_any"),
        ("logf", "precise::log"),
        ("sinf", "precise::sin"),
        ("cosf", "precise::cos"),
        ("powf", "safe_pow"),
        ("tanhf", "safe_tanh"),
        ("erff", "error_function"),
    ],
    vector: None,
    space: |space| match space {
        Space::Global => "device ",
        Space::Shared => "threadgroup ",
        Space::Parameters => "constant ",
    },
    has_slots: true,
    fuses_products: false,
    has_short_offsets: false,
    api: "MTL",
};

impl Language {
    pub fn of(target: Target) -> Option<&'static Language> {
        match target {
            Target::Cuda => Some(&CUDA),
            Target::Hip => Some(&HIP),
            Target::Metal => Some(&METAL),
            _ => None,
        }
    }

    pub fn word<'w>(&self, word: &'w str) -> &'w str {
        self.words.iter().find(|pair| pair.0 == word).map_or(word, |pair| pair.1)
    }

    pub fn scalar(&self, scalar: Scalar) -> String {
        self.word(&match scalar {
            Scalar::Bool => "bool".into(),
            Scalar::Int { bits: 32, signed: true } => "int".into(),
            Scalar::F32 => "float".into(),
            Scalar::F64 => "double".into(),
            other => short_name(other),
        })
        .into()
    }

    pub fn vector_name(&self, scalar: Scalar, lanes: u32) -> String {
        match (self.vector, scalar) {
            (Some(_), _) => format!("{}x{lanes}", short_name(scalar)),
            (None, Scalar::Bf16) => format!("ushort{lanes}"),
            (None, _) => format!("{}{lanes}", self.scalar(scalar)),
        }
    }
}

/// The scalars that vectors are made of.
pub fn lane_types() -> impl Iterator<Item = Scalar> {
    let ints = [8, 16, 32, 64]
        .into_iter()
        .flat_map(|bits| [true, false].map(|signed| Scalar::Int { bits, signed }));
    ints.chain([Scalar::F16, Scalar::Bf16, Scalar::F32, Scalar::F64])
}

fn short_name(scalar: Scalar) -> String {
    let letters = match scalar {
        Scalar::Int { signed: false, .. } => "u",
        Scalar::Bool | Scalar::Int { .. } => "i",
        Scalar::Bf16 => "bf",
        Scalar::F16 | Scalar::F32 | Scalar::F64 => "f",
    };
    format!("{letters}{}", scalar.bits())
}

/// Those of C++ and of the three languages, and the names that the printer itself declares.
const KEYWORDS: &str = "alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const \
    consteval constexpr constinit continue decltype default delete do double else enum explicit export extern false float \
    for friend goto if inline int long main mutable namespace new noexcept not nullptr operator or private protected public \
    register requires return short signed sizeof static struct switch template this throw true try typedef typeid typename \
    union unsigned using virtual void volatile while xor \
    blockDim blockIdx gridDim threadIdx warpSize dim3 min max abs exp exp2 log pow sin cos tanh erf fma fmin fmax fabs sqrt floor ceil rint round \
    array bfloat buffer constant device fragment half kernel matrix mesh metal object precise ray_data sampler texture thread \
    threadgroup vec vertex visible \
    shared_memory sizes wgmma_f16 wgmma_bf16";

/// Whether some language, or one of our helpers, has a use for the name.
pub fn is_reserved(name: &str) -> bool {
    static WORDS: LazyLock<HashSet<String>> = LazyLock::new(|| {
        let mut words: HashSet<String> = KEYWORDS.split_whitespace().map(String::from).collect();
        for language in [&CUDA, &HIP, &METAL] {
            let spellings =
                language.words.iter().flat_map(|(ours, theirs)| tokens(ours).chain(tokens(theirs)));
            let helpers =
                [COMMON_HELPERS, language.helpers].into_iter().flat_map(super::helpers::names);
            words.extend(spellings.chain(helpers).map(String::from));
            words.extend(
                lane_types()
                    .flat_map(|scalar| [2, 3, 4, 8, 16].map(|n| language.vector_name(scalar, n))),
            );
        }
        words
    });
    WORDS.contains(name)
}
