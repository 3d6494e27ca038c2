//! The helpers for `wgmma`. Inline PTX names each accumulator, so every width needs a text of its own.

use std::collections::BTreeSet;

use itertools::Itertools;
use melior::ir::TypeLike;

use crate::generate::HELPER;
use crate::mlir::{Op, Ty, function_types};

/// Of each vector of accumulators.
const LANES: i64 = 8;

/// One for each form that the `module` declares.
pub fn helpers(module: Op) -> String {
    let form = |op: Op| {
        let name = op.attr(HELPER)?.string()?;
        let element = name.strip_prefix("wgmma_")?.split('<').next()?.to_string();
        let (operands, _) = function_types(op.attr("function_type")?.as_type()?)?;
        Some((element, Ty::describe_array(operands[2])?.0[0], operands[0].is_vector()))
    };
    let declarations = module.children_named("gpu.module").into_iter().flat_map(Op::children);
    let forms: BTreeSet<_> = declarations.filter_map(form).collect();
    forms
        .into_iter()
        .map(|(element, vectors, holds_a)| helper(&element, vectors, holds_a))
        .collect()
}

fn helper(element: &str, vectors: i64, holds_a: bool) -> String {
    let count = vectors * LANES;
    let lines = |items: Vec<String>, each: usize, between: &str| {
        items.chunks(each).map(|line| line.join(", ")).join(between)
    };
    let sums = lines((0..count).map(|it| format!("%{it}")).collect(), 12, ", \"\n      \"");
    let tied =
        lines((0..vectors).map(|it| format!("WGMMA_SUMS(c[{it}])")).collect(), 4, ",\n        ");
    let [b, adds, turn_b, a] = [0, 1, 2, 3].map(|it| count + it);
    let (ty, left, turn_a, operands) = match holds_a {
        true => {
            let words = (a..a + 4).map(|it| format!("%{it}")).join(", ");
            (
                "i32x4",
                format!("{{{words}}}"),
                String::new(),
                r#""r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])"#,
            )
        }
        false => ("i64", format!("%{a}"), format!("%{}, ", a + 1), r#""l"(a), "n"(TurnsA)"#),
    };
    let n = 2 * count;
    format!(
        r#"#ifdef __CUDACC__
// A warpgroup starts the product of a 64x16 and a 16x{n} block. It adds to its sums, or sets them.
template <int TurnsA, int TurnsB>
__device__ __forceinline__ void wgmma_{element}({ty} a, i64 b, f32x8 (&c)[{vectors}], bool adds) {{
  asm volatile(
      "{{ .reg .pred adds; setp.ne.b32 adds, %{adds}, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n{n}k16.f32.{element}.{element} {{"
      "{sums}"
      "}}, {left}, %{b}, adds, 1, 1, {turn_a}%{turn_b}; }}"
      : {tied}
      : "l"(b), "r"(int(adds)), "n"(TurnsB), {operands}
      : "memory");
}}
#endif

"#
    )
}
