//! Registers, values and addresses. Its place says what an operand is, so `Vm` can name a vector.

use super::Assembler;
use crate::text::Word;
use crate::vmips::instruction::*;
use crate::vmips::usage::Register;
use crate::vmips::{Fault, nearest, parse_integer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    Vector,
}

impl Class {
    const ALL: [Self; 3] = [Self::Integer, Self::Float, Self::Vector];

    fn letter(self) -> char {
        ['R', 'F', 'V'][self as usize]
    }

    fn count(self) -> usize {
        if self == Self::Vector { VECTOR_REGISTERS } else { SCALAR_REGISTERS }
    }

    fn register(self, number: usize) -> Register {
        match self {
            Self::Integer => Register::Integer(R(number)),
            Self::Float => Register::Float(F(number)),
            Self::Vector => Register::Vector(V(number)),
        }
    }

    fn noun(self) -> &'static str {
        ["an integer register", "a floating-point register", "a vector register"][self as usize]
    }

    /// What follows its letter, if the word has the shape of such a register's name.
    pub fn suffix(self, word: Word<'_>) -> Option<&str> {
        let word = word.without('$');
        let suffix = word.text.strip_prefix([self.letter(), self.letter().to_ascii_lowercase()])?;
        (word.is_name() && !suffix.is_empty()).then_some(suffix)
    }
}

/// Such as `R3` or `v1`.
pub fn numbered_register(name: &str) -> Option<Register> {
    Class::ALL.into_iter().find_map(|class| {
        let digits = name.strip_prefix([class.letter(), class.letter().to_ascii_lowercase()])?;
        digits.parse().ok().filter(|number| *number < class.count()).map(|number| class.register(number))
    })
}

impl Assembler {
    fn register(&mut self, word: Word, class: Class) -> Result<usize, Fault> {
        let (letter, last) = (class.letter(), class.count() - 1);
        if class == Class::Integer && word.text.eq_ignore_ascii_case("$zero") {
            return Ok(0);
        }
        let Some(suffix) = class.suffix(word) else {
            let number =
                word.text.trim_start_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap_or(1);
            return Err(word.expected(class.noun()).suggest(Some(&format!("{letter}{}", last.min(number)))));
        };
        if suffix.starts_with(|letter: char| letter.is_ascii_digit()) {
            return suffix.parse().ok().filter(|number| *number <= last).ok_or_else(|| {
                let message =
                    format!("there is no register `{}`: they go from {letter}0 to {letter}{last}", word.text);
                let digits = suffix.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
                word.fault(message)
                    .suggest(Some(&format!("{letter}{}", digits.parse().unwrap_or(last).min(last))))
            });
        }
        let name = word.without('$').lowercase();
        if let Some(number) = self.numbers.get(&name) {
            return Ok(*number);
        }
        // From the top, as the user's own numbers are mostly low.
        let free = (0..=last).rfind(|number| !self.taken.contains(&class.register(*number)));
        let number = free.ok_or_else(|| word.fault(format!("no register is left for `{}`", word.text)))?;
        self.taken.push(class.register(number));
        self.program.symbolic.insert(name.clone(), class.register(number));
        self.numbers.insert(name, number);
        Ok(number)
    }

    pub fn integer(&mut self, word: Word) -> Result<R, Fault> {
        self.register(word, Class::Integer).map(R)
    }

    pub fn float(&mut self, word: Word) -> Result<F, Fault> {
        self.register(word, Class::Float).map(F)
    }

    pub fn vector(&mut self, word: Word) -> Result<V, Fault> {
        self.register(word, Class::Vector).map(V)
    }

    /// The first of the registers of a `.4D` operand.
    pub fn group(&mut self, word: Word) -> Result<F, Fault> {
        let first = self.float(word)?;
        let is_numbered = numbered_register(word.without('$').text).is_some();
        match is_numbered && first.0 + Format::Simd.registers() <= SCALAR_REGISTERS {
            true => Ok(first),
            false => Err(word.expected("the first of four registers, from F0 to F28")),
        }
    }

    /// Where a value could stand too, a name that is defined as one is no register.
    pub fn is_register(&self, word: Word, class: Class) -> bool {
        let name = word.lowercase();
        class.suffix(word).is_some()
            && !self.program.arrays.contains_key(&name)
            && !self.parameters.contains_key(&name)
    }

    /// One of the wrong class counts, so that it is refused and not taken for an array.
    fn is_surely_register(&self, word: Word) -> bool {
        let is_symbolic =
            self.numbers.contains_key(&word.lowercase()) && self.is_register(word, Class::Integer);
        is_symbolic || word.text.starts_with('$') || numbered_register(word.text).is_some()
    }

    /// Beside data, a new name that is longer than `Rx` is more likely a misspelt label.
    fn may_be_register(&self, word: Word) -> bool {
        self.is_register(word, Class::Integer) && (self.is_fragment || word.text.len() == 2)
    }

    pub fn operand(&mut self, word: Word) -> Result<Operand, Fault> {
        match self.is_surely_register(word) || self.may_be_register(word) {
            true => self.integer(word).map(Operand::Register),
            false => self.sum(word.without('#'), false).map(|sum| Operand::Immediate(sum.offset)),
        }
    }

    pub fn target(&self, word: Word) -> Result<usize, Fault> {
        self.labels.get(&word.lowercase()).copied().ok_or_else(|| {
            let fault = word.fault(format!("no instruction has the label `{}`", word.text));
            fault.suggest(nearest(word.text, self.labels.keys().map(String::as_str)))
        })
    }

    /// `8(R1)`, `8[R1]`, `x(R1)`, `x+R1`, `x+8` or `R1`.
    pub fn address(&mut self, word: Word) -> Result<Address, Fault> {
        match word.bracketed() {
            Some((offset, inside)) if offset.text.is_empty() => self.sum(inside, true),
            Some((offset, base)) => Ok(Address {
                offset: self.sum(offset.without('#'), false)?.offset,
                base: self.integer(base)?,
            }),
            None => self.sum(word.without('#'), true),
        }
    }

    /// The start of a vector in memory, and a pattern of the same kind as `like`.
    pub fn access(&mut self, word: Word, like: Pattern) -> Result<(Address, Pattern), Fault> {
        let inside = word.bracketed().filter(|(before, _)| before.text.is_empty()).map(|(_, inside)| inside);
        Ok(match like {
            Pattern::Consecutive => (self.address(word)?, Pattern::Consecutive),
            Pattern::Strided(_) => match inside.map(Word::items).as_deref() {
                Some(&[start, stride]) => (self.address(start)?, Pattern::Strided(self.operand(stride)?)),
                _ => return Err(word.expected("a start and a stride, as in `(R1,R2)`")),
            },
            Pattern::Indexed(_) => {
                let found = inside.and_then(|inside| Some((inside, inside.text.rfind('+')?)));
                let (inside, plus) =
                    found.ok_or_else(|| word.expected("a start and offsets, as in `(R1+V2)`"))?;
                (self.address(inside.before(plus))?, Pattern::Indexed(self.vector(inside.after(plus + 1))?))
            }
        })
    }

    /// Numbers and names, with `+` or `-` between them. One that is added may be a base register.
    fn sum(&mut self, word: Word, may_have_base: bool) -> Result<Address, Fault> {
        let (mut base, mut offset, mut rest) = (None, 0_i64, word);
        let mut terms = word.text.split(['+', '-']).map(str::trim);
        let lacks_base =
            may_have_base && !terms.any(|term| term.starts_with('$') || numbered_register(term).is_some());
        loop {
            let is_negative = rest.text.starts_with('-');
            rest = rest.without(if is_negative { '-' } else { '+' });
            let end = rest.text.find(['+', '-']).unwrap_or(rest.text.len());
            let term = rest.before(end);
            let is_register = self.is_surely_register(term) || lacks_base && self.may_be_register(term);
            if !is_register {
                let value = self.value(term)?;
                offset = if is_negative { offset.wrapping_sub(value) } else { offset.wrapping_add(value) };
            } else if may_have_base && !is_negative && base.is_none() {
                base = Some(self.integer(term)?);
            } else {
                return Err(term.expected("a number or a label"));
            }
            rest = rest.after(end);
            if rest.text.is_empty() {
                return Ok(Address { base: base.unwrap_or(R(0)), offset });
            }
        }
    }

    fn value(&mut self, word: Word) -> Result<i64, Fault> {
        let name = word.lowercase();
        if let Some(value) = parse_integer(word.text) {
            Ok(value)
        } else if !word.is_name() || self.labels.contains_key(&name) {
            Err(word.expected("a whole number or the label of data"))
        } else if let Some(array) = self.program.arrays.get(&name) {
            Ok(array.bytes.start as i64)
        } else if let Some(value) = self.parameters.get(&name) {
            self.program.parameters.push(name);
            Ok(*value)
        } else if name == "n" {
            Ok(self.program.length as i64)
        } else if self.is_fragment {
            Ok(self.program.add_seeded(&name, None) as i64)
        } else {
            let fault = word.fault(format!("no data have the label `{}`", word.text));
            Err(fault.suggest(nearest(&name, self.program.arrays.keys().map(String::as_str))))
        }
    }
}
