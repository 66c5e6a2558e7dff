//! From assembly as people type it to a program. One pass places the labels and the data, and a
//! second reads the instructions.

mod encode;
mod layout;
mod lines;
mod mnemonics;
mod operands;

use std::collections::BTreeMap;

use super::instruction::Precision;
use super::{Fault, Program};
use layout::Layout;
use mnemonics::Form;
use operands::Assembler;
pub use operands::numbered_register;

/// `parameters` are values for names in lower case. `n`, the length, is `length` unless the text defines it.
pub fn assemble(text: &str, length: u64, parameters: &BTreeMap<String, i64>) -> Result<Program, Fault> {
    let Layout { statements, labels, data, arrays, end, parameters } =
        Layout::new(lines::items(text), parameters.clone())?;
    let program = Program {
        instructions: vec![],
        places: statements.iter().map(|(statement, _)| statement.whole.bytes()).collect(),
        data,
        arrays,
        symbolic: BTreeMap::new(),
        parameters: vec![],
        end,
        precision: precision(statements.iter().map(|(_, form)| *form)),
    };
    let mut assembler = Assembler::new(program, &statements, labels, length, &parameters);
    let instructions = statements.iter().map(|(statement, form)| assembler.encode(statement, *form));
    let instructions = instructions.collect::<Result<_, _>>()?;
    let mut program = Program { instructions, ..assembler.program };
    program.finish_seeded(length);
    Ok(program)
}

/// The textbook's `LV` has no suffix, so a program that computes only in singles is taken to load singles.
fn precision(forms: impl Iterator<Item = Form> + Clone) -> Precision {
    let of_vectors = forms.clone().filter_map(|form| match form {
        Form::Vector(_, precision, _) | Form::CompareVector(_, precision, _) => Some(precision),
        _ => None,
    });
    let of_scalars = forms.filter_map(|form| match form {
        Form::Float(_, format) | Form::LoadFloat(format) => Some(format.precision()),
        _ => None,
    });
    let widest = |precision: &Precision| precision.bytes();
    of_vectors.max_by_key(widest).or(of_scalars.max_by_key(widest)).unwrap_or(Precision::Double)
}
