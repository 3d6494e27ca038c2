//! From bytes to instructions, by rspirv's grammar.

use rspirv::binary::{Consumer, ParseAction, parse_words};
use rspirv::dr::{Instruction, ModuleHeader, Operand};
use rspirv::spirv::{MAGIC_NUMBER, Op};

use crate::error::{Error, Result, require};
use crate::guard::without_panic;

/// The size of the largest module that is read.
pub const MAX_BYTES: usize = 32 << 20;
const HEADER_WORDS: usize = 5;

/// Whether the bytes start as SPIR-V does.
pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    require!(is_spirv(bytes), Invalid, "it does not start with the magic number");
    require!(bytes.len() <= MAX_BYTES, Limit, "it is larger than {} MiB", MAX_BYTES >> 20);
    let (words, rest) = bytes.as_chunks();
    require!(rest.is_empty(), Invalid, "it ends inside a word, at byte {}", bytes.len());
    require!(words.len() >= HEADER_WORDS, Invalid, "it ends inside the header");
    let is_little = words[0] == MAGIC_NUMBER.to_le_bytes();
    let read = if is_little { u32::from_le_bytes } else { u32::from_be_bytes };
    let words: Vec<u32> = words.iter().copied().map(read).collect();
    let version = words[1];
    require!(version & !0xff00 == 0x1_0000, Invalid, "{version:#010x} is not a version");
    require!(words[4] == 0, Invalid, "the header's reserved word is not 0");
    Ok(words)
}

pub fn instructions(words: &[u32]) -> Result<Vec<Instruction>> {
    // rspirv refuses an OpSpecConstantOp that ends in a list, such as a shuffle. So it is given the
    // operation alone, which is wrapped again afterwards.
    let mut unwrapped = words[..HEADER_WORDS].to_vec();
    let mut starts = Vec::new();
    let mut at = HEADER_WORDS;
    while let Some(first) = words.get(at) {
        let (length, byte) = ((first >> 16) as usize, at * 4);
        require!(length > 0, Invalid, "the instruction at byte {byte} has no length");
        require!(
            at + length <= words.len(),
            Invalid,
            "it ends inside the instruction at byte {byte}"
        );
        match words[at..at + length] {
            [_, ty, id, inner @ 0..=0xffff, ref rest @ ..] if is_wrapper(*first) => {
                unwrapped.extend([((length as u32 - 1) << 16) | inner, ty, id]);
                unwrapped.extend(rest);
            }
            ref whole => unwrapped.extend(whole),
        }
        starts.push(at);
        at += length;
    }

    let mut list = List(Vec::new());
    if !matches!(without_panic(|| parse_words(&unwrapped, &mut list)), Some(Ok(()))) {
        return Err(malformed(words, starts[list.0.len()]));
    }
    for (instruction, start) in list.0.iter_mut().zip(starts) {
        if is_wrapper(words[start]) {
            let Instruction { class, result_type: ty @ Some(_), result_id: id @ Some(_), operands } =
                instruction
            else {
                return Err(malformed(words, start));
            };
            let inner = Operand::LiteralSpecConstantOpInteger(class.opcode);
            let operands = std::iter::once(inner).chain(operands.drain(..)).collect();
            *instruction = Instruction::new(Op::SpecConstantOp, *ty, *id, operands);
        }
    }
    Ok(list.0)
}

fn is_wrapper(first: u32) -> bool {
    first & 0xffff == Op::SpecConstantOp as u32
}

fn malformed(words: &[u32], start: usize) -> Error {
    let (number, byte) = (words[start] & 0xffff, start * 4);
    Error::Invalid(match Op::from_u32(number) {
        Some(opcode) => format!("the Op{opcode:?} at byte {byte} has wrong or unknown operands"),
        None => format!("the instruction at byte {byte} has the unknown opcode {number}"),
    })
}

/// rspirv's own loader refuses valid modules, such as those with debug information between types.
struct List(Vec<Instruction>);

impl Consumer for List {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}
