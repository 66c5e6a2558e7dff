//! What an instruction computes for one thread. `floating` has the part about reals.

use super::floating;
use super::instruction::{Comparison, Mode, Operation, Part, Update};
use crate::types::Type;

/// An instruction's inputs, each extended from its own type, or its outputs. Those that it lacks are zero.
pub type Words = [u64; 4];

/// The atomics. Only the first takes reals.
pub const UPDATES: [(&str, Update); 10] = [
    ("add", |ty, old, [b, _]| compute(Operation::Add, Mode::default(), ty, [old, b, 0, 0])[0]),
    ("exch", |_, _, [b, _]| b),
    ("cas", |_, old, [b, c]| if old == b { c } else { old }),
    ("min", |ty, old, [b, _]| ty.integer(old).min(ty.integer(b)) as u64),
    ("max", |ty, old, [b, _]| ty.integer(old).max(ty.integer(b)) as u64),
    ("and", |_, old, [b, _]| old & b),
    ("or", |_, old, [b, _]| old | b),
    ("xor", |_, old, [b, _]| old ^ b),
    ("inc", |_, old, [b, _]| if old >= b { 0 } else { old + 1 }),
    ("dec", |_, old, [b, _]| if old == 0 || old > b { b } else { old - 1 }),
];

#[inline]
pub fn compute(operation: Operation, mode: Mode, ty: Type, inputs: Words) -> Words {
    let ([a, b, c, _], one) = (inputs, |bits| [bits, 0, 0, 0]);
    match operation {
        Operation::Move => inputs,
        Operation::Select => one(if c != 0 { a } else { b }),
        Operation::Pack(parts) => {
            one((0..parts).zip(inputs).map(|(nth, part)| part << (nth * ty.bits / parts)).sum())
        }
        Operation::Unpack(parts) => [0, 1, 2, 3].map(|nth| a.unbounded_shr(nth * ty.bits / parts)),
        Operation::Convert { from } => one(floating::convert(from, ty, mode, a)),
        Operation::Compare(Comparison(outcomes), table) => {
            let outcome = match ty.is_float() {
                true => floating::read(ty, mode, a).partial_cmp(&floating::read(ty, mode, b)),
                false => Some(ty.integer(a).cmp(&ty.integer(b))),
            };
            let holds = u64::from(outcomes.contains(&outcome));
            [logic(table, [holds, c, 0]), logic(table, [!holds, c, 0]), 0, 0]
        }
        _ if ty.is_float() => one(floating::compute(operation, mode, ty, [a, b, c])),
        Operation::Add | Operation::Subtract | Operation::MultiplyAdd(_) => sum(operation, mode, ty, inputs),
        _ => one(integer(operation, ty, inputs)),
    }
}

/// With the carry or the borrow.
fn sum(operation: Operation, mode: Mode, ty: Type, [a, b, c, d]: Words) -> Words {
    let (left, right, carry, sign) = match operation {
        Operation::MultiplyAdd(Part::Wide) => {
            return [product(Part::Wide, ty, a, b).wrapping_add(c), 0, 0, 0];
        }
        Operation::MultiplyAdd(part) => (product(part, ty, a, b), c, d, 1),
        Operation::Subtract => (a, b, c, -1),
        _ => (a, b, c, 1),
    };
    if mode.saturates {
        return [ty.saturate(ty.integer(left) + sign * ty.integer(right)), 0, 0, 0];
    }
    let unsigned = |bits| i128::from(low_bits(bits, ty.bits));
    let total = unsigned(left) + sign * (unsigned(right) + i128::from(carry));
    [total as u64, u64::from(total >> ty.bits != 0), 0, 0]
}

fn product(part: Part, ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> if part == Part::High { ty.bits } else { 0 }) as u64
}

fn integer(operation: Operation, ty: Type, [a, b, c, d]: Words) -> u64 {
    let (x, y, width) = (ty.integer(a), ty.integer(b), u64::from(ty.bits));
    match operation {
        Operation::Multiply(part) => product(part, ty, a, b),
        // A GPU does not trap here, and PTX leaves the result open.
        Operation::Divide => x.checked_div(y).unwrap_or(-1) as u64,
        Operation::Remainder => x.checked_rem(y).unwrap_or(-1) as u64,
        Operation::Absolute => x.unsigned_abs() as u64,
        Operation::Negate => a.wrapping_neg(),
        Operation::Least => x.min(y) as u64,
        Operation::Greatest => x.max(y) as u64,
        Operation::Logic(table) => logic(table, [a, b, c]),
        Operation::ShiftLeft => (x << b.min(width)) as u64,
        Operation::ShiftRight => (x >> b.min(width)) as u64,
        Operation::Funnel { left, wraps } => {
            let (both, count) = (b << 32 | a, if wraps { c % 32 } else { c.min(32) });
            if left { both << count >> 32 } else { both >> count }
        }
        Operation::CountOnes => a.count_ones().into(),
        Operation::LeadingZeros => (a.leading_zeros() + ty.bits - 64).into(),
        Operation::Reverse => a.reverse_bits() >> (64 - ty.bits),
        Operation::Extract => {
            let (start, length) = ((b % 256).min(width), (c % 256).min(width) as u32);
            if length == 0 { 0 } else { Type { bits: length, ..ty }.extend((x >> start) as u64) }
        }
        Operation::Insert => {
            let placed = |bits: u64| low_bits(bits, (d % 256) as u32).unbounded_shl((c % 256) as u32);
            b & !placed(u64::MAX) | placed(a)
        }
        Operation::Permute => (0..4).fold(0, |result, nth| {
            let selector = c >> (4 * nth);
            let byte = ((b << 32 | a) >> (selector % 8 * 8)) as i8;
            result | u64::from(if selector & 8 != 0 { byte >> 7 } else { byte } as u8) << (8 * nth)
        }),
        _ => unreachable!("the decoder gives {operation:?} no integer type"),
    }
}

fn logic(table: u8, inputs: [u64; 3]) -> u64 {
    let row = |row: u8| {
        (0..3).fold(!0, |all, nth| all & if row >> (2 - nth) & 1 == 1 { inputs[nth] } else { !inputs[nth] })
    };
    (0..8).filter(|nth| table >> nth & 1 == 1).map(row).fold(0, |any, row| any | row)
}

fn low_bits(bits: u64, count: u32) -> u64 {
    bits & !u64::MAX.unbounded_shl(count)
}
