//! Declarations of variables, parameters and registers.

use super::Parsed;
use super::tokens::{Cursor, Token};
use crate::fermi::instruction::Space;
use crate::fermi::memory::LARGEST;
use crate::types::Type;

#[derive(Debug, Clone)]
pub struct Declaration<'a> {
    pub name: Token<'a>,
    /// None for a register.
    pub space: Option<Space>,
    pub ty: Type,
    pub alignment: u64,
    /// None for an array of open length.
    pub bytes: Option<u64>,
    /// `%r<8>` declares so many registers.
    pub family: Option<u32>,
    /// The bytes that its initializer gives.
    pub contents: Vec<u8>,
}

pub fn space_named(name: &str) -> Option<Space> {
    match name.split("::").next()? {
        "global" | "const" => Some(Space::Global),
        "shared" => Some(Space::Shared),
        "local" => Some(Space::Private),
        "param" => Some(Space::Parameter),
        _ => None,
    }
}

pub fn begins_declaration(token: Token) -> bool {
    token.lowercase().strip_prefix('.').is_some_and(|word| word == "reg" || space_named(word).is_some())
}

impl<'a> Declaration<'a> {
    /// One of a parameter list.
    pub fn one(cursor: &mut Cursor<'a>) -> Parsed<Self> {
        Self::head(cursor)?.named(cursor)
    }

    /// A whole statement.
    pub fn several(cursor: &mut Cursor<'a>) -> Parsed<Vec<Self>> {
        let head = Self::head(cursor)?;
        let all = cursor.list(|cursor| head.clone().named(cursor))?;
        cursor.expect(";").map(|_| all)
    }

    /// All that comes before the name.
    fn head(cursor: &mut Cursor<'a>) -> Parsed<Self> {
        let first = cursor.take();
        if !begins_declaration(first) {
            return Err(first.unexpected("a declaration"));
        }
        let (space, mut ty, mut alignment) = (space_named(&first.lowercase()[1..]), None, 1);
        while cursor.peek().text.starts_with('.') {
            let token = cursor.take();
            match &token.lowercase()[1..] {
                // After the type, it is about what a pointer leads to.
                "align" if ty.is_some() => _ = cursor.count()?,
                "align" => alignment = cursor.count()?.into(),
                word if word == "ptr" || space_named(word).is_some() => {}
                word => ty = Some(Type::named(word).ok_or_else(|| token.lacking())?),
            }
        }
        let ty = ty.ok_or_else(|| cursor.peek().unexpected("a type"))?;
        let alignment = ty.bytes().max(alignment);
        Ok(Self {
            name: first,
            space,
            ty,
            alignment,
            bytes: Some(ty.bytes()),
            family: None,
            contents: vec![],
        })
    }

    fn named(mut self, cursor: &mut Cursor<'a>) -> Parsed<Self> {
        self.name = cursor.name()?;
        if cursor.eat("<") {
            self.family = Some(cursor.count()?);
            cursor.expect(">")?;
        }
        while cursor.eat("[") {
            let length = (cursor.peek().text != "]").then(|| cursor.count()).transpose()?;
            self.bytes = self.bytes.zip(length).map(|(bytes, length)| bytes.saturating_mul(length.into()));
            cursor.expect("]")?;
        }
        if cursor.eat("=") {
            self.initialize(cursor)?;
            self.bytes = self.bytes.or(Some(self.contents.len() as u64));
        }
        match self.bytes.is_some_and(|bytes| bytes > LARGEST) {
            true => Err(self.name.fault(format!("`{}` is too large to simulate", self.name.text))),
            false => Ok(self),
        }
    }

    fn initialize(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        let mut depth = 0;
        loop {
            while cursor.eat("{") {
                depth += 1;
            }
            if cursor.peek().is_identifier() {
                return Err(cursor.peek().fault("the simulator lacks addresses in initializers"));
            }
            self.contents.extend(&cursor.literal(self.ty)?.to_le_bytes()[..self.ty.bytes() as usize]);
            while depth > 0 && cursor.eat("}") {
                depth -= 1;
            }
            if depth == 0 {
                return Ok(());
            }
            cursor.expect(",")?;
        }
    }
}
