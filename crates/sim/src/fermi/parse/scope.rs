//! What the names in a function stand for.

use std::collections::HashMap;

use machine::occupancy::WARP;

use super::Parsed;
use super::tokens::Token;
use crate::fermi::instruction::{Source, Space, Special};
use crate::types::Type;

/// Of a register: the number of its declaration, and its own within a family.
pub type Key = (usize, u32);

#[derive(Debug, Clone, Copy)]
pub enum Symbol {
    Register(Key, Type),
    /// With its address in that space.
    Variable(Space, u64),
    /// Shared memory of open size. Where it begins is known only at the end.
    DynamicShared,
    /// A parameter of a call, by the number of its declaration. Its parts are held in registers.
    Passed(usize),
}

/// The names of one function, with those of the innermost braces last.
pub struct Scope<'a>(Vec<HashMap<&'a str, (Symbol, Option<u32>)>>);

impl<'a> Scope<'a> {
    pub fn new(outermost: impl Iterator<Item = (&'a str, Symbol)>) -> Self {
        Self(vec![outermost.map(|(name, symbol)| (name, (symbol, None))).collect()])
    }

    pub fn enter(&mut self) {
        self.0.push(HashMap::new());
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn bind(&mut self, name: &'a str, symbol: Symbol, family: Option<u32>) {
        self.0.last_mut().expect("a scope has been entered").insert(name, (symbol, family));
    }

    pub fn find(&self, name: Token) -> Parsed<Symbol> {
        let stem = name.text.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let member = name.text[stem.len()..].parse::<u32>().ok();
        let found =
            self.0.iter().rev().find_map(|names| match (names.get(name.text), names.get(stem), member) {
                (Some(&(symbol, None)), ..) => Some(symbol),
                (_, Some(&(Symbol::Register((family, _), ty), Some(count))), Some(member))
                    if member < count =>
                {
                    Some(Symbol::Register((family, member), ty))
                }
                _ => None,
            });
        found.ok_or_else(|| {
            name.fault(format!(
                "`{}` is not declared, and is no special register that the simulator has",
                name.text
            ))
        })
    }
}

pub fn special(name: Token) -> Option<Source> {
    let name = name.lowercase();
    let (name, axis) = name.split_once('.').unwrap_or((&name, ""));
    Some(Source::Special(match (name, ["x", "y", "z"].iter().position(|known| *known == axis)) {
        ("%tid", Some(axis)) => Special::Thread(axis),
        ("%ntid", Some(axis)) => Special::Threads(axis),
        ("%ctaid", Some(axis)) => Special::Block(axis),
        ("%nctaid", Some(axis)) => Special::Blocks(axis),
        ("%laneid", None) => Special::Lane,
        ("%lanemask_lt", None) => Special::LanesBelow,
        ("%warpid", None) => Special::Warp,
        ("warp_sz", None) => return Some(Source::Constant(WARP)),
        _ => return None,
    }))
}
