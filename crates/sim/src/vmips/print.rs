//! Instructions as text that assembles again. The assembler takes its names from here.

use std::fmt::{self, Display, Formatter};

use super::Program;
use super::instruction::*;

/// Each operation's name with a register, and with an immediate.
pub const INTEGER_NAMES: [(IntegerOp, Width, [&str; 2]); 21] = [
    (IntegerOp::Add, Width::Doubleword, ["DADDU", "DADDIU"]),
    (IntegerOp::Subtract, Width::Doubleword, ["DSUBU", "DSUBIU"]),
    (IntegerOp::Multiply, Width::Doubleword, ["DMUL", "DMUL"]),
    (IntegerOp::Divide, Width::Doubleword, ["DDIV", "DDIV"]),
    (IntegerOp::Remainder, Width::Doubleword, ["DMOD", "DMOD"]),
    (IntegerOp::And, Width::Doubleword, ["AND", "ANDI"]),
    (IntegerOp::Or, Width::Doubleword, ["OR", "ORI"]),
    (IntegerOp::Xor, Width::Doubleword, ["XOR", "XORI"]),
    (IntegerOp::Less, Width::Doubleword, ["SLT", "SLTI"]),
    (IntegerOp::LessUnsigned, Width::Doubleword, ["SLTU", "SLTIU"]),
    (IntegerOp::ShiftLeft, Width::Doubleword, ["DSLLV", "DSLL"]),
    (IntegerOp::ShiftRight, Width::Doubleword, ["DSRLV", "DSRL"]),
    (IntegerOp::ShiftRightSigned, Width::Doubleword, ["DSRAV", "DSRA"]),
    (IntegerOp::Add, Width::Word, ["ADDU", "ADDIU"]),
    (IntegerOp::Subtract, Width::Word, ["SUBU", "SUBIU"]),
    (IntegerOp::Multiply, Width::Word, ["MUL", "MUL"]),
    (IntegerOp::Divide, Width::Word, ["DIV", "DIV"]),
    (IntegerOp::Remainder, Width::Word, ["MOD", "MOD"]),
    (IntegerOp::ShiftLeft, Width::Word, ["SLLV", "SLL"]),
    (IntegerOp::ShiftRight, Width::Word, ["SRLV", "SRL"]),
    (IntegerOp::ShiftRightSigned, Width::Word, ["SRAV", "SRA"]),
];

/// The letter that an integer load or store has for its size.
pub fn size_letter(bytes: u8) -> char {
    match bytes {
        1 => 'B',
        2 => 'H',
        4 => 'W',
        _ => 'D',
    }
}

/// How to write what has several spellings.
#[derive(Clone, Copy, Default)]
pub struct Spelling<'a> {
    /// Stands for the address of a load or store, or for an immediate.
    pub name: Option<&'a str>,
    /// Beside singles, a bare `LV` might be taken for one of them.
    pub says_double: bool,
}

impl Unary {
    pub fn name(self, precision: Precision) -> String {
        match (self, precision) {
            (Self::Move, _) => format!("MOV.{precision}"),
            (Self::Negate, _) => format!("NEG.{precision}"),
            (Self::Absolute, _) => format!("ABS.{precision}"),
            (Self::SquareRoot, _) => format!("SQRT.{precision}"),
            (Self::FromOtherPrecision, Precision::Double) => "CVT.D.S".into(),
            (Self::FromOtherPrecision, Precision::Single) => "CVT.S.D".into(),
            (Self::FromInteger, _) => format!("CVT.{precision}.L"),
            (Self::Truncate, _) => format!("TRUNC.L.{precision}"),
        }
    }
}

impl Input {
    fn letter(self) -> char {
        match self {
            Self::Vector(_) => 'V',
            Self::Scalar(_) => 'S',
        }
    }
}

impl Pattern {
    fn suffix(self) -> &'static str {
        match self {
            Self::Consecutive => "",
            Self::Strided(_) => "WS",
            Self::Indexed(_) => "I",
        }
    }
}

impl Instruction {
    /// As the textbook spells it, and so without a precision for a vector load or store.
    pub fn mnemonic(&self) -> String {
        match *self {
            Self::Integer { op, width, right, .. } => {
                // An operation with one name gives the same result at either width.
                let rows = INTEGER_NAMES.iter().filter(|row| row.0 == op);
                let (.., names) = rows.min_by_key(|row| row.1 != width).expect("each has a name");
                names[usize::from(matches!(right, Operand::Immediate(_)))].into()
            }
            Self::Load { bytes, signed, .. } => {
                format!("L{}{}", size_letter(bytes), if signed { "" } else { "U" })
            }
            Self::Store { bytes, .. } => format!("S{}", size_letter(bytes)),
            Self::Branch { comparison, .. } => format!("B{comparison}"),
            Self::BranchOnCondition { wanted, .. } => if wanted { "BC1T" } else { "BC1F" }.into(),
            Self::Jump { .. } => "J".into(),
            Self::Nop => "NOP".into(),
            Self::Halt => "HALT".into(),
            Self::Float { op, format, .. } => format!("{op}.{format}"),
            Self::Unary { op, precision, .. } => op.name(precision),
            Self::Compare { comparison, precision, .. } => format!("C.{comparison}.{precision}"),
            Self::Constant { precision, .. } => format!("L.{precision}"),
            Self::LoadFloat { format, .. } => format!("L.{format}"),
            Self::StoreFloat { format, .. } => format!("S.{format}"),
            Self::BitsToFloat { .. } => "DMTC1".into(),
            Self::BitsFromFloat { .. } => "DMFC1".into(),
            Self::Vector { op, precision, left, right, .. } => {
                format!("{op}{}{}.{precision}", left.letter(), right.letter())
            }
            Self::CompareVector { comparison, precision, right, .. } => {
                format!("S{comparison}V{}.{precision}", right.letter())
            }
            Self::LoadVector { access, .. } => format!("LV{}", access.pattern.suffix()),
            Self::StoreVector { access, .. } => format!("SV{}", access.pattern.suffix()),
            Self::CreateIndex { .. } => "CVI".into(),
            Self::CountMask { .. } => "POP".into(),
            Self::ClearMask => "CVM".into(),
            Self::SetMask { .. } => "MVTM".into(),
            Self::GetMask { .. } => "MVFM".into(),
            Self::SetLength { .. } => "MTC1".into(),
            Self::GetLength { .. } => "MFC1".into(),
        }
    }

    pub fn spell(&self, Spelling { name, says_double }: Spelling) -> String {
        let is_said = |precision: &Precision| says_double || *precision == Precision::Single;
        let precision = self.access().map(|access| access.precision).filter(is_said);
        let (mnemonic, operands) = match (*self, name) {
            (Self::Integer { op: IntegerOp::Add, width: Width::Doubleword, to, left: R(0), right }, _) => {
                match (right, name) {
                    (_, Some(name)) => ("LI".into(), format!("{to},#{name}")),
                    (Operand::Immediate(_), _) => ("LI".into(), format!("{to},{right}")),
                    (Operand::Register(_), _) => ("MOV".into(), format!("{to},{right}")),
                }
            }
            _ => (
                self.mnemonic() + &precision.map_or(String::new(), |precision| format!(".{precision}")),
                self.operands(name),
            ),
        };
        format!("{mnemonic:<8} {operands}").trim_end().into()
    }

    fn operands(&self, name: Option<&str>) -> String {
        let named = |place: &dyn Display| name.map_or_else(|| place.to_string(), String::from);
        match *self {
            Self::Integer { to, left, right, .. } => {
                format!("{to},{left},{}", name.map_or(right.to_string(), |name| format!("#{name}")))
            }
            Self::Load { to: data, address, .. } | Self::Store { from: data, address, .. } => {
                format!("{data},{}", named(&address))
            }
            Self::Branch { left, right, target, .. } => format!("{left},{right},L{target}"),
            Self::BranchOnCondition { target, .. } | Self::Jump { target } => format!("L{target}"),
            Self::Nop | Self::Halt | Self::ClearMask => String::new(),
            Self::Float { to, left, right, .. } => format!("{to},{left},{right}"),
            Self::Unary { to, from, .. } => format!("{to},{from}"),
            Self::Compare { left, right, .. } => format!("{left},{right}"),
            Self::Constant { to, value, .. } => format!("{to},#{value:?}"),
            Self::LoadFloat { to: data, address, .. } | Self::StoreFloat { from: data, address, .. } => {
                format!("{data},{}", named(&address))
            }
            Self::BitsToFloat { to: float, from: integer }
            | Self::BitsFromFloat { to: integer, from: float } => {
                format!("{integer},{float}")
            }
            Self::Vector { to, left, right, .. } => format!("{to},{left},{right}"),
            Self::CompareVector { left, right, .. } => format!("{left},{right}"),
            Self::LoadVector { to, access } => format!("{to},{}", named(&access)),
            Self::StoreVector { from, access } => format!("{},{from}", named(&access)),
            Self::CreateIndex { to, step } => format!("{to},{step}"),
            Self::CountMask { to } => format!("{to},VM"),
            Self::SetMask { from } => format!("VM,{from}"),
            Self::GetMask { to } => format!("{to},VM"),
            Self::SetLength { from } => format!("VLR,{from}"),
            Self::GetLength { to } => format!("{to},VLR"),
        }
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(&self.spell(Spelling::default()))
    }
}

impl Program {
    /// The instructions, with a label at each one that is a branch's target.
    pub fn listing(&self) -> String {
        let mut labels = vec![String::new(); self.instructions.len() + 1];
        for target in self.instructions.iter().filter_map(Instruction::target) {
            labels[target] = format!("L{target}:");
        }
        let spelling = Spelling { name: None, says_double: self.precision == Precision::Single };
        let lines = self.instructions.iter().zip(&labels);
        let lines = lines.map(|(instruction, label)| format!("{label:<7} {}\n", instruction.spell(spelling)));
        lines
            .chain(labels.last().filter(|label| !label.is_empty()).map(|label| format!("{label}\n")))
            .collect()
    }
}

macro_rules! display {
    ($($kind:ty: |$value:pat_param| $text:expr;)*) => {$(
        impl Display for $kind {
            fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
                let $value = *self;
                f.pad(&$text)
            }
        }
    )*};
}

display! {
    R: |R(number)| format!("R{number}");
    F: |F(number)| format!("F{number}");
    V: |V(number)| format!("V{number}");
    Address: |Address { base, offset }| format!("{offset}({base})");
    Operand: |operand| match operand {
        Operand::Register(register) => register.to_string(),
        Operand::Immediate(value) => format!("#{value}"),
    };
    Input: |input| match input {
        Input::Vector(register) => register.to_string(),
        Input::Scalar(register) => register.to_string(),
    };
    Access: |Access { start: Address { base, offset }, pattern, .. }| {
        let start = if offset == 0 { base.to_string() } else { format!("{base}{offset:+}") };
        match pattern {
            Pattern::Consecutive => start,
            Pattern::Strided(stride) => format!("({start},{stride})"),
            Pattern::Indexed(offsets) => format!("({start}+{offsets})"),
        }
    };
    Precision: |precision| match precision {
        Precision::Double => "D",
        Precision::Single => "S",
    };
    Format: |format| match format {
        Format::Scalar(precision) => precision.to_string(),
        Format::Simd => "4D".into(),
    };
}
