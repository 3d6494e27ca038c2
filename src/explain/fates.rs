//! Decides what became of each source operation, and which launches it is in.

use std::collections::BTreeSet;
use std::mem::take;

use tosac_report::{Fate, Kernel, Operation, Site};

use super::operations::Found;
use super::trace::{Effort, Trace};
use crate::graph::operation::Kind;

/// For each operation, some sites.
type Homes = Vec<BTreeSet<usize>>;

/// The launches come with all that their origins name, and are left with what they do.
pub fn decide(found: &mut Found, sites: &mut [Site], kernels: &[Kernel], trace: &Trace) {
    let mut homes: Homes = vec![BTreeSet::new(); found.operations.len()];
    let mut attending = BTreeSet::new();
    for (number, site) in sites.iter_mut().enumerate() {
        let Site::Launch { kernel, operations, .. } = site else { continue };
        let is_attention = kernels[*kernel].generator == Kind::Attention.name();
        attending.extend(is_attention.then_some(number));
        for operation in take(operations) {
            homes[operation].insert(number);
        }
    }
    keep_attention_together(&mut homes, &found.operations, &attending, trace);
    let is_constant = constants(&found.operations);
    add_forgotten(&mut homes, &found.operations, &is_constant, trace);
    set_fates(found, &homes, &is_constant, trace);
    for (number, operation) in found.operations.iter().enumerate() {
        if matches!(operation.fate, Fate::Computed | Fate::Index | Fate::Control) {
            for &site in &homes[number] {
                if let Site::Launch { operations, .. } = &mut sites[site] {
                    operations.push(number);
                }
            }
        }
    }
}

/// Another launch may name attention's operations too, as one that rounds its factors does.
/// They leave it, with the views that only they used there.
fn keep_attention_together(
    homes: &mut Homes,
    operations: &[Operation],
    attending: &BTreeSet<usize>,
    trace: &Trace,
) {
    // The sites that some user has left, and those where one stays.
    let [mut left, mut stayed]: [Homes; 2] = [(); 2].map(|()| vec![BTreeSet::new(); homes.len()]);
    for (number, operation) in operations.iter().enumerate().rev() {
        let own = &homes[number];
        let strays = match trace.efforts.get(&number) {
            _ if !trace.attended.contains(&number) || own.is_disjoint(attending) => BTreeSet::new(),
            Some(Effort::Real) => own - attending,
            _ => &(&left[number] - &stayed[number]) - attending,
        };
        homes[number] = own - &strays;
        for &operand in &operation.operands {
            left[operand].extend(&strays);
            stayed[operand].extend(&homes[number]);
        }
    }
}

/// Whether each operation depends on constants alone.
fn constants(operations: &[Operation]) -> Vec<bool> {
    let mut found: Vec<bool> = Vec::new();
    for Operation { fate, operands, .. } in operations {
        let follows = *fate == Fate::Computed && operands.iter().all(|&operand| found[operand]);
        found.push(*fate == Fate::Constant || follows);
    }
    found
}

/// Origins leave out the start of a very long chain, and the scaling of attention's factors. Such
/// operations are where their users are.
fn add_forgotten(homes: &mut Homes, operations: &[Operation], is_constant: &[bool], trace: &Trace) {
    let mut inherited: Homes = vec![BTreeSet::new(); homes.len()];
    for (number, operation) in operations.iter().enumerate().rev() {
        let is_needless =
            trace.efforts.get(&number) == Some(&Effort::Real) && !trace.needed.contains(&number);
        if operation.fate != Fate::Computed || is_constant[number] || is_needless {
            continue;
        }
        if homes[number].is_empty() {
            homes[number] = take(&mut inherited[number]);
        }
        for &operand in &operation.operands {
            inherited[operand].extend(&homes[number]);
        }
    }
}

fn set_fates(found: &mut Found, homes: &Homes, is_constant: &[bool], trace: &Trace) {
    let Found { operations, is_scalar, .. } = found;
    for (number, operation) in operations.iter_mut().enumerate() {
        if operation.fate != Fate::Computed {
            continue;
        }
        let is_left = trace.unfolded.contains(&number) && !homes[number].is_empty();
        operation.fate = match trace.efforts.get(&number).filter(|_| is_left) {
            Some(Effort::Moves) => Fate::Index,
            Some(Effort::Slight) => Fate::Computed,
            Some(Effort::Real) if trace.needed.contains(&number) => Fate::Computed,
            Some(Effort::Real) => Fate::Removed,
            None if is_constant[number] => Fate::Folded,
            None if is_scalar[number] => Fate::Host,
            None => Fate::Removed,
        };
    }
    // A size that leads nowhere is no work for the host either.
    let mut is_used = vec![false; operations.len()];
    for (number, operation) in operations.iter_mut().enumerate().rev() {
        if operation.fate == Fate::Host && !is_used[number] && !operation.types.is_empty() {
            operation.fate = Fate::Removed;
        } else {
            operation.operands.iter().for_each(|&operand| is_used[operand] = true);
        }
    }
}
