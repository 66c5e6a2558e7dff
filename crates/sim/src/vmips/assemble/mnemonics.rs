//! Every spelling of every mnemonic.

use std::sync::LazyLock;

use itertools::iproduct;

use crate::text::Word;
use crate::vmips::instruction::{Instruction as I, *};
use crate::vmips::print::INTEGER_NAMES;
use crate::vmips::{Fault, nearest};

/// What a mnemonic says of its instruction.
#[derive(Debug, Clone, Copy)]
pub enum Form {
    /// It is this one but for its operands. Those that it has here are the example in a message.
    Like(Instruction),
    /// The same, of a vector load or store that names no precision.
    Unsuffixed(Instruction),
    BranchOnZero(Comparison),
    /// The operands say which instruction these three are.
    Move,
    ToCoprocessor,
    FromCoprocessor,
}

/// The vector forms come first, so that they are what a tie suggests.
static FORMS: LazyLock<Vec<(String, Form)>> = LazyLock::new(|| [vector_forms(), scalar_forms()].concat());

pub fn form(mnemonic: Word) -> Result<Form, Fault> {
    let found = FORMS.iter().find(|(name, _)| name.eq_ignore_ascii_case(mnemonic.text));
    found.map(|(_, form)| *form).ok_or_else(|| {
        let fault = mnemonic.fault(format!("there is no instruction `{}`", mnemonic.text));
        fault.suggest(nearest(mnemonic.text, FORMS.iter().map(|(name, _)| &**name)))
    })
}

/// An instruction under the name that it prints with.
fn printed(example: Instruction) -> (String, Form) {
    (example.mnemonic(), Form::Like(example))
}

fn vector_forms() -> Vec<(String, Form)> {
    let (mut forms, start) = (vec![], Address { base: R(1), offset: 0 });
    let (v2, v3, f0) = (Input::Vector(V(2)), Input::Vector(V(3)), Input::Scalar(F(0)));
    for (suffix, precision) in [("", Precision::Double), (".D", Precision::Double), (".S", Precision::Single)]
    {
        let form = if suffix.is_empty() { Form::Unsuffixed } else { Form::Like };
        for pattern in
            [Pattern::Consecutive, Pattern::Strided(Operand::Register(R(2))), Pattern::Indexed(V(2))]
        {
            let access = Access { precision, start, pattern };
            let transfers = [I::LoadVector { to: V(1), access }, I::StoreVector { from: V(1), access }];
            forms.extend(transfers.map(|example| (example.mnemonic() + suffix, form(example))));
        }
        let inputs = [("VV", v2, v3), ("VS", v2, f0), ("SV", f0, v3), ("V", v2, v3)];
        for ((letters, left, right), op) in iproduct!(inputs, Arithmetic::ALL) {
            let example = I::Vector { op, precision, to: V(1), left, right };
            forms.push((format!("{op}{letters}{suffix}"), Form::Like(example)));
        }
        for ((letters, right), comparison) in iproduct!([("VV", v2), ("VS", f0), ("V", v2)], Comparison::ALL)
        {
            let example = I::CompareVector { comparison, precision, left: V(1), right };
            forms.push((format!("S{comparison}{letters}{suffix}"), Form::Like(example)));
        }
    }
    forms.push(printed(I::CreateIndex { to: V(1), step: Operand::Register(R(1)) }));
    let masks = [I::CountMask { to: R(1) }, I::ClearMask, I::SetMask { from: F(0) }, I::GetMask { to: F(0) }];
    forms.extend(masks.map(printed));
    forms
}

fn scalar_forms() -> Vec<(String, Form)> {
    let (mut forms, precisions, target) = (vec![], [Precision::Double, Precision::Single], 0);
    for (op, width, names) in INTEGER_NAMES {
        let example = I::Integer { op, width, to: R(1), left: R(2), right: Operand::Register(R(3)) };
        forms.extend(names.iter().map(|name| (name.to_string(), Form::Like(example))));
    }
    for bytes in [8, 4, 2, 1] {
        let address = Address { base: R(2), offset: 0 };
        forms.extend([true, false].map(|signed| printed(I::Load { bytes, signed, to: R(1), address })));
        forms.push(printed(I::Store { bytes, from: R(1), address }));
    }
    for comparison in Comparison::ALL {
        forms.push(printed(I::Branch { comparison, left: R(1), right: Operand::Register(R(2)), target }));
        forms.push((format!("B{comparison}Z"), Form::BranchOnZero(comparison)));
        for precision in precisions {
            forms.push(printed(I::Compare { comparison, precision, left: F(0), right: F(2) }));
        }
    }
    for format in precisions.map(Format::Scalar).into_iter().chain([Format::Simd]) {
        let (to, address) = (F(0), Address { base: R(1), offset: 0 });
        forms.push(printed(I::LoadFloat { format, to, address }));
        forms.push(printed(I::StoreFloat { format, from: F(0), address }));
        forms.extend(Arithmetic::ALL.map(|op| printed(I::Float { op, format, to, left: F(4), right: F(8) })));
    }
    for (op, precision) in iproduct!(Unary::ALL, precisions) {
        forms.push(printed(I::Unary { op, precision, to: F(0), from: F(2) }));
    }
    forms.extend([true, false].map(|wanted| printed(I::BranchOnCondition { wanted, target })));
    forms.extend([I::Nop, I::Halt].map(printed));
    let others: [(&[&str], _); 4] = [
        (&["MOV", "MOVE", "LI", "DLI", "LA", "DLA"], Form::Move),
        (&["J", "B"], Form::Like(I::Jump { target })),
        (&["MTC1", "DMTC1"], Form::ToCoprocessor),
        (&["MFC1", "DMFC1"], Form::FromCoprocessor),
    ];
    for (names, form) in others {
        forms.extend(names.iter().map(|name| (name.to_string(), form)));
    }
    forms
}
