//! What each opcode means, and which operands it takes.

use std::cmp::Ordering::{Equal, Greater, Less};

use super::declaration::space_named;
use crate::fermi::arithmetic::UPDATES;
use crate::fermi::execute::{BALLOT, VOTES};
use crate::fermi::floating::FUNCTIONS;
use crate::fermi::instruction::{Access, Comparison, Mode, Op, Operation, Part, Rounding, Shuffle};
use crate::types::{Kind, Type};

pub struct Opcode {
    pub op: Op,
    pub ty: Type,
    /// Those of its inputs, but for an address.
    pub inputs: Vec<Type>,
    /// Whether its first operand takes a result.
    pub has_output: bool,
    /// Of a load or a store.
    pub elements: usize,
    pub quirk: Quirk,
}

/// How its operands differ from those of the instruction that it becomes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    None,
    /// It has this as one more input.
    Constant(u64),
    Carry {
        takes: bool,
        gives: bool,
    },
    /// Its last operand is its table.
    Table,
    /// Its last operand names the threads that take part. A warp is in step here, so they are the active ones.
    Members,
}

/// The words after an opcode's name that have not been understood yet.
struct Modifiers<'a>(Vec<&'a str>);

/// Hints about caches and ordering, which change nothing here.
const HINTS: [&str; 18] = [
    "ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "volatile", "weak", "relaxed", "acquire", "release",
    "acq_rel", "sc", "cta", "gpu", "sys",
];
const AND: u8 = 0xC0;
const OR: u8 = 0xFC;
const XOR: u8 = 0x3C;
const FIRST: u8 = 0xF0;

const COMPARISONS: [(&str, Comparison); 18] = [
    ("eq", Comparison(&[Some(Equal)])),
    ("ne", Comparison(&[Some(Less), Some(Greater)])),
    ("lt", Comparison(&[Some(Less)])),
    ("le", Comparison(&[Some(Less), Some(Equal)])),
    ("gt", Comparison(&[Some(Greater)])),
    ("ge", Comparison(&[Some(Greater), Some(Equal)])),
    ("lo", Comparison(&[Some(Less)])),
    ("ls", Comparison(&[Some(Less), Some(Equal)])),
    ("hi", Comparison(&[Some(Greater)])),
    ("hs", Comparison(&[Some(Greater), Some(Equal)])),
    ("equ", Comparison(&[None, Some(Equal)])),
    ("neu", Comparison(&[None, Some(Less), Some(Greater)])),
    ("ltu", Comparison(&[None, Some(Less)])),
    ("leu", Comparison(&[None, Some(Less), Some(Equal)])),
    ("gtu", Comparison(&[None, Some(Greater)])),
    ("geu", Comparison(&[None, Some(Greater), Some(Equal)])),
    ("num", Comparison(&[Some(Less), Some(Equal), Some(Greater)])),
    ("nan", Comparison(&[None])),
];

impl Opcode {
    /// None if the simulator lacks it, or any one of its modifiers.
    pub fn decode(text: &str) -> Option<Self> {
        let mut words = text.split('.');
        let (name, mut modifiers) = (words.next()?, Modifiers(words.collect()));
        let opcode = match name {
            "bra" | "ret" | "exit" | "trap" | "bar" | "barrier" | "membar" | "fence" => {
                control(name, &mut modifiers)
            }
            "ld" | "ldu" | "st" | "atom" | "red" => access(name, &mut modifiers),
            "vote" | "shfl" | "activemask" => across_lanes(name, &mut modifiers),
            _ => computation(name, &mut modifiers),
        };
        opcode.filter(|_| modifiers.0.is_empty())
    }

    fn new(op: Op, ty: Type, inputs: &[Type]) -> Self {
        Self { op, ty, inputs: inputs.to_vec(), has_output: true, elements: 1, quirk: Quirk::None }
    }
}

fn control(name: &str, modifiers: &mut Modifiers) -> Option<Opcode> {
    modifiers.0.retain(|word| !["uni", "aligned", "gl"].contains(word) && !HINTS.contains(word));
    let (op, inputs): (_, &[_]) = match name {
        "bra" | "ret" | "exit" => (Op::Branch(0), &[]),
        "trap" => (Op::Trap, &[]),
        "membar" | "fence" => (Op::Fence, &[]),
        _ if !modifiers.has("sync") => return None,
        _ => (if modifiers.has("warp") { Op::Fence } else { Op::Barrier }, &[Type::U32]),
    };
    Some(Opcode { has_output: false, ..Opcode::new(op, Type::U32, inputs) })
}

fn access(name: &str, modifiers: &mut Modifiers) -> Option<Opcode> {
    modifiers
        .0
        .retain(|word| !HINTS.contains(word) && !word.starts_with("l1::") && !word.starts_with("l2::"));
    let (access, ty) =
        (Access { space: modifiers.take(space_named), offset: 0 }, modifiers.take(Type::named)?);
    if matches!(name, "ld" | "ldu" | "st") {
        let elements = modifiers.pick(&[("v2", 2), ("v4", 4)]).unwrap_or(1);
        let (op, inputs) = if name == "st" { (Op::Store(access), elements) } else { (Op::Load(access), 0) };
        return Some(Opcode { has_output: inputs == 0, elements, ..Opcode::new(op, ty, &vec![ty; inputs]) });
    }
    let inputs = vec![ty; 1 + usize::from(modifiers.0.contains(&"cas"))];
    let update = modifiers.pick(if ty.is_float() { &UPDATES[..1] } else { &UPDATES })?;
    Some(Opcode { has_output: name == "atom", ..Opcode::new(Op::Atomic(access, update), ty, &inputs) })
}

fn across_lanes(name: &str, modifiers: &mut Modifiers) -> Option<Opcode> {
    let (ty, quirk) =
        (modifiers.take(Type::named)?, if modifiers.has("sync") { Quirk::Members } else { Quirk::None });
    let shuffles =
        [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
    Some(match name {
        "vote" => Opcode { quirk, ..Opcode::new(Op::Vote(modifiers.pick(&VOTES)?), ty, &[Type::PREDICATE]) },
        "shfl" => Opcode { quirk, ..Opcode::new(Op::Shuffle(modifiers.pick(&shuffles)?), ty, &[ty; 3]) },
        _ => Opcode { quirk: Quirk::Constant(1), ..Opcode::new(Op::Vote(BALLOT), ty, &[]) },
    })
}

fn computation(name: &str, modifiers: &mut Modifiers) -> Option<Opcode> {
    let (ty, mode) = (modifiers.take(Type::named)?, modifiers.mode());
    let quirk = match name {
        "cvta" => Quirk::Constant(modifiers.take(space_named)?.base()),
        "lop3" => Quirk::Table,
        "add" | "sub" | "mad" | "addc" | "subc" | "madc" if !ty.is_float() => {
            Quirk::Carry { takes: name.ends_with('c'), gives: modifiers.has("cc") }
        }
        _ => Quirk::None,
    };
    let (operation, inputs) = match name {
        "mov" => (Operation::Move, vec![ty]),
        "selp" => (Operation::Select, vec![ty, ty, Type::PREDICATE]),
        "cvt" => modifiers.take(Type::named).map(|from| (Operation::Convert { from }, vec![from]))?,
        "cvta" => (if modifiers.has("to") { Operation::Subtract } else { Operation::Add }, vec![ty]),
        "setp" => {
            let table = modifiers.pick(&[("and", AND), ("or", OR), ("xor", XOR)]);
            let inputs = [ty, ty].into_iter().chain(table.map(|_| Type::PREDICATE)).collect();
            (Operation::Compare(modifiers.pick(&COMPARISONS)?, table.unwrap_or(FIRST)), inputs)
        }
        "add" | "sub" | "div" | "min" | "max" | "abs" | "neg" if ty.is_float() => common(name, ty)?,
        _ if ty.is_float() => real(name, ty)?,
        _ => integer(name, ty, modifiers)?,
    };
    if ty.is_float() {
        modifiers.0.retain(|word| !["approx", "full"].contains(word));
    }
    let rounds_any_way = match operation {
        Operation::MultiplyAdd(_) => ty == Type::F32,
        Operation::Divide | Operation::Function(_) => false,
        _ => true,
    };
    (rounds_any_way || mode.rounding == Rounding::Nearest)
        .then(|| Opcode { quirk, ..Opcode::new(Op::Compute(operation, mode), ty, &inputs) })
}

/// Those that both reals and integers have.
fn common(name: &str, ty: Type) -> Option<(Operation, Vec<Type>)> {
    let (operation, inputs) = match name {
        "add" | "addc" => (Operation::Add, 2),
        "sub" | "subc" => (Operation::Subtract, 2),
        "div" => (Operation::Divide, 2),
        "min" => (Operation::Least, 2),
        "max" => (Operation::Greatest, 2),
        "abs" => (Operation::Absolute, 1),
        "neg" => (Operation::Negate, 1),
        _ => return None,
    };
    Some((operation, vec![ty; inputs]))
}

fn real(name: &str, ty: Type) -> Option<(Operation, Vec<Type>)> {
    let (operation, inputs) = match name {
        "mul" => (Operation::Multiply(Part::Low), 2),
        "fma" | "mad" => (Operation::MultiplyAdd(Part::Low), 3),
        "copysign" => (Operation::CopySign, 2),
        _ => (Operation::Function(FUNCTIONS.iter().find(|(known, _)| *known == name)?.1), 1),
    };
    Some((operation, vec![ty; inputs]))
}

fn integer(name: &str, ty: Type, modifiers: &mut Modifiers) -> Option<(Operation, Vec<Type>)> {
    let (count, parts) = (Type::U32, [("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)]);
    Some(match name {
        "mul" => (Operation::Multiply(modifiers.pick(&parts)?), vec![ty; 2]),
        "mad" | "madc" => {
            let part = modifiers.pick(&parts)?;
            (Operation::MultiplyAdd(part), vec![ty, ty, if part == Part::Wide { Type::U64 } else { ty }])
        }
        "rem" => (Operation::Remainder, vec![ty; 2]),
        "and" => (Operation::Logic(AND), vec![ty; 2]),
        "or" => (Operation::Logic(OR), vec![ty; 2]),
        "xor" => (Operation::Logic(XOR), vec![ty; 2]),
        "not" => (Operation::Logic(!FIRST), vec![ty]),
        "lop3" => (Operation::Logic(0), vec![ty; 3]),
        "shl" => (Operation::ShiftLeft, vec![ty, count]),
        "shr" => (Operation::ShiftRight, vec![ty, count]),
        "shf" => {
            let left = modifiers.pick(&[("l", true), ("r", false)])?;
            let wraps = modifiers.pick(&[("wrap", true), ("clamp", false)])?;
            (Operation::Funnel { left, wraps }, vec![count; 3])
        }
        "popc" if ty.kind == Kind::Bits => (Operation::CountOnes, vec![ty]),
        "clz" if ty.kind == Kind::Bits => (Operation::LeadingZeros, vec![ty]),
        "brev" => (Operation::Reverse, vec![ty]),
        "bfe" => (Operation::Extract, vec![ty, count, count]),
        "bfi" => (Operation::Insert, vec![ty, ty, count, count]),
        "prmt" => (Operation::Permute, vec![count; 3]),
        _ => common(name, ty)?,
    })
}

impl Modifiers<'_> {
    /// Removes the first word that has a meaning, and gives that.
    fn take<T>(&mut self, meaning: impl Fn(&str) -> Option<T>) -> Option<T> {
        let (place, found) =
            self.0.iter().enumerate().find_map(|(place, word)| Some((place, meaning(word)?)))?;
        self.0.remove(place);
        Some(found)
    }

    fn pick<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|word| choices.iter().find(|choice| choice.0 == word).map(|choice| choice.1))
    }

    fn has(&mut self, word: &str) -> bool {
        self.pick(&[(word, ())]).is_some()
    }

    fn mode(&mut self) -> Mode {
        let roundings =
            [("rn", Rounding::Nearest), ("rz", Rounding::Zero), ("rm", Rounding::Down), ("rp", Rounding::Up)];
        let whole =
            self.take(|word| roundings.into_iter().find(|named| word.strip_suffix('i') == Some(named.0)));
        let rounding = whole.map(|named| named.1).or_else(|| self.pick(&roundings)).unwrap_or_default();
        Mode { rounding, whole: whole.is_some(), flushes: self.has("ftz"), saturates: self.has("sat") }
    }
}
