//! Orders a kernel's blocks so that diverged lanes meet again as early as they can.
//!
//! A warp always runs the lanes that are furthest back in the code. That reconverges them if every
//! block comes after its predecessors, each loop is contiguous, and lanes that go round a loop wait
//! at its end for the others. Compilers promise none of this, so it is arranged here.

use std::ops::Range;

use crate::program::{Instruction, Op};

/// Bounds the work on hostile input. Deeper loops still run right, but reconverge later.
const MAX_LOOP_DEPTH: usize = 32;

struct Block {
    code: Range<usize>,
    /// Instruction indices.
    successors: Vec<usize>,
    falls_through: bool,
}

/// `code` ends with an exit. Blocks that cannot be reached are dropped.
pub(crate) fn arrange(code: Vec<Instruction>) -> Vec<Instruction> {
    let blocks = reverse_postorder(split(&code));
    let mut block_at = vec![0; code.len()];
    for (index, block) in blocks.iter().enumerate() {
        block_at[block.code.start] = index;
    }
    let loops = enclosing_loops(&blocks, &block_at);
    let mut multiplies = vec![false; blocks.len()];
    for (block, headers) in blocks.iter().zip(&loops) {
        if let Some(&outermost) = headers.first() {
            multiplies[outermost] |= code[block.code.clone()].iter().any(is_multiply_add);
        }
    }

    // Node `b` is block `b`. Node `count + b` is the end of the loop that block `b` heads.
    let count = blocks.len();
    let heads_loop = |block: usize| loops[block].last() == Some(&block);
    let destination = |from: usize, instruction: usize| match block_at[instruction] {
        to if to <= from && heads_loop(to) => count + to,
        to => to,
    };
    let mut nodes: Vec<usize> =
        (0..count).chain((0..count).filter(|&b| heads_loop(b)).map(|b| count + b)).collect();
    nodes.sort_by_cached_key(|&node| [&loops[node % count][..], &[node]].concat());

    let mut code: Vec<Option<Instruction>> = code.into_iter().map(Some).collect();
    let mut arranged = Vec::with_capacity(code.len());
    let mut starts = vec![0; 2 * count];
    for (position, &node) in nodes.iter().enumerate() {
        starts[node] = arranged.len();
        let Some(block) = blocks.get(node) else {
            arranged.push(Instruction::implied(Op::Branch(node - count)));
            continue;
        };
        for mut instruction in code[block.code.clone()].iter_mut().filter_map(Option::take) {
            instruction.in_main_loop =
                loops[node].first().is_some_and(|&header| multiplies[header]);
            for target in targets_mut(&mut instruction.op) {
                *target = destination(node, *target);
            }
            arranged.push(instruction);
        }
        if block.falls_through {
            let next = destination(node, block.code.end);
            if nodes.get(position + 1) != Some(&next) {
                arranged.push(Instruction::implied(Op::Branch(next)));
            }
        }
    }
    for target in arranged.iter_mut().flat_map(|instruction| targets_mut(&mut instruction.op)) {
        *target = starts[*target];
    }
    arranged
}

fn is_multiply_add(instruction: &Instruction) -> bool {
    ["fma.", "mma.", "wgmma.mma_async."].iter().any(|start| instruction.opcode.starts_with(start))
}

fn targets(op: &Op) -> &[usize] {
    match op {
        Op::Branch(target) => std::slice::from_ref(target),
        Op::BranchTable(_, targets) => targets,
        _ => &[],
    }
}

fn targets_mut(op: &mut Op) -> &mut [usize] {
    match op {
        Op::Branch(target) => std::slice::from_mut(target),
        Op::BranchTable(_, targets) => targets,
        _ => &mut [],
    }
}

/// Each block, at the index of its first instruction.
fn split(code: &[Instruction]) -> Vec<Option<Block>> {
    let mut is_target = vec![false; code.len() + 1];
    for &target in code.iter().flat_map(|instruction| targets(&instruction.op)) {
        is_target[target] = true;
    }
    let mut blocks: Vec<Option<Block>> = code.iter().map(|_| None).collect();
    let mut start = 0;
    for (index, last) in code.iter().enumerate() {
        let leaves = matches!(last.op, Op::Branch(_) | Op::BranchTable(..) | Op::Exit | Op::Trap);
        let end = index + 1;
        if leaves || is_target[end] {
            let falls_through = !leaves || last.guard.is_some();
            let successors =
                falls_through.then_some(end).into_iter().chain(targets(&last.op).iter().copied());
            blocks[start] =
                Some(Block { code: start..end, successors: successors.collect(), falls_through });
            start = end;
        }
    }
    blocks
}

fn reverse_postorder(mut unvisited: Vec<Option<Block>>) -> Vec<Block> {
    let mut order = Vec::new();
    let mut stack: Vec<(Block, usize)> =
        unvisited[0].take().map(|entry| (entry, 0)).into_iter().collect();
    while let Some((block, seen)) = stack.pop() {
        // The successor that is visited last comes first, and that is the one fallen into.
        match block.successors.iter().rev().nth(seen).copied() {
            Some(successor) => {
                stack.push((block, seen + 1));
                stack.extend(unvisited[successor].take().map(|next| (next, 0)));
            }
            None => order.push(block),
        }
    }
    order.reverse();
    order
}

/// For each block, the headers of the loops around it, outermost first.
fn enclosing_loops(blocks: &[Block], block_at: &[usize]) -> Vec<Vec<usize>> {
    let mut predecessors = vec![Vec::new(); blocks.len()];
    for (index, block) in blocks.iter().enumerate() {
        for &successor in &block.successors {
            predecessors[block_at[successor]].push(index);
        }
    }
    let mut loops = vec![Vec::new(); blocks.len()];
    for header in 0..blocks.len() {
        // The loop is what reaches a backward edge without passing the header.
        let mut pending = predecessors[header].clone();
        while let Some(block) = pending.pop() {
            let headers = &mut loops[block];
            if block >= header && headers.last() != Some(&header) && headers.len() < MAX_LOOP_DEPTH
            {
                headers.push(header);
                pending.extend(&predecessors[block]);
            }
        }
    }
    loops
}
