//! Every spelling of every mnemonic.

use std::sync::LazyLock;

use itertools::iproduct;

use super::lines::Word;
use crate::vmips::instruction::*;
use crate::vmips::print::{INTEGER_NAMES, size_letter};
use crate::vmips::{Fault, nearest};

/// What a mnemonic says of its instruction.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    Integer(IntegerOp, Width),
    Move,
    Load { bytes: u8, signed: bool },
    Store { bytes: u8 },
    Branch(Comparison),
    BranchOnZero(Comparison),
    BranchOnCondition(bool),
    Jump,
    Bare(Instruction),
    Float(Arithmetic, Format),
    Unary(Unary, Precision),
    Compare(Comparison, Precision),
    LoadFloat(Format),
    StoreFloat(Format),
    ToCoprocessor,
    FromCoprocessor,
    Vector(Arithmetic, Precision, [Kind; 2]),
    CompareVector(Comparison, Precision, Kind),
    LoadVector(Addressing, Option<Precision>),
    StoreVector(Addressing, Option<Precision>),
    CreateIndex,
    CountMask,
    SetMask,
    GetMask,
}

#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Vector,
    Scalar,
}

#[derive(Debug, Clone, Copy)]
pub enum Addressing {
    Consecutive,
    Strided,
    Indexed,
}

/// Other names for integer operations. None traps on overflow.
const ALIASES: [(IntegerOp, Width, &[&str]); 5] = [
    (IntegerOp::Add, Width::Doubleword, &["DADD", "DADDI", "DADDUI"]),
    (IntegerOp::Subtract, Width::Doubleword, &["DSUB", "DSUBI", "DSUBUI", "SUBBU"]),
    (IntegerOp::Multiply, Width::Doubleword, &["DMULU"]),
    (IntegerOp::Add, Width::Word, &["ADD", "ADDI", "ADDUI"]),
    (IntegerOp::Subtract, Width::Word, &["SUB", "SUBI"]),
];

/// The vector forms come first, so that they are what a tie suggests.
static FORMS: LazyLock<Vec<(String, Form)>> = LazyLock::new(|| [vector_forms(), scalar_forms()].concat());

pub fn form(mnemonic: Word) -> Result<Form, Fault> {
    let found = FORMS.iter().find(|(name, _)| name.eq_ignore_ascii_case(mnemonic.text));
    found.map(|(_, form)| *form).ok_or_else(|| {
        let fault = mnemonic.fault(format!("there is no instruction `{}`", mnemonic.text));
        fault.suggest(nearest(mnemonic.text, FORMS.iter().map(|(name, _)| &**name)))
    })
}

fn vector_forms() -> Vec<(String, Form)> {
    use Kind::{Scalar, Vector};
    let mut forms = vec![];
    for (suffix, given) in [("", None), (".D", Some(Precision::Double)), (".S", Some(Precision::Single))] {
        let precision = given.unwrap_or(Precision::Double);
        for (letters, addressing) in
            [("", Addressing::Consecutive), ("WS", Addressing::Strided), ("I", Addressing::Indexed)]
        {
            forms.push((format!("LV{letters}{suffix}"), Form::LoadVector(addressing, given)));
            forms.push((format!("SV{letters}{suffix}"), Form::StoreVector(addressing, given)));
        }
        let inputs = [
            ("VV", [Vector, Vector]),
            ("VS", [Vector, Scalar]),
            ("SV", [Scalar, Vector]),
            ("V", [Vector, Vector]),
        ];
        for ((letters, kinds), op) in iproduct!(inputs, Arithmetic::ALL) {
            forms.push((format!("{op}{letters}{suffix}"), Form::Vector(op, precision, kinds)));
        }
        for ((letters, kind), comparison) in
            iproduct!([("VV", Vector), ("VS", Scalar), ("V", Vector)], Comparison::ALL)
        {
            forms.push((
                format!("S{comparison}{letters}{suffix}"),
                Form::CompareVector(comparison, precision, kind),
            ));
        }
    }
    let others = [
        ("CVI", Form::CreateIndex),
        ("POP", Form::CountMask),
        ("CVM", Form::Bare(Instruction::ClearMask)),
        ("MVTM", Form::SetMask),
        ("MVFM", Form::GetMask),
    ];
    forms.extend(others.map(|(name, form)| (name.into(), form)));
    forms
}

fn scalar_forms() -> Vec<(String, Form)> {
    let (mut forms, precisions) = (vec![], [Precision::Double, Precision::Single]);
    for (op, width, names) in
        INTEGER_NAMES.iter().map(|(op, width, names)| (*op, *width, &names[..])).chain(ALIASES)
    {
        forms.extend(names.iter().map(|name| (name.to_string(), Form::Integer(op, width))));
    }
    for (bytes, letter) in [8, 4, 2, 1].map(|bytes| (bytes, size_letter(bytes))) {
        forms.push((format!("L{letter}"), Form::Load { bytes, signed: true }));
        forms.push((format!("L{letter}U"), Form::Load { bytes, signed: false }));
        forms.push((format!("S{letter}"), Form::Store { bytes }));
    }
    for comparison in Comparison::ALL {
        forms.push((format!("B{comparison}"), Form::Branch(comparison)));
        forms.push((format!("B{comparison}Z"), Form::BranchOnZero(comparison)));
        for precision in precisions {
            forms.push((format!("C.{comparison}.{precision}"), Form::Compare(comparison, precision)));
        }
    }
    for format in precisions.map(Format::Scalar).into_iter().chain([Format::Simd]) {
        forms.push((format!("L.{format}"), Form::LoadFloat(format)));
        forms.push((format!("S.{format}"), Form::StoreFloat(format)));
        forms.extend(Arithmetic::ALL.map(|op| (format!("{op}.{format}"), Form::Float(op, format))));
    }
    for (op, precision) in iproduct!(Unary::ALL, precisions) {
        forms.push((op.name(precision), Form::Unary(op, precision)));
    }
    let others: [(&[&str], _); 8] = [
        (&["MOV", "MOVE", "LI", "DLI", "LA", "DLA"], Form::Move),
        (&["J", "B"], Form::Jump),
        (&["BC1T"], Form::BranchOnCondition(true)),
        (&["BC1F"], Form::BranchOnCondition(false)),
        (&["MTC1", "DMTC1"], Form::ToCoprocessor),
        (&["MFC1", "DMFC1"], Form::FromCoprocessor),
        (&["NOP"], Form::Bare(Instruction::Nop)),
        (&["HALT"], Form::Bare(Instruction::Halt)),
    ];
    for (names, form) in others {
        forms.extend(names.iter().map(|name| (name.to_string(), form)));
    }
    forms
}
