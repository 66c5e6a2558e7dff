//! Arithmetic on reals, in each of IEEE 754's four roundings.
//!
//! The host rounds to the nearest. The sign of what that loses says whether another rounding takes a neighbour.

use super::instruction::{Function, Mode, Operation, Rounding};
use crate::types::Type;

/// Those that the hardware only approximates are exact here.
pub const FUNCTIONS: [(&str, Function); 7] = [
    ("sqrt", f64::sqrt),
    ("rcp", f64::recip),
    ("rsqrt", |x| x.sqrt().recip()),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("lg2", f64::log2),
    ("ex2", f64::exp2),
];

#[inline]
pub fn read(ty: Type, mode: Mode, bits: u64) -> f64 {
    let value = ty.real(bits);
    if mode.flushes && ty == Type::F32 && (value as f32).is_subnormal() {
        0f64.copysign(value)
    } else {
        value
    }
}

#[inline]
pub fn compute(operation: Operation, mode: Mode, ty: Type, inputs: [u64; 3]) -> u64 {
    let [x, y, z] = inputs.map(|bits| read(ty, mode, bits));
    let (value, excess) = match operation {
        Operation::Add => sum(x, y, mode),
        Operation::Subtract => sum(x, -y, mode),
        Operation::Multiply(_) => {
            (x * y, if mode.rounding == Rounding::Nearest { 0.0 } else { x.mul_add(y, -(x * y)) })
        }
        Operation::MultiplyAdd(_) if ty == Type::F64 => (x.mul_add(y, z), 0.0),
        // Rounding a sum of doubles again could differ from rounding once.
        Operation::MultiplyAdd(_) if mode.rounding == Rounding::Nearest => {
            ((x as f32).mul_add(y as f32, z as f32).into(), 0.0)
        }
        Operation::MultiplyAdd(_) => sum(x * y, z, mode),
        Operation::Divide => (x / y, 0.0),
        Operation::Absolute => (x.abs(), 0.0),
        Operation::Negate => (-x, 0.0),
        Operation::Least => (if y.is_nan() || !x.is_nan() && x.total_cmp(&y).is_le() { x } else { y }, 0.0),
        Operation::Greatest => {
            (if y.is_nan() || !x.is_nan() && x.total_cmp(&y).is_ge() { x } else { y }, 0.0)
        }
        Operation::CopySign => (y.copysign(x), 0.0),
        Operation::Function(function) => (function(x), 0.0),
        _ => unreachable!("the decoder gives {operation:?} no real type"),
    };
    round(value, excess, ty, mode)
}

pub fn convert(from: Type, to: Type, mode: Mode, bits: u64) -> u64 {
    if !from.is_float() {
        let value = from.integer(bits);
        return match to {
            Type::F32 => round((value as f32).into(), (value - value as f32 as i128) as f64, to, mode),
            Type::F64 => round(value as f64, (value - value as f64 as i128) as f64, to, mode),
            _ if mode.saturates => to.saturate(value),
            _ => to.extend(bits),
        };
    }
    let value = read(from, mode, bits);
    let value = match mode.rounding {
        _ if !mode.whole => value,
        Rounding::Nearest => value.round_ties_even(),
        Rounding::Zero => value.trunc(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
    };
    if to.is_float() { round(value, 0.0, to, mode) } else { to.saturate(value as i128) }
}

/// The nearest `double`, and by how much the exact sum exceeds it.
#[inline]
fn sum(x: f64, y: f64, mode: Mode) -> (f64, f64) {
    let total = if mode.rounding == Rounding::Down { -(-x - y) } else { x + y };
    let (large, small) = if x.abs() > y.abs() { (x, y) } else { (y, x) };
    (total, small - (total - large))
}

/// The bits for a result that is `value`, and an `excess` that is too small to show in it.
#[inline]
fn round(value: f64, excess: f64, ty: Type, mode: Mode) -> u64 {
    let nearest = ty.real(ty.encode(value));
    let excess = if nearest == value { excess } else { value - nearest };
    let (down, up) = match mode.rounding {
        Rounding::Nearest => (false, false),
        Rounding::Zero => (nearest > 0.0, nearest < 0.0),
        Rounding::Down => (true, false),
        Rounding::Up => (false, true),
    };
    let rounded = match (down && excess < 0.0, up && excess > 0.0, ty) {
        (true, _, Type::F32) => (nearest as f32).next_down().into(),
        (_, true, Type::F32) => (nearest as f32).next_up().into(),
        (true, ..) => nearest.next_down(),
        (_, true, _) => nearest.next_up(),
        _ => nearest,
    };
    let flushed = read(ty, mode, ty.encode(rounded));
    ty.encode(match mode.saturates {
        true if flushed > 0.0 => flushed.min(1.0),
        true => 0.0,
        false => flushed,
    })
}
