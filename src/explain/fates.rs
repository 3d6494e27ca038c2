//! Decides what became of each source operation, and which launches it is in.

use std::collections::BTreeSet;
use std::mem::take;

use tosac_report::{Fate, Kernel, Operation, Site};

use super::operations::Found;
use super::trace::{Effort, Trace};
use crate::fuse::Generator;

/// A nest forgets its earliest origins beyond this many.
const REMEMBERED: usize = 64;

/// For each operation, some sites.
type Homes = Vec<BTreeSet<usize>>;

/// The launches come with all that their origins name, and are left with what they do.
pub fn decide(found: &mut Found, sites: &mut [Site], kernels: &[Kernel], trace: &Trace) {
    let mut homes: Homes = vec![BTreeSet::new(); found.operations.len()];
    let (mut crowded, mut attending) = (BTreeSet::new(), BTreeSet::new());
    for (number, site) in sites.iter_mut().enumerate() {
        let Site::Launch { kernel, operations, .. } = site else { continue };
        let is_attention = kernels[*kernel].generator == Generator::Attention.name();
        attending.extend(is_attention.then_some(number));
        crowded.extend((operations.len() >= REMEMBERED).then_some(number));
        for operation in take(operations) {
            homes[operation].insert(number);
        }
    }
    keep_attention_together(&mut homes, &found.operations, &attending, trace);
    add_forgotten(&mut homes, &found.operations, &crowded);
    set_fates(found, &homes, trace);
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

/// A launch that reads attention's result, or rounds its factors, names attention's operations too.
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

/// Users come first, so a forgotten chain follows its last link into a `crowded` launch.
fn add_forgotten(homes: &mut Homes, operations: &[Operation], crowded: &BTreeSet<usize>) {
    let mut inherited: Homes = vec![BTreeSet::new(); homes.len()];
    for (number, operation) in operations.iter().enumerate().rev() {
        if operation.fate != Fate::Computed {
            continue;
        }
        if homes[number].is_empty() {
            homes[number] = take(&mut inherited[number]);
        }
        for &operand in &operation.operands {
            inherited[operand].extend(homes[number].intersection(crowded));
        }
    }
}

fn set_fates(Found { operations, is_scalar, .. }: &mut Found, homes: &Homes, trace: &Trace) {
    let mut is_constant = Vec::new();
    for (number, operation) in operations.iter_mut().enumerate() {
        let from_constants = operation.operands.iter().all(|&operand| is_constant[operand]);
        let is_open = operation.fate == Fate::Computed;
        is_constant.push(operation.fate == Fate::Constant || (is_open && from_constants));
        if !is_open {
            continue;
        }
        let is_left = trace.unfolded.contains(&number) && !homes[number].is_empty();
        operation.fate = match trace.efforts.get(&number).filter(|_| is_left) {
            Some(Effort::Moves) => Fate::Index,
            Some(Effort::Slight) => Fate::Computed,
            Some(Effort::Real) if trace.needed.contains(&number) => Fate::Computed,
            Some(Effort::Real) => Fate::Removed,
            None if from_constants => Fate::Folded,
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
