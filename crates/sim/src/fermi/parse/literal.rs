//! Numbers as PTX writes them.

use super::Parsed;
use super::tokens::{Cursor, Token};
use crate::types::{Kind, Type};

impl Cursor<'_> {
    /// Its bits in the type that is wanted.
    pub fn literal(&mut self, wanted: Type) -> Parsed<u64> {
        let (first, is_negative, token) = (self.peek(), self.eat("-"), self.take());
        if let Some(value) = token.integer() {
            let value = if is_negative { value.wrapping_neg() } else { value };
            return Ok(match wanted.kind {
                Kind::Float => wanted.encode(value as i64 as f64),
                Kind::Predicate => (value != 0).into(),
                _ => value,
            });
        }
        let (bits, ty) = real(token).ok_or_else(|| token.unexpected("an operand"))?;
        let bits = bits ^ u64::from(is_negative) << (ty.bits - 1);
        match wanted.kind {
            Kind::Float | Kind::Bits if ty.bits == wanted.bits => Ok(bits),
            Kind::Float => Ok(wanted.encode(ty.real(bits))),
            _ => Err(first.fault("expected a whole number")),
        }
    }
}

/// Its bits, with the type that they are in.
fn real(token: Token) -> Option<(u64, Type)> {
    let text = token.lowercase();
    let exact = |digits, ty| Some((u64::from_str_radix(digits, 16).ok()?, ty));
    match text.split_at_checked(2) {
        Some(("0f", digits)) if digits.len() == 8 => exact(digits, Type::F32),
        Some(("0d", digits)) if digits.len() == 16 => exact(digits, Type::F64),
        _ if token.is_identifier() => None,
        _ => Some((text.parse::<f64>().ok()?.to_bits(), Type::F64)),
    }
}
