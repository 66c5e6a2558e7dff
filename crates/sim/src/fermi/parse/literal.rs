//! Numbers as PTX writes them.

use super::Parsed;
use super::tokens::Cursor;
use crate::fermi::types::{Kind, Type};

#[derive(Debug, Clone, Copy)]
pub enum Literal {
    Integer(u64),
    /// Its bits in this type.
    Real(u64, Type),
}

impl Literal {
    pub fn parse(cursor: &mut Cursor) -> Parsed<Self> {
        let (is_negative, token) = (cursor.eat("-"), cursor.take());
        let text = token.lowercase();
        let exact = |digits, ty| u64::from_str_radix(digits, 16).ok().map(|bits| Self::Real(bits, ty));
        let literal = match text.split_at_checked(2) {
            Some(("0f", digits)) if digits.len() == 8 => exact(digits, Type::F32),
            Some(("0d", digits)) if digits.len() == 16 => exact(digits, Type::F64),
            _ if token.is_name() => None,
            _ => token
                .integer()
                .map(Self::Integer)
                .or(text.parse().ok().map(|real: f64| Self::Real(real.to_bits(), Type::F64))),
        };
        Ok(match (literal.ok_or_else(|| token.unexpected("an operand"))?, is_negative) {
            (Self::Integer(value), true) => Self::Integer(value.wrapping_neg()),
            (Self::Real(bits, ty), true) => Self::Real(bits ^ 1 << (ty.bits - 1), ty),
            (literal, false) => literal,
        })
    }

    pub fn bits(self, wanted: Type) -> Result<u64, &'static str> {
        match (self, wanted.kind) {
            (Self::Integer(value), Kind::Float) => Ok(wanted.encode(value as i64 as f64)),
            (Self::Integer(value), Kind::Predicate) => Ok((value != 0).into()),
            (Self::Integer(value), _) => Ok(value),
            (Self::Real(bits, ty), Kind::Float | Kind::Bits) if ty.bits == wanted.bits => Ok(bits),
            (Self::Real(bits, ty), Kind::Float) => Ok(wanted.encode(ty.real(bits))),
            (Self::Real(..), _) => Err("expected a whole number"),
        }
    }
}
