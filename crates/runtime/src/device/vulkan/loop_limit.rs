//! Notices when lavapipe cuts a shader's loops short.
//!
//! In Mesa 22.3, `lp_exec_endloop` counts down from 65,535 at the end of every pass through any loop,
//! with one counter for each subgroup. From zero on, every loop ends after one pass, and nothing tells
//! the caller. Mesa 26.2 has no limit. The count depends on what the driver unrolls, so we do not predict it.
//! The kernel gets a last, short loop of its own instead, and raises a flag if that ends early.

use std::sync::Arc;

use spirv::{Decoration, Op, StorageClass};

use super::buffer::{Buffer, Purpose};
use super::command::Operand;
use super::editor::Editor;
use super::gpu::Gpu;
use super::spirv::damaged;
use super::unavailable;
use crate::Error;
use crate::manifest::{Access, Shader};

/// One more than shows a cut, in case the driver peels a pass off.
const PASSES: u32 = 3;

pub struct LoopWatch {
    pub binding: u32,
    /// Two words: the passes of the last loop, which the driver thus cannot know, and the flag.
    words: Buffer,
}

impl LoopWatch {
    /// Adds the last loop to a module that may need it. The buffer is not held to the device's limit
    /// on their number, which on a CPU is far above any profile's.
    pub fn add(
        gpu: &Arc<Gpu>,
        module: &mut Editor,
        shader: &Shader,
    ) -> Result<Option<Self>, Error> {
        if !gpu.abilities.is_cpu || module.all(Op::LoopMerge).next().is_none() {
            return Ok(None);
        }
        let slots = || shader.slots.iter().chain(&shader.parameter_block);
        let is_free = |binding: &u32| slots().all(|slot| slot.binding != Some(*binding));
        let binding = (0..).find(is_free).expect("a kernel has few bindings");
        add_last_loop(module, &shader.entry_point, binding)?;
        let mut watch = Self { binding, words: Buffer::new(gpu, 8, Purpose::Flags)? };
        watch.reset();
        Ok(Some(watch))
    }

    pub fn operand(&self) -> Operand {
        Operand {
            range: self.words.range(0, 8),
            access: Access::Write,
            binding: Some(self.binding),
        }
    }

    /// Fails once for the launches since the last check. The device is done with them.
    pub fn check(&mut self) -> Result<(), Error> {
        let mut bytes = [0; 8];
        self.words.read(&mut bytes);
        if bytes[4..] == [0; 4] {
            return Ok(());
        }
        self.reset();
        Err(unavailable(
            "this lavapipe ends a thread's loops after 65,535 iterations in all, too few for these \
             sizes; use a GPU or a newer Mesa (26.2 has no limit), or compile to ptx for sim",
        ))
    }

    fn reset(&mut self) {
        self.words.write(0, [PASSES, 0].map(u32::to_ne_bytes).as_flattened());
    }
}

/// Makes the entry point `kernel(); n = 0; do n++; while (n < passes); if (n != passes) flag = 1;`.
fn add_last_loop(m: &mut Editor, entry_point: &str, binding: u32) -> Result<(), Error> {
    let (entry, kernel) = (m.entry_point(entry_point)?[1], m.id());
    let head = m.all(Op::Function).find(|it| it.get(1) == Some(&entry));
    let Some([void, id, _, signature]) = head.map(|it| &mut it[..]) else { return Err(damaged()) };
    let (void, signature) = (*void, *signature);
    *id = kernel;

    let (word, bool) = (m.scalar_type(Op::TypeInt, &[32, 0]), m.scalar_type(Op::TypeBool, &[]));
    let [zero, one] = [0, 1].map(|value| {
        let id = m.id();
        m.declare(Op::Constant, &[word, id, value]);
        id
    });
    let (words, pointer) = declare_words(m, word, binding);
    if m.minor_version() >= 4 {
        m.entry_point(entry_point)?.push(words);
    }

    let [start, again, pass, after, cut, end] = [(); 6].map(|()| m.id());
    let [nothing, first, second, passes, before, count, goes_on, differs] =
        [(); 8].map(|()| m.id());
    let body: [(Op, &[u32]); 25] = [
        (Op::Function, &[void, entry, 0, signature]),
        (Op::Label, &[start]),
        (Op::FunctionCall, &[void, nothing, kernel]),
        (Op::AccessChain, &[pointer, first, words, zero]),
        (Op::Load, &[word, passes, first]),
        (Op::Branch, &[pass]),
        (Op::Label, &[pass]),
        (Op::Phi, &[word, before, zero, start, count, again]),
        (Op::IAdd, &[word, count, before, one]),
        (Op::ULessThan, &[bool, goes_on, count, passes]),
        (Op::LoopMerge, &[after, again, 0]),
        (Op::BranchConditional, &[goes_on, again, after]),
        (Op::Label, &[again]),
        (Op::Branch, &[pass]),
        (Op::Label, &[after]),
        (Op::INotEqual, &[bool, differs, count, passes]),
        (Op::SelectionMerge, &[end, 0]),
        (Op::BranchConditional, &[differs, cut, end]),
        (Op::Label, &[cut]),
        (Op::AccessChain, &[pointer, second, words, one]),
        (Op::Store, &[second, one]),
        (Op::Branch, &[end]),
        (Op::Label, &[end]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    body.into_iter().for_each(|(op, operands)| m.append(op, operands));
    Ok(())
}

/// Returns the buffer's variable, and the type of a pointer to one of its words.
fn declare_words(m: &mut Editor, word: u32, binding: u32) -> (u32, u32) {
    // Storage buffers came with SPIR-V 1.3, which every device takes.
    m.raise_minor_version(3);
    let class = StorageClass::StorageBuffer as u32;
    let block = m.new_type(Op::TypeStruct, &[word, word]);
    m.declare(Op::Decorate, &[block, Decoration::Block as u32]);
    for member in [0, 1] {
        m.declare(Op::MemberDecorate, &[block, member, Decoration::Offset as u32, 4 * member]);
    }
    let (to_block, variable) = (m.new_type(Op::TypePointer, &[class, block]), m.id());
    m.declare(Op::Variable, &[to_block, variable, class]);
    m.declare(Op::Decorate, &[variable, Decoration::DescriptorSet as u32, 0]);
    m.declare(Op::Decorate, &[variable, Decoration::Binding as u32, binding]);
    (variable, m.new_type(Op::TypePointer, &[class, word]))
}
